"""Working out each teacher's vote on each head. A record gives only the candidates and the consensus."""

import functools
from typing import Final

import msgspec

from stream_app.records.models import Prediction
from stream_app.records.vocabulary import CODEX_THRESHOLDS, HEADS, ModelFamily
from stream_app.triage.disagreement import Votes
from stream_app.triage.result import HeadVotes
from stream_app.triage.scores import codex_head_scores

_Heads = tuple[str, ...]


def votes_by_head(prediction: Prediction, votes: Votes) -> msgspec.Raw:
    """Return `triage.votes` as JSON."""
    is_hybrid = votes.family is ModelFamily.HYBRID
    by_codex = []
    if is_hybrid and votes.contested:
        scores = codex_head_scores(prediction)
        by_codex = [head for head in votes.contested if scores[HEADS.index(head)] >= CODEX_THRESHOLDS[head]]
    encode = _encode_cached if votes.labels_are_known else _encode  # Unknown heads could fill the memory.
    return encode(is_hybrid, votes.judged, votes.agreed, votes.contested, votes.unconfirmed, tuple(by_codex))


def _encode(
    is_hybrid: bool, judged: bool, agreed: _Heads, contested: _Heads, unconfirmed: _Heads, by_codex: _Heads
) -> msgspec.Raw:
    """Encode the votes as JSON. `by_codex` has the contested heads on which the yes was Codex's."""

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


_encode_cached: Final = functools.lru_cache(maxsize=2048)(_encode)
