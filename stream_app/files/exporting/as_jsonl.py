"""Works as JSON Lines."""

from typing import Final

import msgspec

from stream_app.pipeline.routed_work import RoutedWork, members_of

# What to keep, and not what to drop: a field that we do not know may well hold a label.
_BIBLIOGRAPHIC: Final = (
    *("id", "synthetic", "doi", "title", "authors", "year", "lang", "type", "venue"),
    *("ca_institutions", "funders", "keywords", "has_abstract", "abstract", "abstract_source"),
)


def as_jsonl(work: RoutedWork, *, blind: bool) -> bytes:
    if not blind:
        return work.value + b"\n"
    members = members_of(work.value)
    return msgspec.json.encode({name: members[name] for name in _BIBLIOGRAPHIC if name in members}) + b"\n"
