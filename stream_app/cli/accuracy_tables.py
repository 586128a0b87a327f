"""The report of `accuracy` as sentences and tables, for a person to read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

from rich.console import Group
from rich.text import Text

from stream_app.accuracy.figures import ACCEPTED, ALL_QUESTIONS, NEWLY_ACCEPTED, Figure
from stream_app.accuracy.labels import TEACHERS
from stream_app.accuracy.report import Report
from stream_app.cli import report
from stream_app.cli.report import Block
from stream_app.cli.terminal import printable, shortened
from stream_app.records.vocabulary import AXES

_MAX_DOMAINS: Final = 12
_NAME_LENGTH: Final = 40
_AGREEMENT: Final = {"kappa": "Kappa", "ac1": "AC1"}

_Cell = Callable[[Figure], str]


def blocks_of(found: Report, *, confusion: bool) -> Iterator[Block]:
    """Build the whole report. It leads with the answer, and ends with the method."""
    yield report.heading("\n".join(found.headline))
    yield from (Text(printable(caution), "yellow") for caution in found.cautions)
    if all(row.estimate is None for row in found.rows):
        yield Text(" ".join(sorted({row.note or "" for row in found.rows})), "dim")
        return
    yield Text(printable(found.scope))

    names = [*dict.fromkeys(row.name for row in found.rows)]
    place = {name: at for at, name in enumerate([None, *found.sample.questions, ALL_QUESTIONS])}
    rows = sorted(
        (row for row in found.rows if row.name in names[:_MAX_DOMAINS]), key=lambda r: place[r.question]
    )
    tables = _FigureTables()
    accepted = [row for row in rows if row.subject in (ACCEPTED, NEWLY_ACCEPTED)]
    yield tables.pivot("The accepted works, in %", accepted, _policy_heading(accepted), _what_of_accepted)
    yield tables.pivot(
        "The teachers against the people, in %",
        [row for row in rows if row.subject in TEACHERS and row.measure != "confusion"],
        lambda row: row.subject.title(),
        lambda row: f"{row.question} {row.measure}",
    )
    yield tables.pivot(
        "The people's answers, in %",
        [row for row in rows if row.measure == "prevalence"],
        lambda _: "Prevalence",
        lambda row: f"{row.question} {row.label or 'yes'}",
    )
    yield tables.pivot(
        "The reviewers' agreement before rulings",
        [row for row in rows if row.measure in _AGREEMENT],
        lambda row: _AGREEMENT[row.measure],
        lambda row: row.question or "",
    )
    yield tables.footnotes()
    if len(names) > _MAX_DOMAINS:
        yield Text(
            f"These are the {_MAX_DOMAINS} commonest values of {len(names)}. --format csv has the rest."
        )
    if confusion:
        yield from _confusion([row for row in rows if row.measure == "confusion"])
    yield Group(report.heading("Method"), Text(printable(found.method)))


class _FigureTables:
    """Tables of figures, which share their footnotes: the reasons for which some have no figure."""

    def __init__(self) -> None:
        self._notes: dict[str | None, int] = {}

    def pivot(self, title: str, rows: Sequence[Figure], column: _Cell, what: _Cell) -> Block:
        """Build a table with a line for each `what` in each domain, and a figure in each `column`."""
        columns = sorted(dict.fromkeys(map(column, rows)), key=lambda heading: heading != "Codex")
        lines = defaultdict[str, defaultdict[str | None, dict[str, Figure]]](lambda: defaultdict(dict))
        for row in rows:
            lines[what(row)][row.name][column(row)] = row
        by = [printable(rows[0].by)] if rows and rows[0].by else []
        grid = report.empty_table(
            ["Figure", *by], [each for heading in columns for each in (heading, "Works")]
        )
        for text, domains in lines.items():
            for at, (name, figures) in enumerate(domains.items()):
                domain = (
                    Text("(none)", "dim") if name is None else Text(printable(shortened(name, _NAME_LENGTH)))
                )
                cells = (cell for heading in columns for cell in self._cells(figures.get(heading)))
                grid.add_row(Text("" if at else text), *([domain] if by else []), *cells)
        return Group(report.heading(title), grid) if rows else None

    def footnotes(self) -> Block:
        """Build the list of the reasons that the tables refer to."""
        lines = [f"[{number}] No figure. {note}" for note, number in self._notes.items()]
        return Text("\n".join(lines), "dim") if lines else None

    def _cells(self, row: Figure | None) -> tuple[Text, Text]:
        if row is None:
            return Text(""), Text("")
        works = Text(f"{row.works:,}", "dim")
        if row.estimate is None or row.low is None or row.high is None:
            return Text(f"– [{self._notes.setdefault(row.note, len(self._notes) + 1)}]", "dim"), works
        if row.measure in _AGREEMENT:
            return Text(f"{row.estimate:.2f} ({row.low:.2f} to {row.high:.2f})"), works
        numbers = [row.estimate, row.low, row.high]
        if row.measure == "accuracy" and row.subject not in TEACHERS:
            numbers = [1 - row.estimate, 1 - row.high, 1 - row.low]
        share, low, high = (f"{100 * number:.1f}" for number in numbers)
        span = f"({low}–{high})" if row.low < row.high else "(exact)"
        return Text(f"{share} {span:>12}"), works


def _policy_heading(rows: Sequence[Figure]) -> _Cell:
    drawn = next((row.policy for row in rows), None)
    if all(row.measure == "accuracy" for row in rows):
        return lambda _: "Estimate"
    return lambda row: (
        "Newly\naccepted"
        if row.subject == NEWLY_ACCEPTED
        else f"{'At the draw' if row.policy == drawn else 'Your policy'}\n{row.policy}"
    )


def _what_of_accepted(row: Figure) -> str:
    wholes = {None: "share of all works", ALL_QUESTIONS: "any label wrong"}
    return wholes.get(row.question, f"{row.question} wrong")


def _confusion(rows: Iterable[Figure]) -> Iterator[Block]:
    tables = defaultdict[tuple[str, str], dict[tuple[str, str], Figure]](dict)
    for row in rows:
        if row.estimate is not None:
            tables[str(row.question), row.subject][str(row.label), str(row.answer)] = row
    for (axis, teacher), cells in tables.items():
        works = next(iter(cells.values())).works
        title = f"{teacher.title()}'s {axis} against the people's, in % of all works, from {works:,} answered"
        labels = dict.fromkeys([*AXES[axis], *sorted({label for pair in cells for label in pair})])
        shares = {pair: f"{100 * (cell.estimate or 0):.1f}" for pair, cell in cells.items()}
        matrix = report.confusion_matrix(f"{teacher.title()} ↓ People →", labels, shares)
        yield Group(report.heading(title), matrix)
