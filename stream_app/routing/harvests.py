"""The harvest that a message belongs to, and the counts that a batch adds to the harvests table."""

from collections import defaultdict
from typing import Final, Self

import msgspec

from stream_app.messages import Headers, TableLike
from stream_app.routing.headers import HARVEST_HEADER, RESTORED_HEADER, harvest_in
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, Stamp
from stream_app.stats.harvest_rows import (
    BEFORE_HARVESTS,
    DAY_MS,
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
        self._shares: dict[tuple[str | None, int], Share] = {}  # By harvest and day.
        self._latest_message: object = None
        self._latest = Membership(None, 0, is_counted=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._write()

    def membership(self, headers: Headers, stamp: Stamp, replayed: bool, now: int) -> Membership:
        """Like `membership_of`, but with the day in place of a name that is over the limit."""
        timestamp = stamp.timestamp
        # A run of messages is nearly always alike in all that decides their harvest.
        message = (timestamp // DAY_MS, timestamp > now + MAX_AHEAD_MS, stamp.partition, replayed, headers)
        latest = self._latest
        if message != self._latest_message:
            latest = membership_of(headers, stamp, replayed, now)
            day = day_of(latest.timestamp)
            if latest.is_counted and latest.harvest and not self._admits(latest.harvest, day, now):
                latest = Membership(day, latest.timestamp, is_counted=True)
            self._latest_message = message
        elif timestamp != latest.timestamp and 0 <= timestamp <= now + MAX_AHEAD_MS:
            latest = Membership(latest.harvest, timestamp, latest.is_counted)
        self._latest = latest
        return latest

    def share_of(self, member: Membership) -> Share:
        """The share to which a message adds its counts. Its times now include that message's."""
        time = member.timestamp
        share = self._shares.get((member.harvest, time // DAY_MS))
        if share is None:
            share = self._shares[member.harvest, time // DAY_MS] = Share(time, time, defaultdict(int))
        elif time > share.last:
            share.last = time
        elif time < share.first:
            share.first = time
        return share

    def note_model(self, member: Membership, model: str) -> None:
        """Note that a message brought a model version."""
        models = self.share_of(member).models
        models[model] = min(models.get(model, member.timestamp), member.timestamp)

    def _write(self) -> None:
        shares = {
            share_key(harvest or BEFORE_HARVESTS, day_of(share.first)): share
            for (harvest, _), share in self._shares.items()
        }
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
