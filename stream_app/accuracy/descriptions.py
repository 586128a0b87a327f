"""A sample's filters, strata and domains in words. They are stored as they were typed, in codes."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Final

from stream_app.accuracy.plan import SCORE, SEPARATOR, STRATUM, Allocation, Split
from stream_app.triage.filters import FILTERS, BadFilter, Filters
from stream_app.triage.filters.kinds import NO_YEAR
from stream_app.triage.wording import language, listed, question_words, quoted, title, words

_CODED: Final = ("route", "reason", "category", "warning", "status")  # Other fields hold the records' text.
_LISTS: Final = {"include": "Only a list of {} was eligible.", "exclude": "{} {} excluded by a list."}
_STRATUM_PART: Final = r'"(?:[^"\\]|\\.)*"|[^/]*'
_MOST_NAMED: Final = 5
_OPEN_END: Final = 10**9  # A range of years that has no start or no end reaches beyond this.


def conditions_of(filters: Mapping[str, Sequence[str]]) -> str:
    """Say what the works that pass a design's filters have, as in "the year 2020 and the type article"."""
    return listed(
        [_condition(name, texts) for name, texts in filters.items() if texts and name not in _LISTS]
    )


def lists_of(filters: Mapping[str, Sequence[str]]) -> list[str]:
    """Give a sentence for each list of ids that narrowed a draw."""
    sizes = {name: int(filters[name][0]) for name in _LISTS if name in filters}
    return [
        _LISTS[name].format(*(("1 work", "was") if size == 1 else (f"{size:,} works", "were")))
        for name, size in sizes.items()
    ]


def titles_of(titles: Sequence[str]) -> str:
    """List the titles of some strata or domains. Of a long list, only the first few are named."""
    named = [f"“{each}”" for each in titles]
    if len(named) > _MOST_NAMED + 1:
        named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED:,} more"]
    return listed(named)


def split_words(split: Split) -> str:
    """Say what works are divided by, as in "language" or "whether a work had the year 2020"."""
    if split.value is None:
        return "the teachers’ votes and scores" if split.field == SCORE else words(split.field)
    return f"whether a work had {_condition(split.field, [split.value])}"


def strata_of(stratified_by: Sequence[str]) -> str:
    """Say what a design's strata are by, as in "route and language"."""
    return listed([split_words(Split.stored_as(each)) for each in stratified_by])


def allocation_of(allocation: str, heads: Sequence[str]) -> str:
    """Say how a design's strata share its works, as in "square-root allocation"."""
    name = "square-root" if allocation == Allocation.SQRT else allocation
    if not heads:
        return f"{name} allocation"
    by_score = (
        f"an allocation for {listed([*map(quoted, heads)])} that was half proportional and half Neyman’s"
    )
    return (
        by_score if allocation == Allocation.PROPORTIONAL else f"{name} allocation and within it {by_score}"
    )


def domain_title(split: Split, name: str | None, stratified_by: Sequence[str] = ()) -> str:
    """Put into words the name of one of the groups into which `split` divides works."""
    if name is None:
        return f"No {words(split.field)}"
    if split.value is not None:
        side = "With" if name == split.side(is_kept=True) else "Without"
        return f"{side} {_condition(split.field, [split.value])}"
    if split.field == STRATUM:
        return stratum_title(name, stratified_by)
    if split.field == SCORE:
        head, _, band = name.partition(":")
        return f"{title(head)}:{band}"
    return title(name) if split.field in _CODED else language(name) if split.field == "lang" else name


def stratum_title(name: str, stratified_by: Sequence[str]) -> str:
    """Put into words a name that `stratum_name` made."""
    values = stratum_values(name, stratified_by)
    return SEPARATOR.join(domain_title(split, value) for split, value in values.items()) or name


def stratum_values(name: str, stratified_by: Sequence[str]) -> dict[Split, str | None]:
    """Read each split's value back from a name that `stratum_name` made."""
    splits = [*map(Split.stored_as, stratified_by)]
    patterns = (f"(?:not )?{re.escape(str(each))}" if each.value else _STRATUM_PART for each in splits)
    parts = re.fullmatch(SEPARATOR.join(f"({each})" for each in patterns), name)
    return {
        split: json.loads(part) if part[:1] == '"' else None if part[:1] == "(" else part
        for split, part in zip(splits, parts.groups() if parts else (), strict=False)
    }


def _condition(name: str, texts: Sequence[str]) -> str:
    if name == "search":
        return f"the words {listed([f'“{text}”' for text in texts], 'or')} in the title"
    if name == "since":
        return f"their route since {listed(texts, 'or')} or later"
    with contextlib.suppress(BadFilter):
        if name in FILTERS and (values := Filters(**{name: texts}).wanted.get(name)):
            return listed([_having(name, value) for value in values.values()], "or")
    return f"the {words(name)} {listed(texts, 'or')}"  # A later release drew it.


def _having(name: str, value: Any) -> str:
    match name:
        case "year":
            return _years(value[0], value[-1])
        case "pair":
            axis, codex, gemma = value
            return f"the {words(axis)} {quoted(codex)} from Codex and {quoted(gemma)} from Gemma"
        case "label" | "answer":
            question, _, answer = value.partition("=")
            who = "both teachers" if name == "label" else "people"
            return (
                f"the {name} “{question_words(question, answer)}” from {who} on “{question_words(question)}”"
            )
        case "retitled":
            return f"a title that {'changed' if value else 'did not change'} after people judged it"
        case "min_priority":
            return f"a priority of {value:g} or more"
        case "has":
            return f"a {value}"
        case "change":
            return f"a latest change of the kind {quoted(value)}"
        case "moved_from":
            return f"a latest change that was a move from {quoted(value)}"
        case "sample" | "lane":
            return f"a place in the {name} {value}"
    if not value:
        return f"no {words(name)}"
    text = quoted(value) if name in _CODED else language(value) if name == "lang" else f"“{value}”"
    return f"the {words(name)} {text}"


def _years(first: int, last: int) -> str:
    if first == last:
        return "no year" if first == NO_YEAR else f"the year {first}"
    if first < -_OPEN_END:
        return f"a year up to {last}"
    return f"a year from {first}" + (" on" if last > _OPEN_END else f" to {last}")
