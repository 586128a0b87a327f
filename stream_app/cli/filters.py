"""The options that narrow an export."""

import difflib
import re
from typing import Annotated, Final

from stream_app.cli.command import Options, option, whole_variable
from stream_app.records.names import institution_names, venue_name
from stream_app.records.refusal import excerpt
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.views.selection import Filters, NameFilter

_YEARS: Final = re.compile(r"(?=.*[0-9])(?P<first>[0-9]{4})?(?P<dash> *[-–] *(?P<last>[0-9]{4})?)?")
_LARGEST_YEAR: Final = 2**31


def _filters(
    reason: Annotated[
        list[str] | None, option("reason", "Only works with this reason. Repeat for several.", metavar="NAME")
    ] = None,
    venue: Annotated[
        list[str] | None,
        option(
            "venue",
            "Only this venue, as `stats` names it. Repeatable.",
            metavar="NAME",
            callback=whole_variable,
        ),
    ] = None,
    institution: Annotated[
        list[str] | None,
        option("institution", "Only this institution, likewise.", metavar="NAME", callback=whole_variable),
    ] = None,
    year: Annotated[
        list[str] | None, option("year", "Only 2020, 2015-2020, 2015- or -2020. Repeatable.", metavar="YEARS")
    ] = None,
) -> Filters:
    return Filters(
        reasons=frozenset(map(_reason, reason or ())),
        years=list(map(_years, year or ())),
        venues=NameFilter(map(venue_name, venue or ())),
        institutions=NameFilter(
            name for joined in institution or () for name in institution_names(joined) or [None]
        ),
    )


FilterOptions = Annotated[Filters, Options(_filters)]


def _reason(text: str) -> str:
    if (name := text.strip().lower().replace("-", "_")) in ROUTE_OF_REASON:
        return name
    closest = difflib.get_close_matches(name, ROUTE_OF_REASON, n=1)
    hint = f"Did you mean {closest[0]}?" if closest else f"The reasons are {', '.join(ROUTE_OF_REASON)}."
    raise ValueError(f"--reason {excerpt(text)} is not a reason. {hint}")


def _years(text: str) -> range:
    if not (found := _YEARS.fullmatch(text.strip())):
        raise ValueError(f"--year should be like 2020, 2015-2020, 2015- or -2020, not {excerpt(text)}")
    first = int(found["first"] or -_LARGEST_YEAR)
    last = int(found["last"] or _LARGEST_YEAR) if found["dash"] else first
    if first > last:
        raise ValueError(f"--year {text} ends before it starts. Did you mean {last}-{first}?")
    return range(first, last + 1)
