"""The bound on the model versions and unknown labels that get rows of their own in the `totals` table.

A row is never deleted, and records can bring any number of these names. So each partition admits the first
few that it meets, and counts the rest under `POOLED`.
"""

from msgspec.structs import replace

from stream_app.messages import TableLike
from stream_app.records.vocabulary import AXES, family_of
from stream_app.stats.rows import Facts, Kind, decode_share, encode_share, totals_key
from stream_app.stats.totals import MAX_MODEL_VERSIONS, MAX_UNKNOWN_LABELS, POOLED, POOLED_TOO
from stream_app.triage.result import WarningCode


class Quota:
    """One partition's admitted names, for the length of a transaction."""

    def __init__(self, totals: TableLike) -> None:
        self._totals = totals
        self._admitted: dict[tuple[str, str], bool] = {}
        self._admitted_versions: set[str] = set()

    def bounded(self, facts: Facts) -> Facts:
        """Replace the names that are over the quota. The ledger keeps the result, for a revision to undo."""
        version = facts.model_version
        labels = facts.labels
        if version is None or (
            version in self._admitted_versions and WarningCode.UNKNOWN_LABEL not in facts.warnings
        ):
            return facts
        # Each family has its own quota, so that a flood of unknown versions leaves room for real ones.
        if self._admits(family_of(version).value, version, MAX_MODEL_VERSIONS):
            self._admitted_versions.add(version)
        else:
            version = POOLED
        pairs = map(self._pair, AXES, labels[::2], labels[1::2])
        return replace(facts, model_version=version, labels=tuple(label for pair in pairs for label in pair))

    def _pair(self, axis: str, codex: str, gemma: str) -> tuple[str, str]:
        first, second = (
            label if label in AXES[axis] or self._admits(axis, label, MAX_UNKNOWN_LABELS) else POOLED
            for label in (codex, gemma)
        )
        # Two different labels must stay different, or the teachers would seem to agree.
        return (POOLED, POOLED_TOO) if first == second and codex != gemma else (first, second)

    def _admits(self, group: str, name: str, limit: int) -> bool:
        if (group, name) not in self._admitted:
            admitted_key = totals_key((Kind.QUOTA, group, name))
            used_key = totals_key((Kind.QUOTA, group))
            admitted, share = self._totals.get_many([admitted_key, used_key])
            used = decode_share(share or b"")
            if admitted is None and used < limit:
                admitted = encode_share(1)
                self._totals.update({admitted_key: admitted, used_key: encode_share(used + 1)})
            self._admitted[group, name] = admitted is not None
        return self._admitted[group, name]
