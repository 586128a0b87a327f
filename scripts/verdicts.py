"""The JSON Schema of a verdict. It is not made from the struct, which is a verdict after validation."""

from typing import Any

from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import QUESTIONS
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH, MAX_REVIEWER_LENGTH


def verdict_schema(*, with_reviewer: bool) -> dict[str, Any]:
    """Build the schema. Over HTTP a token stands for the reviewer."""
    answers = {
        question: {
            "description": f"{default_guide().questions[question].text.en} Null takes an answer back.",
            "enum": [*known, None],
        }
        for question, known in QUESTIONS.items()
    }
    own = {"type": ["boolean", "string", "null"], "description": "A question that the team's guide adds."}
    members = {
        "id": {"type": "string", "description": "The work's id, in any spelling that a record's may have."},
        "reviewer": {"type": "string", "minLength": 1, "maxLength": MAX_REVIEWER_LENGTH},
        "answers": {"type": "object", "properties": answers, "additionalProperties": own},
        "time": {
            "type": ["string", "null"],
            "format": "date-time",
            "description": "Or the message's timestamp.",
        },
        "final": {"type": ["boolean", "null"], "description": "True for an adjudicator's ruling."},
        "note": {"type": ["string", "null"], "maxLength": MAX_NOTE_LENGTH},
        "synthetic": {"type": ["boolean", "null"], "description": "True if a program made it up."},
        "not_before": {
            "type": ["string", "null"],
            "format": "date-time",
            "description": "If `time` is only when the answers came in, the earliest that they may be from.",
        },
        "guide": {"description": "The version of the guide that the reviewer followed, as a number."},
        "title": {"description": "The title that she read, as text. It tells whether the work was retitled."},
    }
    if not with_reviewer:
        del members["reviewer"]
        members["task"] = {
            "type": ["string", "null"],
            "description": "The task that offered the work. With a practice queue, this is no verdict. "
            "Without a task, it is practice if the work was last given to you in practice, "
            "or if you have practised on it and have no verdict on it.",
        }
        members["practice"] = {
            "type": ["boolean", "null"],
            "description": "Whether the work was offered as practice, in case `task` is closed by now.",
        }
        members["seen"] = {
            "type": ["object", "null"],
            "description": "For each question of a ruling, the list of the answers in `theirs`. "
            "The ruling is saved only while those are the reviewers' answers.",
        }
    return {
        "title": "Verdict",
        "description": "One reviewer's answers about one work. Other members are ignored.",
        "type": "object",
        "properties": members,
        "required": [name for name in ("id", "reviewer", "answers") if name in members],
    }
