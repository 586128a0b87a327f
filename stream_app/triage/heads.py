"""Working out each teacher's vote on each head. A record gives only what either said, and what both said."""

import functools
from typing import Final

import msgspec

from stream_app.records.vocabulary import CODEX_THRESHOLDS, HEADS
from stream_app.triage.result import HeadVotes

_Heads = tuple[str, ...]


def encode_votes(
    is_hybrid: bool, judged: bool, agreed: _Heads, contested: _Heads, unconfirmed: _Heads, by_codex: _Heads
) -> msgspec.Raw:
    """Return `triage.votes` as JSON. `by_codex` has the contested heads on which the yes was Codex's."""

    def votes_on(head: str) -> HeadVotes:
        if head in agreed:
            return HeadVotes(codex=True, gemma=True)
        if is_hybrid and not (judged and head in CODEX_THRESHOLDS):
            return HeadVotes(codex=None, gemma=head in unconfirmed)
        if head not in contested:
            return HeadVotes(codex=False, gemma=False)
        if is_hybrid:
            return HeadVotes(codex=head in by_codex, gemma=head not in by_codex)
        return HeadVotes(codex=None, gemma=None)  # One said yes, but only a threshold could tell which.

    return msgspec.Raw(msgspec.json.encode({head: votes_on(head) for head in HEADS}))


encode_known_votes: Final = functools.lru_cache(maxsize=2048)(encode_votes)
"""The same, with a cache. Unknown heads could fill the memory, and so must not be given to it."""
