"""Reading the files that a command was given, and reporting what is wrong in them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Final

import typer

from stream_app.cli.terminal import Progress, counted, say
from stream_app.files.reading.paths import find_files, total_size
from stream_app.files.reading.sources import Chunk, read_chunks
from stream_app.files.reading.spans import Shape, Span
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import Refusal

FILES_HELP: Final = "Records, pages or exports: JSON or CSV files, gzipped or not, folders, or - for stdin."
Files = Annotated[list[str], typer.Argument(help=FILES_HELP, metavar="FILE")]

_MAX_REPORTS: Final = 100


class FileReading:
    """Raises `Failure` at once if any of the files cannot be read."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._files = list(find_files(paths, on_skip=lambda why: say(f"Skipped: {why}", style="yellow")))
        self._size, self._bytes_read = total_size(self._files), 0
        self._shapes: set[Shape] = set()
        self._reports = 0
        self.records = 0
        self.refused = 0
        self.finished = False

    @property
    def was_cut_short(self) -> bool:
        """A pipe may have no end, so stopping in the middle of one is no failure."""
        return not self.finished and self._size is not None

    def chunks(self) -> Iterator[Chunk]:
        return read_chunks(self._files)

    def parse(self, chunk: Chunk) -> Iterator[tuple[Span, Record | Refusal]]:
        """A refused record is reported with its file and line."""
        self._bytes_read += chunk.bytes_read
        self.records += len(chunk.spans)
        for notice in chunk.notices:
            say(f"{chunk.source}: {notice.text}", style="yellow")
        for span in chunk.spans:
            try:
                if span.problem:
                    raise span.problem
                record = parse_record(span.value)
            except Refusal as refusal:
                self.refused += 1
                self.report(chunk, span, f"{refusal.code}: {refusal.message}")
                yield span, refusal
                continue
            if span.shape and span.shape not in self._shapes:
                self._shapes.add(span.shape)
                say(_what_it_lacks(chunk.source, span.shape, record))
            yield span, record

    def report(self, chunk: Chunk, span: Span, problem: str) -> None:
        self._reports += 1
        if self._reports <= _MAX_REPORTS:
            say(f"{chunk.source}:{span.place}: {problem}", style="yellow")
        elif self._reports == _MAX_REPORTS + 1:
            say("Further refusals are counted, but not listed.", style="yellow")

    def show(self, progress: Progress) -> None:
        progress.show(self._bytes_read, self._size, counted(self.records, "record"))


def _what_it_lacks(source: str, shape: Shape, first: Record) -> str:
    has_abstract = "abstract" in first.work.model_fields_set  # No shape has it, unless somebody added it.
    *most, last = shape.lacks if has_abstract else ("abstract", *shape.lacks)
    return (
        f"{source} is {shape.name}, which lacks {', '.join(most)} and {last}. "
        "No rule sees those fields, and a known work that is published from it loses them."
    )
