"""People's answers about a sample's works: all that its figures rest on, with no name and no note.

A closed sample stores them in this form, on a topic that clients can read.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from stream_app.records.vocabulary import UNSURE, Answer, Choices
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.resolution import Resolution, Resolved
from stream_app.verdicts.verdict import reviewer_key

Paired = dict[str, dict[int, Answer]]
"""The reviewers' own answers by question and by reviewer's number, where at least two answered.

Those that are unsure are left out.
"""


class WorkAnswers(Struct, frozen=True, omit_defaults=True):
    """The answers to a sample's questions about one work."""

    resolved: dict[str, Resolved]
    synthetic: bool = False
    paired: Paired = {}


class Answers(Struct, frozen=True):
    """The answers about all the works of a sample."""

    works: dict[str, WorkAnswers]
    """By id, for each work that has a resolution."""
    choices: dict[str, list[Answer]]
    """Each question's answers other than `unsure`: yes and then no, or its labels."""
    guides: dict[int, int]
    """How many answers and rulings followed each version of the guide. 0 stands for an unknown one."""
    excluded_reviewers: int
    excluded_works: int
    """The works on which those reviewers' answers do not count."""


def answers_of(
    questions: Sequence[str],
    resolutions: Mapping[str, Resolution],
    ballots: Mapping[str, Ballots],
    known: Choices,
) -> Answers:
    """Keep what some works' resolutions and ballots say about these questions. `known` is from the guide."""
    paired = _paired(questions, ballots)
    works = {
        work_id: WorkAnswers(
            {question: each.answers[question] for question in questions if question in each.answers},
            each.synthetic,
            paired.get(work_id, {}),
        )
        for work_id, each in resolutions.items()
    }
    guides = Counter[int]()
    excluded = set[tuple[str, str]]()
    for work_id, each in ballots.items():
        for ballot in each.each:
            asked = ballot.standing.keys() & questions
            if not ballot.excluded:
                guides.update(ballot.answers[question].guide or 0 for question in asked)
            elif asked:
                excluded.add((reviewer_key(ballot.reviewer), work_id))
    return Answers(
        works,
        {question: _choices(question, known, works) for question in questions},
        dict(sorted(guides.items())),
        len({reviewer for reviewer, _ in excluded}),
        len({work_id for _, work_id in excluded}),
    )


def _paired(questions: Sequence[str], ballots: Mapping[str, Ballots]) -> dict[str, Paired]:
    by_reviewer = defaultdict[str, list[tuple[str, str, Answer]]](list)
    for work_id in sorted(ballots):
        given = {reviewer_key(b.reviewer): b.standing for b in ballots[work_id].counted if not b.final}
        for question in questions:
            answers = {reviewer: each[question] for reviewer, each in given.items() if question in each}
            for reviewer, answer in answers.items() if len(answers) > 1 else ():
                if answer != UNSURE:
                    by_reviewer[reviewer].append((work_id, question, answer))
    paired = defaultdict[str, Paired](dict)
    # In the order of their answers, so that a number tells nothing of a name.
    for number, hers in enumerate(sorted(by_reviewer.values(), key=str)):
        for work_id, question, answer in hers:
            paired[work_id].setdefault(question, {})[number] = answer
    return paired


def _choices(question: str, known: Choices, works: Mapping[str, WorkAnswers]) -> list[Answer]:
    """List a question's choices. Where the guide lacks it, the answers that were given must tell."""
    if question in known:
        return [choice for choice in known[question] if choice != UNSURE]
    given: list[Answer | None] = []
    for work in works.values():
        given += work.paired.get(question, {}).values()
        if resolved := work.resolved.get(question):
            given.append(resolved.answer)
    labels = sorted({each for each in given if isinstance(each, str)})
    return [*labels] or [True, False]
