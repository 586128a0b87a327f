"""The harvest that a message belongs to, and the counts that a batch adds to the harvests table."""

from collections import defaultdict
from typing import Final, Self

import msgspec

from stream_app.messages import Headers, TableLike
from stream_app.routing.headers import HARVEST_HEADER, RESTORED_HEADER, harvest_in
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, Stamp
from stream_app.stats.harvest_rows import (
    BEFORE_HARVESTS,
    Share,
    day_of,
    decode_share,
    encode_share,
    share_key,
)

# Rows are never deleted, so each partition admits only this many names a day, and counts the rest under the
# day. The lower limit leaves room for real harvests after a sender has flooded the table.
NAMES_A_DAY: Final = 2_000
MANY_NAMES: Final = 20_000
NAMES_A_DAY_AFTER_MANY: Final = 24

_ADMITTED: Final = b"admitted"  # The key of the number of names so far. Each day's is under the day.


class Membership(msgspec.Struct, frozen=True, gc=False):
    """A message's place in a harvest."""

    harvest: str | None
    """None only for a work that format 1 stored, when `restore` or `policy apply` sends it."""
    timestamp: int
    is_counted: bool
    """False for what those two commands send, and for a replayed dead letter, which counts as refused."""


def membership_of(headers: Headers, stamp: Stamp, replayed: bool, now: int) -> Membership:
    """Find a message's harvest: the one that its header names, or else that of its day."""
    timestamp = stamp.timestamp if 0 <= stamp.timestamp <= now + MAX_AHEAD_MS else now
    by_name = dict(headers)
    name = harvest_in(by_name.get(HARVEST_HEADER))
    if stamp.partition == LOWEST_STAMP.partition or RESTORED_HEADER in by_name:
        return Membership(name, timestamp, is_counted=False)
    return Membership(name or day_of(timestamp), timestamp, is_counted=not replayed)


class HarvestTally:
    """One transaction's use of a partition of the harvests table. Its counts are stored at the end."""

    def __init__(self, table: TableLike) -> None:
        self._table = table
        self._admitted: dict[tuple[str, str], bool] = {}
        self._latest: tuple[object, Membership] | None = None
        self.counts: defaultdict[tuple[Membership, str], int] = defaultdict(int)
        self.models: set[tuple[Membership, str]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._write()

    def membership(self, headers: Headers, stamp: Stamp, replayed: bool, now: int) -> Membership:
        """Like `membership_of`, but with the day in place of a name that is over the limit."""
        given = (stamp.timestamp, stamp.partition, replayed, headers)
        if self._latest is None or self._latest[0] != given:  # A producer's batch has one timestamp.
            found = membership_of(headers, stamp, replayed, now)
            day = day_of(found.timestamp)
            if found.is_counted and found.harvest and not self._admits(found.harvest, day, now):
                found = Membership(day, found.timestamp, is_counted=True)
            self._latest = (given, found)
        return self._latest[1]

    def shares(self) -> dict[bytes, Share]:
        """What was counted, by the key of its row."""
        shares: dict[bytes, Share] = {}

        def add(member: Membership, counts: dict[str, int], models: dict[str, int]) -> None:
            time = member.timestamp
            key = share_key(member.harvest or BEFORE_HARVESTS, day_of(time))
            shares.setdefault(key, Share(time, time)).add(Share(time, time, counts, models))

        for (member, name), count in self.counts.items():
            if member.is_counted:
                add(member, {name: count}, {})
        for member, model in self.models:
            if member.is_counted or member.harvest is None:
                add(member, {}, {model: member.timestamp})
        return shares

    def _write(self) -> None:
        shares = self.shares()
        rows = {}
        for (key, share), old in zip(shares.items(), self._table.get_many([*shares]), strict=True):
            if old:
                share.add(decode_share(old))
            while len(row := encode_share(share)) + len(key) > self._table.max_message_bytes:
                del share.models[max(share.models, key=share.models.__getitem__)]
            rows[key] = row
        self._table.update(rows)

    def _admits(self, name: str, day: str, now: int) -> bool:
        if name != day and (name, day) not in self._admitted:
            row, admitted = self._table.get_many([share_key(name, day), _ADMITTED])
            ever = int(admitted or 0)
            # A sender chooses its timestamps, so the last limit goes by our own clock.
            on, limit = (day, NAMES_A_DAY) if ever < MANY_NAMES else (day_of(now), NAMES_A_DAY_AFTER_MANY)
            that_day = int(self._table.get_many([on.encode()])[0] or 0)
            if row is None and that_day < limit:
                self._table.update({on.encode(): b"%d" % (that_day + 1), _ADMITTED: b"%d" % (ever + 1)})
            self._admitted[name, day] = row is not None or that_day < limit
        return self._admitted.get((name, day), True)
