"""What is read from returned files: valid verdicts with their places, and what could not be taken."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import msgspec

from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.export.answers import squeezed
from stream_app.guide.model import Guide, default_guide
from stream_app.messages import Message
from stream_app.records.refusal import Refusal, excerpt
from stream_app.records.spelling import composed
from stream_app.records.text import plain_text
from stream_app.records.titles import MAX_TITLE_LENGTH
from stream_app.records.vocabulary import Answer, Choices
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH, Verdict, read_verdict, reviewer_key


class Timing(Enum):
    """What a file says of when its answers were given."""

    NONE = auto()
    IN_ORDER = auto()  # No time, but a later line is a later answer.
    EXACT = auto()
    FIRST = auto()  # ASReview keeps the time of the first decision when that is corrected.

    @property
    def has_time(self) -> bool:
        """Whether the file gives a time at all."""
        return self in (Timing.EXACT, Timing.FIRST)

    @property
    def is_of_json(self) -> bool:
        """Whether the entry is a line of JSON, and not a row or a RIS record."""
        return self in (Timing.EXACT, Timing.IN_ORDER)


class ReturnedVerdict(msgspec.Struct, gc=False):
    """One person's verdict in one record of a file.

    `verdict.time` is a placeholder unless `timing.has_time`.
    """

    verdict: Verdict
    timing: Timing
    place: str
    is_marked_excluded: bool = False
    """Whether its reviewer was excluded when `verdicts export --each` wrote it."""


@dataclass(frozen=True)
class Defaults:
    """The options of `verdicts import`, which apply where a file does not give the value itself."""

    reviewer: str | None = None
    question: str | None = None
    """The yes-or-no question that a tool's include or exclude answers."""
    final: bool = False
    ignored: Collection[str] = ()
    """The headings of columns that hold no answers, whatever they look like."""
    clock: Clock = field(default_factory=Clock)
    """For the answers that have no time."""
    guide: Guide = field(default_factory=default_guide)
    """The deployment's, by which the files are read."""

    @cached_property
    def choices(self) -> Choices:
        """The answers that each of the guide's questions takes."""
        return self.guide.choices


@dataclass
class Findings:
    """The valid verdicts of one file, and the counts of the answers that were refused or left out."""

    name: str
    defaults: Defaults
    warn: Callable[[str], None]
    entries: list[ReturnedVerdict] = field(default_factory=list)
    refused: int = 0
    copied: int = 0
    lacks_answers: bool = False
    """Whether it gave no answer at all, or is an archive with a file that gave none."""
    guide_version: int | None = None
    """The version that is recorded in the workbook whose sheet is being read."""

    @property
    def question(self) -> str:
        """The question that a tool's decisions answer. Raises `Failure` if the user has not said."""
        if self.defaults.question is None:
            raise Failure(
                f"{self.name} has a screening tool's decisions. Say which question they answer, as with "
                "--question metaresearch."
            )
        return self.defaults.question

    @property
    def people(self) -> Counter[str]:
        """How many works each reviewer has answers about, by the first spelling of her name."""
        names: dict[str, str] = {}
        works = {
            (names.setdefault(reviewer_key(verdict.reviewer), verdict.reviewer), verdict.id): None
            for verdict in (entry.verdict for entry in self.entries)
        }
        return Counter(name for name, _ in works)

    def refuse(self, place: str, problem: str, answers: int = 1) -> None:
        """Report answers that cannot be taken."""
        self.refused += answers
        self.warn(f"{place}: {problem}")

    def ignores(self, column: str) -> bool:
        """Whether the user has said that a column holds no answers."""
        return any(squeezed(column) == squeezed(each) for each in self.defaults.ignored)

    def refuse_column(self, name: str, column: str, hint: str, answers: int) -> None:
        """Report a column that seems to hold answers, and is not read."""
        which = (
            f"column {column} has no heading, and" if column.isupper() else f"the column {excerpt(column)}"
        )
        way_out = f"If it holds nothing to import, give --ignore-column {excerpt(column)}."
        self.refuse(name, f"{which} is not read. {hint} {way_out}", answers)

    def add(self, place: str, members: Mapping[str, Any], timing: Timing) -> None:
        """Validate a verdict as a worker will, and add it or report its refusal."""
        reviewer = members.get("reviewer") or self.defaults.reviewer
        final = members.get("final")
        now = self.defaults.clock.milliseconds()
        whole = {**members, "reviewer": reviewer, "final": self.defaults.final if final is None else final}
        try:
            verdict = read_verdict(Message(None, msgspec.json.encode(whole)), now, now, self.defaults.choices)
        except Refusal as refusal:
            answers = members.get("answers")
            self.refuse(place, refusal.message, len(answers) or 1 if isinstance(answers, dict) else 1)
        else:
            self.entries.append(ReturnedVerdict(verdict, timing, place, bool(members.get("excluded"))))

    def add_cells(
        self,
        place: str,
        work_id: str,
        title: str,
        reviewer: str,
        answers: Mapping[str, Answer],
        note: str,
        first_decided: str | None = None,
    ) -> None:
        """Add a row's answers, even if its note is bad. Raises `Failure` if no reviewer is named."""
        note = composed(note)  # Or saving a sheet on another system could change it.
        if "\ufffd" in reviewer:
            self.refuse(place, "reviewer: has a damaged character (U+FFFD)", len(answers) or 1)
            return
        if len(note) > MAX_NOTE_LENGTH:
            self.refuse(place, f"note: {len(note):,} characters is over the limit of {MAX_NOTE_LENGTH:,}")
            note = ""
        if "\ufffd" in note:
            self.refuse(place, "note: has a damaged character (U+FFFD)")
            note = ""
        if answers or note:
            if not reviewer and not self.defaults.reviewer:
                raise Failure(f"{place} does not say whose answers these are. Give --reviewer NAME.")
            members = {"id": work_id, "reviewer": reviewer, "answers": answers, "note": note or None}
            seen = {"guide": self.guide_version, "title": plain_text(title)[:MAX_TITLE_LENGTH] or None}
            timing = Timing.FIRST if first_decided else Timing.NONE
            self.add(place, {**members, **seen, "time": first_decided}, timing)
