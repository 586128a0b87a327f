"""Cuts RIS into records."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Final

Tags = dict[str, list[str]]
"""A record's values by tag. A tag can be repeated."""

_TAG: Final = re.compile(r"\s*(?P<name>[A-Z][A-Z0-9])\s{1,2}-(?:\s|$)(?P<value>.*)", re.DOTALL)


def starts_record(line: str) -> bool:
    """Whether this is the first line of a RIS record."""
    return (tag := _TAG.match(line)) is not None and tag["name"] == "TY"


# Not rispy, which gives no line numbers.
def ris_records(lines: Iterable[str]) -> Iterator[tuple[int, Tags]]:
    """Yield each record after its line. A record goes on to the next one, and a value to the next tag."""
    began, tags = 0, list[tuple[str, list[str]]]()
    for number, line in enumerate(itertools.chain(lines, ["TY  - "]), 1):
        if not (tag := _TAG.match(line)):
            if tags:
                tags[-1][1].append(line)
            continue
        if tag["name"] == "TY":
            if began:
                yield began, _by_tag(tags)
            began, tags = number, []
        tags.append((tag["name"], [tag["value"]]))


def _by_tag(tags: Iterable[tuple[str, list[str]]]) -> Tags:
    values: Tags = {}
    for name, lines in tags:
        values.setdefault(name, []).append("".join(lines).strip())
    return values
