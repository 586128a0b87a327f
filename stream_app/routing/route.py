"""The third stage: write each work to its route and its lanes, and what it replaced to the history."""

from collections.abc import Iterable, Mapping

from stream_app.messages import Message, TopicLike, size_of
from stream_app.routing.changes import Change, Decision
from stream_app.routing.headers import MOVED_TO_HEADER, REVISION_HEADER
from stream_app.stats.rows import LaneCopy
from stream_app.triage.result import Route


def route(decisions: Iterable[Decision], routes: Mapping[Route, TopicLike], history: TopicLike) -> None:
    """Write each new version to its route, and a tombstone to the route that a work has left."""
    for change in decisions:
        if isinstance(change, Change):
            if change.new and change.routed:
                routes[change.new.route].write(change.routed)
            if change.old and change.tombstone and not (change.new and change.new.route is change.old.route):
                routes[change.old.route].write(change.tombstone)
            if change.history:
                history.write(change.history)


def lanes_touched(decisions: Iterable[Decision]) -> set[str]:
    """Name the lanes that these works are in, or were in. The policy may no longer have the latter."""
    copies: list[LaneCopy] = []
    for change in decisions:
        if isinstance(change, Change):
            copies += change.old.lanes if change.old else ()
            copies += change.new.lanes if change.new else ()
    return {lane for lane, _ in copies}


def copy_to_lanes(decisions: Iterable[Decision], lanes: Mapping[str, TopicLike]) -> None:
    """Write each new version to its lanes, and a tombstone to each lane that a work has left."""
    for change in decisions:
        if isinstance(change, Change):
            now = dict(change.new.lanes) if change.new else {}
            for lane, _ in change.old.lanes if change.old else ():
                if change.tombstone and lane in lanes and lane not in now:
                    lanes[lane].write(_fitted(change.tombstone, lanes[lane].max_message_bytes))
            for lane in now:
                if change.routed and lane in lanes:
                    lanes[lane].write(change.routed)


def _fitted(tombstone: Message, max_bytes: int) -> Message:
    """Drop the harvester's headers if they would keep a work from leaving a lane."""
    if size_of(tombstone) <= max_bytes:
        return tombstone
    ours = [each for each in tombstone.headers if each[0] in (REVISION_HEADER, MOVED_TO_HEADER)]
    return Message(tombstone.key, None, ours)
