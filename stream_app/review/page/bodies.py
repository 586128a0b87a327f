"""The bodies of the review page's requests and replies."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from stream_app.guide import model
from stream_app.guide.model import Text
from stream_app.records.names import venue_name
from stream_app.records.text import author_names, bare_doi, plain_text
from stream_app.records.vocabulary import Answer
from stream_app.review.page.practice import PracticeAnswer
from stream_app.routing.routed import RoutedWork

TaskId = Annotated[str, Meta(description="`sample/NAME`, `queue/NAME`, or for an adjudicator `conflicts`.")]
Now = Annotated[datetime, Meta(description="The server's clock, by which to set a verdict's `time`.")]
Ids = Annotated[list[str], Meta(max_length=100)]
GuideVersion = Annotated[int, Meta(description="The guide's version. `/api/review` has its wording.")]


class Choice(Struct):
    """One label of a question, as the guide words it."""

    label: str
    text: Text
    help: Text


class Question(Struct):
    """How the guide puts a question. `title`, `meaning` and `labels` are in English where it has that."""

    title: str
    meaning: Annotated[str, Meta(description="For a head, when the answer is yes.")]
    labels: Annotated[Mapping[str, str], Meta(description="What each label means. A head has none.")]
    text: Text
    help: Text
    # A list, since JavaScript reorders the keys of an object that look like numbers.
    choices: Annotated[list[Choice], Meta(description="The labels, in the guide's order.")]

    @classmethod
    def of(cls, question: model.Question) -> "Question":
        """Describe one of a guide's questions."""
        return cls(
            title=question.text.en or question.text.fr,
            meaning=question.help.en.removeprefix("Yes means: ") or question.help.fr,
            labels={label: each.help.en or each.help.fr for label, each in question.labels.items()},
            text=question.text,
            help=question.help,
            choices=[Choice(label, each.text, each.help) for label, each in question.labels.items()],
        )


class Score(Struct):
    """How many of your answers in a practice queue were scored, and how many were the settled one."""

    answers: int
    right: int


class TaskProgress(Struct, tag="ready", tag_field="state"):
    """How far a task has got, in works."""

    task: TaskId
    questions: list[str]
    works: int
    finished: Annotated[int, Meta(description="Those that have all their reviewers.")]
    yours: Annotated[int, Meta(description="Those on which you have answered every question.")]
    left: Annotated[int, Meta(description="Those that you could still be given.")]
    practice: Annotated[Score | None, Meta(description="Null unless it is a practice queue.")] = None


class Unready(Struct, tag="unready", tag_field="state"):
    """A task whose works cannot be listed just now."""

    task: TaskId
    problem: str


class Overview(Struct):
    """Who the reviewer is, and what there is to do."""

    prefix: str
    reviewer: str
    adjudicator: bool
    tasks: list[TaskProgress | Unready]
    questions: dict[str, Question]
    now: Now
    guide: GuideVersion


class Asked(Struct, forbid_unknown_fields=True):
    """A request for the next works of a task."""

    task: TaskId
    shown: Annotated[Ids, Meta(description="Works to keep, if they still need you.")] = []
    passed: Annotated[Ids, Meta(description="Works whose answers may still be on their way.")] = []
    skip: Annotated[Ids, Meta(description="Works to leave to others.")] = []
    unskip: Annotated[bool, Meta(description="Offer the works that you skipped again.")] = False
    leave: Annotated[bool, Meta(description="Take no works, and free yours but for the `passed`.")] = False


class Yours(Struct):
    """What the token's own reviewer has said about a work."""

    answers: dict[str, Answer]
    note: str | None = None
    time: Annotated[datetime | None, Meta(description="A correction needs a later one.")] = None
    settled: Annotated[
        dict[str, Answer] | UnsetType,
        Meta(description="Only in practice: the settled answers to the questions that you have answered."),
    ] = UNSET

    @classmethod
    def in_practice(cls, given: Mapping[str, PracticeAnswer], asked: Collection[str]) -> "Yours":
        """Describe her practice answers on a work, with the settled ones to the `asked` questions."""
        return cls(
            answers={question: each.answer for question, each in given.items()},
            time=max((each.time for each in given.values()), default=None),
            settled={
                question: each.settled
                for question, each in given.items()
                if question in asked and each.settled is not None
            },
        )


class Theirs(Struct):
    """What one reviewer has said about a work, for an adjudicator."""

    reviewer: str
    answers: dict[str, Answer]
    note: str | None
    synthetic: bool


class Blind(Struct, frozen=True):
    """All that a reviewer sees of a work. Nothing of the machine's judgement may be added here."""

    id: str
    title: str | None = None
    abstract: str | None = None
    authors: list[str] = []
    venue: str | None = None
    year: int | None = None
    doi: str | None = None
    synthetic: Annotated[bool, Meta(description="Whether the record is made up.")] = False

    @classmethod
    def of(cls, work: RoutedWork) -> "Blind":
        """Describe a work in plain text."""
        fields = work.fields
        return cls(
            id=work.id,
            title=plain_text(fields.title) or None,
            abstract=plain_text(fields.abstract) or None,
            authors=author_names(fields.authors),
            venue=venue_name(fields.venue),
            year=None if fields.year is None else int(fields.year),
            doi=bare_doi(fields.doi) or None,
            synthetic=work.is_synthetic,
        )


class Offered(Struct, omit_defaults=True):
    """A work to answer questions about, or if `final`, to rule on."""

    work: Blind
    questions: list[str]
    final: bool
    yours: Yours
    theirs: Annotated[list[Theirs] | None, Meta(description="Only if `final`.")] = None
    challenged: Annotated[
        dict[str, Answer], Meta(description="The rulings against which the reviewers have agreed since.")
    ] = {}
    task: TaskId | None = None
    practice: Annotated[bool, Meta(description="Only there if the answers are practice.")] = False


class Dealt(Struct):
    """The reviewer's next works, which are now held for her. There are none if she is done."""

    works: list[Offered]
    progress: TaskProgress
    skipped: int
    now: Now
    guide: GuideVersion


class Earlier(Struct):
    """One page of the works that the reviewer has answered, the latest first."""

    total: int
    works: list[Offered]
    now: Now
    guide: GuideVersion


class Saved(Struct):
    """Kafka has the verdict. `yours` differs from it where the reviewer has given a later answer."""

    id: str
    time: datetime
    yours: Yours
    ruled: Annotated[list[str], Meta(description="The corrected questions that a ruling decides even so.")]
    now: Now
    practice: Annotated[bool, Meta(description="If so it is no verdict, and your first answer stands.")] = (
        False
    )


class Outdated(Struct):
    """The reply to a ruling that is not saved, since the reviewers' answers are not those it has `seen`."""

    error: str
    seen: Annotated[dict[str, list[Answer]], Meta(description="The reviewers' answers as they are now.")]
