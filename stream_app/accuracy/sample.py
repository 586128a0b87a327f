"""A sample as it is stored: a message for each of its works, and then one with its design.

The design marks the draw as complete, so readers ignore a draw that was cut short. Of two draws with one name
they keep the first to be complete. This needs no transaction, and so holds in a plain copy of the topic too.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.messages import Message
from stream_app.records.refusal import excerpt
from stream_app.routing.routed import RoutedWork, read_routed
from stream_app.triage.filters import suggestion
from stream_app.triage.result import Route


class Stratum(msgspec.Struct, frozen=True):
    """A part of the population, from which `size` works were drawn with equal chances."""

    name: str
    population: int
    size: int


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


@dataclass(frozen=True)
class Sample:
    """A whole sample. Its works are in a shuffled order, which shows nothing of their strata or routes."""

    design: Design
    works: list[SampledWork]

    def messages(self) -> Iterator[Message]:
        """Yield the messages that store it, in the order in which they must be written."""
        for work in self.works:
            yield Message(work.id.encode(), msgspec.json.encode(work))
        yield Message(self.design.name.encode(), msgspec.json.encode(self.design))


class NoSuchSample(Failure):
    """A name that no sample has."""

    def __init__(self, name: str, known: Collection[str]) -> None:
        hint = suggestion(name, known) if known else "`metacan-stream sample draw` draws one."
        super().__init__(f"There is no sample named {excerpt(name)}. {hint}")


_decode: Final = msgspec.json.Decoder(Design | SampledWork).decode


def read_message(value: bytes | None) -> Design | SampledWork | None:
    """Decode a message of the samples topic. Returns None for one that is not ours."""
    try:
        found: Design | SampledWork = _decode(value or b"")
    except (ValueError, RecursionError):
        return None
    return found
