"""The report of `accuracy` as sentences and tables for a person, and the parts that `estimate` shares."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Final

from rich.console import Group
from rich.text import Text

from stream_app.accuracy.estimates import Estimates
from stream_app.accuracy.figures import (
    ACCEPTED,
    ALL_QUESTIONS,
    ERROR,
    NEWLY_ACCEPTED,
    REVIEWERS,
    TEACHERS,
    Domain,
    Figure,
    answer_words,
    commonest,
    with_errors,
)
from stream_app.accuracy.plan import YEAR, Split
from stream_app.accuracy.report import Report
from stream_app.cli import report
from stream_app.cli.report import Block
from stream_app.cli.terminal import printable, shortened
from stream_app.records.vocabulary import AXES, UNSURE
from stream_app.triage.wording import question_title, title, words

_MAX_DOMAINS: Final = 12
_NAME_LENGTH: Final = 80
_AGREEMENT: Final = ("kappa", "ac1")

_Cell = Callable[[Figure], str]


def opening(found: Report | Estimates) -> Iterator[Block]:
    """Build what a report leads with: its answer, and its cautions."""
    yield report.heading("\n".join(map(printable, found.headline)))
    if closed := found.sample.closed:
        yield Text(f"The sample was closed on {closed:%Y-%m-%d}, so its answers are final.", "green")
    elif not found.provisional:
        yield Text("The sample is finished.", "green")
    yield from (Text(printable(caution), "yellow") for caution in found.cautions)


def blocks_of(found: Report, *, confusion: bool) -> Iterator[Block]:
    """Build the whole report. It leads with the answer, and ends with the method."""
    yield from opening(found)
    if all(row.estimate is None for row in found.rows):
        yield Text(" ".join(sorted({row.note or "" for row in found.rows})), "dim")
        return
    yield Text(printable(found.scope))

    titles, rest = domains_in_tables(found.domains, found.by)
    place = {name: at for at, name in enumerate([None, *found.sample.questions, ALL_QUESTIONS])}
    rows = sorted(
        (row for row in with_errors(found.rows) if not row.by or row.name in titles),
        key=lambda r: place[r.question],
    )
    tables = _FigureTables(titles)
    accepted = [row for row in rows if row.subject in (ACCEPTED, NEWLY_ACCEPTED)]
    yield tables.pivot("The accepted works, in %", accepted, _policy_heading(accepted), _what_of_accepted)
    yield tables.pivot(
        "The teachers against the people, in %",
        [row for row in rows if row.subject in TEACHERS and row.measure != "confusion"],
        lambda row: title(row.subject),
        lambda row: f"{_question(row)}: {row.measure}",
    )
    yield tables.pivot(
        "The people's answers, in %",
        [row for row in rows if row.subject == REVIEWERS and row.measure not in _AGREEMENT],
        lambda _: "Prevalence",
        lambda row: f"{_question(row)}: {UNSURE if row.measure == UNSURE else answer_words(row)}",
    )
    yield tables.pivot(
        "The reviewers' agreement before rulings",
        [row for row in rows if row.measure in _AGREEMENT],
        lambda row: title(row.measure),
        _question,
    )
    yield tables.footnotes()
    yield rest
    if confusion:
        yield from _confusion([row for row in rows if row.measure == "confusion"])
    yield method(found)


def method(found: Report | Estimates) -> Block:
    """Build the paragraph of method."""
    return Group(report.heading("Method"), Text(printable(found.method)))


def domains_in_tables(
    domains: Sequence[Domain], by: str | None, also: Domain | None = None
) -> tuple[dict[str | None, str], Block]:
    """Choose the domains that tables show. Returns their titles by name, and a line about any others."""
    kept = domains if by == str(YEAR) else [*commonest(domains, _MAX_DOMAINS), also]
    titles = {each.name: each.title for each in domains if each in kept}
    rest = f"These are the {_MAX_DOMAINS} commonest values. --format csv has {len(domains)}."
    return titles, Text(rest) if len(titles) < len(domains) else None


def domain_cell(title: str) -> str:
    """Fit a domain's title into a cell."""
    return printable(shortened(title, _NAME_LENGTH))


class _FigureTables:
    """Tables of figures, which share their footnotes: the reasons for which some have no figure."""

    def __init__(self, domain_titles: Mapping[str | None, str]) -> None:
        self._titles = domain_titles
        self._notes: dict[str | None, int] = {}

    def pivot(self, name: str, rows: Sequence[Figure], column: _Cell, what: _Cell) -> Block:
        """Build a table with a line for each `what` in each domain, and a figure in each `column`."""
        columns = sorted(dict.fromkeys(map(column, rows)), key=lambda heading: heading != "Codex")
        lines = defaultdict[str, defaultdict[str | None, dict[str, Figure]]](lambda: defaultdict(dict))
        for row in rows:
            lines[what(row)][row.name][column(row)] = row
        by = [title(Split.stored_as(rows[0].by).field)] if rows and rows[0].by else []
        grid = report.empty_table(
            ["Figure", *by], [each for heading in columns for each in (heading, "Works")]
        )
        for text, domains in lines.items():
            for at, (value, figures) in enumerate(domains.items()):
                domain = [Text(domain_cell(self._titles[value]))] if by else []
                cells = (cell for heading in columns for cell in self._cells(figures.get(heading)))
                grid.add_row(Text("" if at else text), *domain, *cells)
        return Group(report.heading(name), grid) if rows else None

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
        return percentages(row), works


def percentages(row: Figure) -> Text:
    """Write a share and its interval for a table whose heading says "in %"."""
    share, low, high = (
        "–" if each is None else f"{100 * each:.1f}" for each in (row.estimate, row.low, row.high)
    )
    span = "(exact)" if row.low == row.high else f"({low}–{high})"
    return Text(f"{share} {span:>12}")


def _policy_heading(rows: Sequence[Figure]) -> _Cell:
    drawn = next((row.policy for row in rows), None)
    if all(row.measure in (ERROR, UNSURE) for row in rows):
        return lambda _: "Estimate"
    return lambda row: (
        "Newly\naccepted"
        if row.subject == NEWLY_ACCEPTED
        else f"{'At the draw' if row.policy == drawn else 'Your policy'}\n{row.policy}"
    )


def _what_of_accepted(row: Figure) -> str:
    wholes = {None: "Share of all works", ALL_QUESTIONS: "Any label wrong"}
    return wholes.get(row.question, f"{_question(row)}: {'not judged' if row.measure == UNSURE else 'wrong'}")


def _question(row: Figure) -> str:
    return question_title(row.question or "")


def _confusion(rows: Iterable[Figure]) -> Iterator[Block]:
    tables = defaultdict[tuple[str, str], dict[tuple[str, str], Figure]](dict)
    for row in rows:
        if row.estimate is not None:
            tables[str(row.question), row.subject][str(row.label), str(row.answer)] = row
    for (axis, teacher), cells in tables.items():
        works = next(iter(cells.values())).works
        whose = f"{title(teacher)}'s {words(axis)}"
        name = f"{whose} against the people's, in % of all works, from {works:,} answered"
        # An unknown label stays as it is spelled, so that it cannot be taken for a known one.
        labels = {label: title(label) for label in AXES[axis]}
        labels |= {label: f"“{label}”" for label, _ in sorted(cells) if label not in labels}
        shares = {
            (labels[label], labels[answer]): f"{100 * (cell.estimate or 0):.1f}"
            for (label, answer), cell in cells.items()
        }
        matrix = report.confusion_matrix(f"{title(teacher)} ↓ People →", labels.values(), shares)
        yield Group(report.heading(name), matrix)
