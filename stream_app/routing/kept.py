"""The members that a work keeps when a newer record leaves them out: `retraction`, `screen` and `abstract`.

The ledger holds each one's value, and the stamp of the message that gave it. So a work ends up the same
even if a row of an export overtakes the fuller version that was sent before it.
"""

import itertools
from collections.abc import Mapping
from typing import Final

import msgspec
from msgspec import Raw

from stream_app.files.json_values import members_of
from stream_app.records.models import KEPT_MEMBERS
from stream_app.records.parsing import Record, check_size, parse_stored, with_member
from stream_app.records.shapes import NULL, Row, encode_row
from stream_app.routing.stamps import Stamp

_SOURCE: Final = "abstract_source"  # It is kept, replaced and cleared with the abstract.
# What a row of a cohort page has of a member.
_ROW_PARTS: Final = {"retraction": {"nature", "openalex_flagged"}, "screen": {"n_in"}}


class Kept(msgspec.Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    """What the ledger holds of a work's kept members. Fields are stored by position."""

    given: tuple[Stamp | bool, ...]
    """For each member, the message that last gave it whole or null. True is the newest, and False is none."""
    values: Row = {}
    """The members of the current version that are not null."""
    parts: dict[str, tuple[Stamp, Raw]] = {}
    """The latest part of a member that a row has given since."""


_WITHOUT_VALUES: Final = {given: Kept(given) for given in itertools.product((True, False), repeat=3)}
_UNKNOWN: Final = _WITHOUT_VALUES[False, False, False]
CLEARED: Final = _WITHOUT_VALUES[True, True, True]
"""What a withdrawal leaves."""


def kept_of(record: Record, *, is_whole: bool) -> Kept:
    """The kept members of a record as it stands. In a whole one, an absent member is as good as null."""
    return Kept(CLEARED.given if is_whole else record.gives, _values_of(record))


def after_newer(record: Record, stamp: Stamp, held: Kept | None, held_stamp: Stamp) -> tuple[Record, Kept]:
    """Fill in what the newest record lacks, and return it with the work's kept members from then on.

    Raises `Refusal` if that makes the record too large.
    """
    work = record.work
    if work.retraction is None and work.screen is None and work.abstract is None:
        plain = _WITHOUT_VALUES[record.gives]
        if held is None or held == plain:  # As for nearly every record.
            return record, plain
    held = held or _UNKNOWN
    news = _given_by(record)
    given: list[Stamp | bool] = []
    parts = dict(held.parts)
    for name, before in zip(KEPT_MEMBERS, held.given, strict=True):
        if name in news and not _is_part(name, record, news[name]):
            given.append(True)
            parts.pop(name, None)
            continue
        given.append(held_stamp if before is True else before)
        if name in news:
            parts[name] = (stamp, news[name])
    filled = filled_in(record, held.values)
    return filled, Kept(tuple(given), _values_of(filled), parts)


def after_older(record: Record | None, stamp: Stamp, held: Kept, *, is_whole: bool, is_placed: bool) -> Kept:
    """Take from an overtaken record, or withdrawal, the members that no later message has given."""

    def follows(other: Stamp) -> bool:
        return stamp.supersedes(other) or (is_placed and stamp == other)

    news = _given_by(record) if record else {}
    if record is None or is_whole:
        news = dict.fromkeys(KEPT_MEMBERS, NULL) | news
    given = list(held.given)
    values = dict(held.values)
    parts = dict(held.parts)
    for index, name in enumerate(KEPT_MEMBERS):
        before = given[index]
        if name not in news or before is True or not (before is False or follows(before)):
            continue
        value = news[name]
        later_part = None if name not in parts or follows(parts[name][0]) else parts[name][1]
        if record and not is_whole and _is_part(name, record, value):
            if later_part is not None:
                continue
            parts[name] = (stamp, value)
            value = _completed(value, values.get(name, NULL))
        else:
            given[index] = stamp
            if later_part is None:
                parts.pop(name, None)
            else:
                value = _completed(later_part, value)
        values[name] = value
        if name == "abstract":
            values[_SOURCE] = NULL if value == NULL else news.get(_SOURCE, NULL)
    return Kept(tuple(given), {name: value for name, value in values.items() if value != NULL}, parts)


def filled_in(record: Record, values: Mapping[str, Raw]) -> Record:
    """Give a record the members that it lacks, and the rest of those of which it has a part.

    Doing so twice gives the same bytes as doing it once. Raises `Refusal` if the record gets too large.
    """
    if not values:
        return record
    members = members_of(record.body) or {}
    changed: Row = {}
    for name in filter(values.__contains__, KEPT_MEMBERS):
        if name not in members:
            changed[name] = values[name]
        elif _is_part(name, record, members[name]):
            changed[name] = _completed(members[name], values[name])
    if "abstract" in changed and (_SOURCE in values or _SOURCE in members):
        changed[_SOURCE] = values.get(_SOURCE, NULL)
    changed = {name: value for name, value in changed.items() if members.get(name) != value}
    if not changed:
        return record
    if changed.keys() & members:
        body = encode_row(members | changed)
    else:
        body = record.body
        for name, value in changed.items():
            body = with_member(body, name.encode(), bytes(value))
    check_size(len(body))
    return parse_stored(body)


def outlast_a_repeat(held: Kept, body: bytes) -> bool:
    """Whether `after_newer` is sure to leave these as they are, when given the current version again."""
    if held.parts or not held.values.keys().isdisjoint(_ROW_PARTS):
        return False
    members = members_of(body) or {}
    return [given is True for given in held.given] == [name in members for name in KEPT_MEMBERS]


def _given_by(record: Record) -> Row:
    """The kept members that a record has, null or not."""
    return dict.fromkeys(itertools.compress(KEPT_MEMBERS, record.gives), NULL) | _values_of(record)


def _values_of(record: Record) -> Row:
    work = record.work
    names = [name for name in KEPT_MEMBERS if getattr(work, name) is not None]
    if work.abstract is not None and work.abstract_source is not None:
        names.append(_SOURCE)
    members = (names and members_of(record.body)) or {}
    return {name: members[name] for name in names}


def _is_part(name: str, record: Record, value: Raw) -> bool:
    """Whether a member is only what a row of a cohort page, or of a list page, has of it."""
    members = members_of(value)
    return members is not None and (members.keys() <= _ROW_PARTS[name] or record.work.prediction is None)


def _completed(part: Raw, whole: Raw) -> Raw:
    """A part of an object with the rest of it, at any depth. A notice of another nature is no part of it."""
    given = members_of(part)
    rest = members_of(whole)
    if given is None or rest is None or _nature_of(given) not in (None, _nature_of(rest)):
        return part
    both = rest | {name: _completed(value, rest.get(name, NULL)) for name, value in given.items()}
    return part if both == given else Raw(encode_row(both))


def _nature_of(notice: Row) -> object:
    return msgspec.json.decode(notice.get("nature", NULL))
