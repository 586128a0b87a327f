"""Reading the files that a command was given, and reporting what is wrong in them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Final

import typer

from stream_app.cli.terminal import Progress, counted, say
from stream_app.files.json_values import Span
from stream_app.files.sources import Chunk, parse_span, read_chunks, total_size
from stream_app.records.parsing import Record
from stream_app.records.refusal import Refusal

FILES_HELP: Final = "JSON or JSON Lines files of records. - is standard input."
Files = Annotated[list[str], typer.Argument(help=FILES_HELP, metavar="FILE")]

_MAX_REPORTS: Final = 100


class FileReading:
    """Raises `Failure` at once if any of the files cannot be read."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._size, self._bytes_read = total_size(paths), 0
        self.records = 0
        self.refused = 0
        self.finished = False

    @property
    def was_cut_short(self) -> bool:
        """A pipe may have no end, so stopping in the middle of one is no failure."""
        return not self.finished and self._size is not None

    def chunks(self) -> Iterator[Chunk]:
        return read_chunks(self._paths)

    def parse(self, chunk: Chunk) -> Iterator[tuple[Span, Record | None]]:
        """A refused record is reported with its file and line, and comes with None."""
        self._bytes_read += chunk.bytes_read
        self.records += len(chunk.spans)
        for span in chunk.spans:
            try:
                yield span, parse_span(span)
            except Refusal as refusal:
                self.refused += 1
                if self.refused <= _MAX_REPORTS:
                    say(f"{chunk.source}:{span.lines}: {refusal.code}: {refusal.message}", style="yellow")
                elif self.refused == _MAX_REPORTS + 1:
                    say("Further refusals are counted, but not listed.", style="yellow")
                yield span, None

    def show(self, progress: Progress) -> None:
        progress.show(self._bytes_read, self._size, counted(self.records, "record"))
