"""A sample as it is stored: a message for each of its works, and then one with its design.

The design marks the draw as complete, so readers ignore a draw that was cut short. Of two draws with one name
they keep the first to be complete. This needs no transaction, and so holds in a plain copy of the topic too.
A sample is extended and closed in the same way: with a message for each work, and then one for the whole.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import Final, NamedTuple

import msgspec
from msgspec.structs import replace

from stream_app.accuracy.answers import Answers, WorkAnswers
from stream_app.errors import Failure
from stream_app.messages import Message
from stream_app.records.refusal import excerpt
from stream_app.routing.routed import RoutedWork, read_routed
from stream_app.triage.filters import suggestion
from stream_app.triage.result import Route
from stream_app.triage.wording import listed, quoted_question


class Stratum(msgspec.Struct, frozen=True):
    """A part of the population, from which `size` works were drawn with equal chances."""

    name: str
    population: int
    size: int


class Intake(msgspec.Struct, frozen=True):
    """What had become of the records that a deployment received."""

    works: int
    """The works that are on a route."""
    refused: int
    withdrawn: int


class Design(msgspec.Struct, frozen=True, tag="design", tag_field="kind"):
    """How a sample was drawn, and what people are asked about it."""

    draw: str
    """A random id, which each of its works has too."""
    name: str
    time: datetime
    filters: dict[str, list[str]]
    """The filters as they were typed. `include` and `exclude` give the number of ids."""
    seed: int
    stratified_by: list[str]
    allocation: str
    strata: list[Stratum]
    questions: list[str]
    reviewers: int
    """How many should answer about each work."""
    heads: list[str] = []
    """Those of `--for`, with the rarest first. If there are any, `stratified_by` ends with `score`."""
    intake: Intake | None = None
    """At the draw. Release 0.1.0 did not store it, nor `years`."""
    years: tuple[int, int] | None = None
    """The first and the last year of the works that it was drawn from."""

    @property
    def size(self) -> int:
        """The number of works that were drawn."""
        return sum(stratum.size for stratum in self.strata)

    @property
    def population(self) -> int:
        """The number of works that they were drawn from."""
        return sum(stratum.population for stratum in self.strata)


class SampledWork(msgspec.Struct, frozen=True, gc=False, tag="work", tag_field="kind"):
    """One work of a sample, as it was at the draw."""

    draw: str
    id: str
    route: Route
    stratum: str
    probability: float
    record: msgspec.Raw
    """Its message on its route, byte for byte."""

    def routed(self) -> RoutedWork:
        """Decode the record. It has no fetched abstract and no review status, which the catalog can add."""
        if work := read_routed(bytes(self.record)):
            return work
        raise Failure(f"The sample's record of {self.id} cannot be read. Upgrade metacan-stream.")


class Extension(msgspec.Struct, frozen=True, tag="extension", tag_field="kind"):
    """A further draw for a sample."""

    draw: str
    """A random id, which each of its works has too."""
    name: str
    time: datetime
    after: str
    """The id of the sample's latest draw. Of two extensions that name the same, the first is kept."""
    size: int
    """The number of works that it adds."""
    drift: float = 0
    """The estimated share of the works that had changed since the first draw."""


class FrozenWork(msgspec.Struct, frozen=True, tag="answers", tag_field="kind"):
    """The answers about one work of a sample, as they were when it was closed."""

    closing: str
    id: str
    answers: WorkAnswers


class Closing(msgspec.Struct, frozen=True, tag="closing", tag_field="kind"):
    """When a sample was closed, and with which answers."""

    id: str
    """A random id, which each of its works has too."""
    draw: str
    """The id of the sample's latest draw, so that an extension that came first makes this void."""
    name: str
    time: datetime
    size: int
    """The number of works that have answers."""
    answers: Answers

    def with_works(self, works: dict[str, WorkAnswers]) -> "Closing":
        """A copy that has these works' answers. Its own message has none."""
        return replace(self, answers=replace(self.answers, works=works))

    def messages(self) -> Iterator[Message]:
        """Yield the messages that store it, in the order in which they must be written."""
        for work_id, answers in self.answers.works.items():
            yield Message(work_id.encode(), msgspec.json.encode(FrozenWork(self.id, work_id, answers)))
        yield Message(self.name.encode(), msgspec.json.encode(self.with_works({})))


@dataclass(frozen=True)
class Sample:
    """A whole sample. Each draw's works are in a random order, which shows nothing of strata or routes."""

    design: Design
    """With the sizes that its strata have after any extensions."""
    works: list[SampledWork]
    closed: Closing | None = None
    extensions: tuple[Extension, ...] = ()

    @property
    def latest(self) -> Design | Extension:
        """Its latest draw."""
        return self.extensions[-1] if self.extensions else self.design

    @property
    def sizes(self) -> list[int]:
        """Its size after the first draw, and after each extension."""
        added = [each.size for each in self.extensions]
        return [*accumulate(added, initial=self.design.size - sum(added))]

    def extended(self, extension: Extension, added: Collection[SampledWork]) -> "Sample":
        """A copy that has these works too. Every work gets the probability of the larger sample."""
        gains = Counter(work.stratum for work in added)
        strata = [replace(each, size=each.size + gains[each.name]) for each in self.design.strata]
        chances = {each.name: each.size / each.population for each in strata}
        works = [replace(work, probability=chances[work.stratum]) for work in (*self.works, *added)]
        return Sample(replace(self.design, strata=strata), works, None, (*self.extensions, extension))

    def messages(self) -> Iterator[Message]:
        """Yield the messages that store its latest draw, in the order in which they must be written."""
        latest = self.latest
        for work in self.works[len(self.works) - latest.size :]:
            yield Message(work.id.encode(), msgspec.json.encode(work))
        yield Message(latest.name.encode(), msgspec.json.encode(latest))


class AnsweredSample(NamedTuple):
    """A sample with its answers, and what those lack. A closed sample's lack nothing."""

    sample: Sample
    answers: Answers
    left_out: str | None = None
    """Why they may lack some verdicts."""
    lacks_ballots: bool = False
    """If so, they have no reviewer's own answers, no versions of the guide and no counts of exclusions."""
    lacks_guide: bool = False
    """If so, a question of the team's own has only the labels that people chose."""
    has_exclusions: bool = False
    """Without the ballots, whether any answer in the whole deployment is excluded."""


class NoSuchSample(Failure):
    """A name that no sample has."""

    def __init__(self, name: str, known: Collection[str]) -> None:
        hint = suggestion(name, known) if known else "`metacan-stream sample draw` draws one."
        super().__init__(f"There is no sample named {excerpt(name)}. {hint}")


class NoAnswers(Failure):
    """A sample, or some of its questions, that nobody has answered."""

    def __init__(self, name: str, questions: Sequence[str], left_out: str | None) -> None:
        on = f" on {listed([*map(quoted_question, questions)], 'or')}" if questions else ""
        advice = left_out or "People can judge its works on the review page, or in a sheet."
        super().__init__(f"The sample {name} has no answers{on}, so there is nothing to estimate. {advice}")


Stored = Design | SampledWork | Extension | Closing | FrozenWork

_decode: Final = msgspec.json.Decoder(Stored).decode


def read_message(value: bytes | None) -> Stored | None:
    """Decode a message of the samples topic. Returns None for one that is not ours."""
    try:
        found: Stored = _decode(value or b"")
    except (ValueError, RecursionError):
        return None
    return found
