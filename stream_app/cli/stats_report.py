"""What only `stats` shows: agreement, model versions, the pace of work, and as many columns as fit."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Final

from rich.text import Text

from stream_app.cli import report
from stream_app.cli.report import Block, figure
from stream_app.cli.terminal import counted, printable
from stream_app.stats.agreement import Agreement
from stream_app.stats.pace import Pace
from stream_app.stats.ranking import ENOUGH_WORKS
from stream_app.stats.rows import FIGURES, Ratio
from stream_app.stats.totals import Totals

# Each group of columns, and the terminal width from which it is shown.
_MORE_COLUMNS: Final = (
    (90, ("review_rate_low", "review_rate_high")),
    (115, ("domain_agreement", "study_design_agreement", "genre_agreement")),
    (140, ("mean_disagreement", "mean_uncertainty", "mean_spread")),
    (160, ("retracted", "citations")),
)


def columns_to_show(sort: str) -> list[str]:
    shown = {*report.MAIN_COLUMNS, sort}
    for least_width, group in _MORE_COLUMNS:
        if report.width() >= least_width:
            shown.update(group)
    return [column for column in FIGURES if column in shown]


def ranking(sort: str) -> Block:
    if not isinstance(FIGURES.get(sort), Ratio):
        return None
    return Text(f"Ranked by the 95% interval. Rows with fewer than {ENOUGH_WORKS} works come last.", "dim")


def agreement(axes: Mapping[str, Agreement]) -> Block:
    grid = report.table(["Teachers on"], ["Works", "Agree", "Kappa", "AC1"])
    for axis, found in axes.items():
        if found.works:
            figures = figure(found.agreement, ".1%"), figure(found.kappa, ".3f"), figure(found.ac1, ".3f")
            grid.add_row(axis, f"{found.works:,}", *figures)
    return grid if grid.rows else None


def confusion(axes: Mapping[str, Agreement]) -> Iterable[Block]:
    """Labels are numbered, since they are too long to head a column. Those that no work has are left out."""
    for axis, found in axes.items():
        cells = found.confusion
        used = [at for at, row in enumerate(cells) if any(row) or any(other[at] for other in cells)]
        numbers = {at: str(number) for number, at in enumerate(used, 1)}
        grid = report.table([f"{axis}: Codex ↓ Gemma →"], list(numbers.values()))
        for codex in used:
            grid.add_row(
                Text(f"{numbers[codex]:>2} {printable(found.labels[codex])}"),
                *(_cell(cells[codex][gemma], agreed=codex == gemma) for gemma in used),
            )
        yield report.at_full_width(grid) if used else None


def _cell(works: int, *, agreed: bool) -> Text:
    return Text(f"{works:,}", "bold" if agreed else "") if works else Text("·", "dim")


def details(figures: Totals) -> Iterable[Block]:
    yield report.counts("Model version", "Works", figures.model_versions)
    if stale := figures.outcomes["stale"]:
        yield Text(f"{counted(stale, 'stale version')} arrived after a newer one, and changed nothing.")


def lag(messages: int, pace: Pace) -> Block:
    if not messages:
        return None
    sentences = [f"Not counted yet: about {counted(messages, 'message')} of input."]
    if pace.rate is not None:
        sentences.append(f"Handling {pace.rate:,.0f} a second." if pace.rate else "None is being handled.")
    if pace.catch_up_seconds:
        sentences.append(f"Caught up in about {timedelta(seconds=max(round(pace.catch_up_seconds), 1))}.")
    elif pace.rate:
        sentences.append("The lag is not shrinking.")
    return Text(" ".join(sentences), "yellow")
