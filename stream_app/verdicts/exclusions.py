"""Exclusions: a lead's decisions that a reviewer's answers do not count, or count again.

An exclusion is one message on the verdicts topic, so it is stored whole or not at all, and is backed up and
replayed with the verdicts. The agent forwards it to every partition, each of which keeps the exclusions in
one row of the ballots table. A reviewer's latest one counts, whatever their order.
"""

from datetime import datetime
from typing import Annotated, Final

import msgspec

from stream_app.messages import Message
from stream_app.records.refusal import Code, Refusal
from stream_app.verdicts.verdict import EPOCH, MAX_NOTE_LENGTH, MAX_REVIEWER_LENGTH, reviewer_key

EXCLUSIONS_KEY: Final = b"exclusions"

_HEADER: Final = "metacan.exclusion"
_LAST_YEAR: Final = 9000  # Any earlier time can be outranked, so a wrong clock does no harm.


class Exclusion(msgspec.Struct, frozen=True):
    """One decision about one reviewer."""

    reviewer: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_REVIEWER_LENGTH)]
    excluded: bool
    """False if she is included again."""
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    why: Annotated[str, msgspec.Meta(max_length=MAX_NOTE_LENGTH)] = ""

    def message(self) -> Message:
        """Its message for the verdicts topic."""
        return Message(EXCLUSIONS_KEY, msgspec.json.encode(self), [(_HEADER, b"")])


class Exclusions:
    """The latest decision about each reviewer. `name in exclusions` says whether she is excluded."""

    def __init__(self, row: bytes | None = None) -> None:
        stored = msgspec.msgpack.decode(row, type=list[Exclusion]) if row else []
        self._latest = {reviewer_key(each.reviewer): each for each in stored}

    def __contains__(self, reviewer: object) -> bool:
        found = self.of(str(reviewer))
        return found is not None and found.excluded

    def of(self, reviewer: str) -> Exclusion | None:
        """Find the latest decision about a reviewer."""
        return self._latest.get(reviewer_key(reviewer))

    def in_force(self) -> list[Exclusion]:
        """List the exclusions that were not reversed."""
        return [each for each in self._latest.values() if each.excluded]

    def add(self, new: Exclusion) -> bool:
        """Take in a decision, and return whether it is its reviewer's latest. In a tie, excluding wins."""
        old = self.of(new.reviewer)
        if old and (old.time, old.excluded) >= (new.time, new.excluded):
            return False
        self._latest[reviewer_key(new.reviewer)] = new
        return True

    def row(self) -> bytes:
        """Encode them for the ballots table."""
        return msgspec.msgpack.encode([*self._latest.values()])


def read_exclusion(message: Message) -> Exclusion | None:
    """Decode a message of the verdicts topic, unless it is meant as a verdict. Raises `Refusal`."""
    if _HEADER not in dict(message.headers):
        return None
    try:
        exclusion = msgspec.json.decode(message.value or b"", type=Exclusion)
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.INVALID_FIELD, f"exclusion: {error}") from None
    if not EPOCH.year < exclusion.time.year < _LAST_YEAR:
        raise Refusal(Code.INVALID_FIELD, f"exclusion: it cannot be from the year {exclusion.time.year}")
    return exclusion
