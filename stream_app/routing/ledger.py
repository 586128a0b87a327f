"""The ledger's rows. The ledger is the table with one entry for each work.

It is how a record that was sent twice is recognised, and how a revision takes back exactly what the earlier
version added to the counts. Fields are stored by position, so a new one goes last and has a default.

An entry that a harvest replaces goes to the history topic, where `harvests undo` finds it.
"""

import functools
from itertools import zip_longest
from typing import Final

import msgspec

from stream_app.records.titles import Titles
from stream_app.records.vocabulary import AXES, HEADS
from stream_app.routing.kept import CLEARED, Kept
from stream_app.routing.stamps import Stamp
from stream_app.stats.rows import Facts
from stream_app.triage.result import HeadVotes

OVERTAKEN: Final = -1
"""The revision of an entry in the history that stands for a message which came after a newer one."""

# A letter for who said yes on a head. Outside the hybrid model, a record may say only that one teacher did.
_NOBODY, _CODEX, _GEMMA, _BOTH, _EITHER = "-cgb1"
_MAY_BE_THE_SAME: Final = ({_EITHER, _CODEX}, {_EITHER, _GEMMA})


class Version(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The version of a work that is on a route: a hash of its bytes, and what its triage gave."""

    digest: bytes
    policy: str
    priority: float | None
    facts: Facts
    provisional: bool = False
    """True for a new work's partial record. Any version with a prediction replaces it, even an older one."""
    since: int | None = None
    """When the work came to its route, in milliseconds since 1970. Release 0.1.0 did not note it."""
    votes: str | None = None
    """What `short_votes` gives. Only a row of format 1 has None, until `routing.migration` fills it in."""
    kept: Kept = CLEARED
    source: Stamp | None = None
    """Where the record is in the input, if that is not at the entry's stamp."""
    labelled: int | None = None
    """When the work came or was last relabelled, if that is not `since`. It is 0 if that is unknown."""

    @property
    def labelled_at(self) -> int:
        """When the work came or was last relabelled, or 0."""
        return (self.since or 0) if self.labelled is None else self.labelled

    def questions_changed(self, earlier: "Version") -> list[str]:
        """Name the heads and the axes on which a teacher has another vote or label than in `earlier`."""
        are_known = earlier.votes is not None  # The migration may not have found its routed record.
        votes = zip_longest(self.votes or "", earlier.votes or "") if are_known else ()
        changed = [
            head
            for head, (new, old) in zip(HEADS, votes, strict=False)
            if new != old and {new, old} not in _MAY_BE_THE_SAME
        ]
        new_labels = self.facts.labels
        old_labels = earlier.facts.labels
        for index, axis in enumerate(AXES):
            if new_labels[2 * index : 2 * index + 2] != old_labels[2 * index : 2 * index + 2]:
                changed.append(axis)
        return changed


class LedgerEntry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A work's row. A withdrawn work keeps one, with no version, since its stamp keeps an older copy out."""

    stamp: Stamp
    revision: int
    version: Version | None
    harvest: str | None = None
    """The harvest that brought this version, or withdrew the work. Format 1 had no harvests."""
    titles: Titles | None = None
    """They outlast a withdrawal, as the work's verdicts do."""


encode_entry: Final = msgspec.json.Encoder().encode
decode_entry: Final = msgspec.json.Decoder(LedgerEntry).decode


@functools.lru_cache(maxsize=2048)
def short_votes(votes: bytes) -> str:
    """Shorten `triage.votes` to who said yes on each head, or to nothing where there is no prediction.

    No vote reads as a no, since which heads Codex votes on is known only for some model versions.
    """
    by_head = msgspec.json.decode(votes, type=dict[str, HeadVotes] | None) or {}
    letters = (_NOBODY, _CODEX, _GEMMA, _BOTH)
    return "".join(
        _EITHER if each.gemma is None else letters[bool(each.codex) + 2 * each.gemma]
        for each in by_head.values()
    )
