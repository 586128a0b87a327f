"""What `export` tells the person at the terminal."""

from dataclasses import dataclass
from typing import Final

from stream_app.cli.terminal import counted, say
from stream_app.files.exporting.earlier import EarlierExport
from stream_app.files.exporting.plain_text import plain_text
from stream_app.pipeline.routed_work import RoutedWork
from stream_app.views.selection import Selection

_MAX_LINES_NAMED: Final = 5


@dataclass
class Written:
    works: int = 0
    without_abstract: int = 0
    abstract_not_harvested: int = 0

    def add(self, work: RoutedWork) -> None:
        self.works += 1
        if not plain_text(work.fields.abstract):
            self.without_abstract += 1
            self.abstract_not_harvested += bool(work.fields.has_abstract)


def report_earlier(path: str, earlier: EarlierExport) -> None:
    say(
        f"{path} names {counted(len(earlier.ids), 'work')} to skip.", style="dim" if earlier.ids else "yellow"
    )
    if lines := earlier.lines_without_id:
        named = ", ".join(map(str, lines[:_MAX_LINES_NAMED])) + ", …" * (len(lines) > _MAX_LINES_NAMED)
        say(
            f"{path}: no id in {counted(len(lines), 'record')} (line {named}). A work there may come again.",
            style="yellow",
        )


def report_export(topic: str, selection: Selection, written: Written) -> None:
    say(f"Exported {counted(written.works, 'work')} from {topic}.")
    left = {
        "outside the filters": selection.filtered_out,
        "exported earlier": selection.excluded,
        "below --top": selection.picked - written.works,
    }
    if reasons := [f"{count:,} {reason}" for reason, count in left.items() if count]:
        say(f"Left out: {', '.join(reasons)}.")
    if written.works:
        line = f"Works with no abstract: {written.without_abstract:,} of {written.works:,}."
        if missed := written.abstract_not_harvested:
            line += f" For {missed:,}, `has_abstract` is true, but the record came without the text."
        say(line)
    for kind, names in (("venue", selection.filters.venues), ("institution", selection.filters.institutions)):
        for name, spelling in names.unmatched().items():
            hint = (
                f"Did you mean “{spelling}”?" if spelling else f"`metacan-stream stats {kind}s` lists them."
            )
            say(f"No work on this route has the {kind} “{name}”. {hint}", style="yellow")
    if selection.foreign:
        say(f"Skipped {counted(selection.foreign, 'message')} that no worker wrote.", style="yellow")
