"""The bodies of the review page's requests and replies."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from stream_app.records.names import venue_name
from stream_app.records.text import author_names, bare_doi, plain_text
from stream_app.records.vocabulary import Answer
from stream_app.routing.routed import RoutedWork

TaskId = Annotated[str, Meta(description="`sample/NAME`, `queue/NAME`, or for an adjudicator `conflicts`.")]
Now = Annotated[datetime, Meta(description="The server's clock, by which to set a verdict's `time`.")]
Ids = Annotated[list[str], Meta(max_length=100)]


class Question(Struct):
    """How a question is put, in English. For a head, `meaning` says when the answer is yes."""

    title: str
    meaning: str
    labels: Annotated[Mapping[str, str], Meta(description="What each label means. A head has none.")]


class TaskProgress(Struct, tag="ready", tag_field="state"):
    """How far a task has got, in works."""

    task: TaskId
    questions: list[str]
    works: int
    finished: Annotated[int, Meta(description="Those that have all their reviewers.")]
    yours: Annotated[int, Meta(description="Those on which you have answered every question.")]
    left: Annotated[int, Meta(description="Those that you could still be given.")]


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


class Dealt(Struct):
    """The reviewer's next works, which are now held for her. There are none if she is done."""

    works: list[Offered]
    progress: TaskProgress
    skipped: int
    now: Now


class Earlier(Struct):
    """One page of the works that the reviewer has answered, the latest first."""

    total: int
    works: list[Offered]
    now: Now


class Saved(Struct):
    """Kafka has the verdict. `yours` differs from it where the reviewer has given a later answer."""

    id: str
    time: datetime
    yours: Yours
    ruled: Annotated[list[str], Meta(description="The corrected questions that a ruling decides even so.")]
    now: Now


class Outdated(Struct):
    """The reply to a ruling that is not saved, since the reviewers' answers are not those it has `seen`."""

    error: str
    seen: Annotated[dict[str, list[Answer]], Meta(description="The reviewers' answers as they are now.")]
