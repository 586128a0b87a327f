"""The headers that the service writes and passes on. Those of the forwarding topic are in `stamps`."""

import functools
from datetime import UTC, datetime
from typing import Final

from stream_app.messages import Headers

REVISION_HEADER: Final = "metacan.revision"
SINCE_HEADER: Final = "metacan.since"
MOVED_TO_HEADER: Final = "metacan.moved-to"
ERROR_HEADER_PREFIX: Final = "metacan.error."
# `publish` adds these two, each with the file and the line.
SOURCE_HEADER: Final = "metacan.source"  # On a bad row.
PARTIAL_HEADER: Final = "metacan.partial"  # On a record with no `prediction`, which must not replace one.

_NOT_PASSED_ON: Final = frozenset(
    {REVISION_HEADER, SINCE_HEADER, MOVED_TO_HEADER, SOURCE_HEADER, PARTIAL_HEADER}
)


def routed_headers(headers: Headers, revision: int) -> list[tuple[str, bytes | None]]:
    """The harvester's headers plus the revision. Ours are dropped from a record that was republished."""
    kept = [each for each in without_errors(headers) if each[0] not in _NOT_PASSED_ON] if headers else []
    kept.append((REVISION_HEADER, b"%d" % revision))
    return kept


@functools.lru_cache(maxsize=64)  # All new works of a batch have the same time.
def since_header(milliseconds: int) -> tuple[str, bytes]:
    """The header that says when a work came to its route, such as 2027-01-12T15:04:05.678Z."""
    return SINCE_HEADER, iso_time(milliseconds).encode()


def since_in(headers: Headers) -> int | None:
    """Read what `since_header` wrote, if it is there."""
    text = dict(headers).get(SINCE_HEADER) or b""
    try:
        return round(1000 * datetime.fromisoformat(text.decode()).timestamp())
    except ValueError:
        return None


def iso_time(milliseconds: int) -> str:
    """Write a time since 1970 as ISO 8601, in UTC."""
    time = datetime.fromtimestamp(milliseconds // 1000, UTC)
    return f"{time:%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}Z"


def without_errors(headers: Headers) -> Headers:
    """The headers without those that a dead letter brings along when it is published again."""
    return [(name, value) for name, value in headers if not name.startswith(ERROR_HEADER_PREFIX)]
