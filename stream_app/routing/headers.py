"""The headers that the service writes and passes on. Those of the forwarding topic are in `stamps`."""

import functools
from datetime import UTC, datetime
from typing import Final

import msgspec

from stream_app.messages import Headers, Message, size_of
from stream_app.records.titles import Titles
from stream_app.routing.stamps import AFTER_HEADER
from stream_app.triage.filters.kinds import SAMPLE_NAME

HARVEST_HEADER: Final = "metacan.harvest"
REVISION_HEADER: Final = "metacan.revision"
SINCE_HEADER: Final = "metacan.since"
CHANGE_HEADER: Final = "metacan.change"
MOVED_TO_HEADER: Final = "metacan.moved-to"
TITLES_HEADER: Final = "metacan.titles"  # On a work that has had another title, also in a backup.
LABELLED_HEADER: Final = "metacan.labelled"  # Where it differs from `since`. A backup and an undo keep it.
ERROR_HEADER_PREFIX: Final = "metacan.error."
# `publish` adds these two, each with the file and the line.
SOURCE_HEADER: Final = "metacan.source"  # On a bad row.
PARTIAL_HEADER: Final = "metacan.partial"  # On a record with no `prediction`, which must not replace one.
WHOLE_HEADER: Final = "metacan.whole"  # On a record that keeps no member of the version before it.
RESTORED_HEADER: Final = "metacan.restored"  # On all that `restore` sends.

_FROM_COMMANDS: Final = frozenset(
    {HARVEST_HEADER, WHOLE_HEADER, RESTORED_HEADER, AFTER_HEADER, TITLES_HEADER, LABELLED_HEADER}
)
_FROM_COMMANDS_BYTES: Final = 512  # More than they ever take together.
_FROM_WORKERS: Final = frozenset({REVISION_HEADER, SINCE_HEADER, CHANGE_HEADER, MOVED_TO_HEADER})
_NOT_PASSED_ON: Final = _FROM_COMMANDS | _FROM_WORKERS | {SOURCE_HEADER, PARTIAL_HEADER}


def harvesters_headers(headers: Headers, harvest: str | None) -> list[tuple[str, bytes | None]]:
    """The headers that go on with a work: the harvester's own, and its harvest's name."""
    kept = []
    for header in headers:  # Most messages have one or none, for which a comprehension is slower.
        if header[0] not in _NOT_PASSED_ON and not header[0].startswith(ERROR_HEADER_PREFIX):
            kept.append(header)
    if harvest:
        kept.append((HARVEST_HEADER, harvest.encode()))
    return kept


def titles_headers(titles: Titles | None) -> list[tuple[str, bytes | None]]:
    """The header with a work's titles, if it has had more than one."""
    return [(TITLES_HEADER, msgspec.json.encode(titles))] if titles and titles.earlier else []


def harvest_in(header: bytes | None) -> str | None:
    """The name in a `HARVEST_HEADER`, or None if it is not a valid one."""
    name = (header or b"").decode(errors="replace").strip()
    return name if SAMPLE_NAME.fullmatch(name) else None


def size_without_ours(message: Message) -> int:
    """The size that counts against a record's limit, which the headers of our own commands do not."""
    ours = [each for each in message.headers if each[0] in _FROM_COMMANDS]
    return size_of(message) - min(size_of(Message(None, None, ours)), _FROM_COMMANDS_BYTES)


@functools.lru_cache(maxsize=64)  # All new works of a batch have the same time.
def since_header(milliseconds: int) -> tuple[str, bytes]:
    """The header that says when a work came to its route, such as 2027-01-12T15:04:05.678Z."""
    return SINCE_HEADER, iso_time(milliseconds).encode()


def labelled_header(milliseconds: int) -> tuple[str, bytes]:
    """The header that says when a work came or was last relabelled."""
    return LABELLED_HEADER, iso_time(milliseconds).encode()


def iso_time(milliseconds: int) -> str:
    """Write a time since 1970 as ISO 8601, in UTC."""
    time = datetime.fromtimestamp(milliseconds // 1000, UTC)
    return f"{time:%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z"


def time_in(header: bytes | None) -> int | None:
    """Read what `iso_time` wrote into a header. Returns None if there is none, or it is not ours."""
    try:
        return round(1000 * datetime.fromisoformat(header.decode()).timestamp()) if header else None
    except (ValueError, OverflowError):
        return None


def without_errors(headers: Headers) -> Headers:
    """The headers without those that a dead letter brings along when it is published again."""
    return [(name, value) for name, value in headers if not name.startswith(ERROR_HEADER_PREFIX)]
