"""Finds the files of records among a command's paths, also in folders, archives and workbooks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple, NoReturn

from stream_app.errors import Failure
from stream_app.files.archives import HIDDEN, MENTIONED_ID, BadArchive, Source, Unpacker, is_archive
from stream_app.files.text import STANDARD_INPUT, Damaged, TextStream, open_file
from stream_app.harvests.formats import OtherFormat, recognise

_START_BYTES: Final = 2**16
# Prose, pictures and programs. They may mention a work, but nobody keeps records in them.
_NOT_DATA: Final = re.compile(
    r"(?i)(\breadme(\.txt)?|\.(md|pdf|docx?|pptx?|odt|png|jpe?g|gif|svg|log|py|r|sh))$"
)
_DATA: Final = re.compile(r"(?i)\.(jsonl?|ndjson|csv|tsv)(\.gz)?$")  # Even an empty one is a failed download.


class Skipped(NamedTuple):
    """A part of a folder, an archive or a workbook that is not read."""

    why: str
    may_hold_records: bool


OnSkip = Callable[[Skipped], None]


def sources_at(path: str, encoding: str | None, unpacker: Unpacker, on_skip: OnSkip) -> list[Source]:
    """Check a file, or list the files of records that it holds. Raises `Failure` for what cannot be read."""
    if is_pipe(path):
        return [Source(path, "standard input" if path == STANDARD_INPUT else path)]
    if Path(path).is_dir():
        parts = _parts_of_folder(path, unpacker, on_skip)
    elif is_archive(path):
        parts = _unpacked(path, unpacker)
    else:
        _shows_records(Source(path, path), encoding)  # Raises if the file is in another format.
        return [Source(path, path)]
    if sources := list(_with_records(parts, encoding, on_skip)):
        return sources
    raise Failure(f"{path} has no files of records, and no sheet with a column named id.")


def text_of(source: Source, file: BinaryIO, block_bytes: int, encoding: str | None) -> TextStream:
    """A source's text. A sheet is always UTF-8, whatever encoding the user named for other files."""
    return TextStream(file, block_bytes, None if source.workbook else encoding)


def _parts_of_folder(folder: str, unpacker: Unpacker, on_skip: OnSkip) -> Iterable[Source]:
    for path in sorted(_visible_files_in(folder, on_skip), key=_natural_order):
        try:
            yield from (
                [Source(path, path)] if is_pipe(path) or not is_archive(path) else _unpacked(path, unpacker)
            )
        except BadArchive as problem:
            on_skip(Skipped(str(problem), may_hold_records=not _NOT_DATA.search(path)))


def _unpacked(path: str, unpacker: Unpacker) -> list[Source]:
    """An archive's files in the order of a folder's, and a workbook's sheets in its own."""
    return sorted(unpacker.unpack(path), key=lambda part: _natural_order(part.workbook or part.name))


def _with_records(sources: Iterable[Source], encoding: str | None, on_skip: OnSkip) -> Iterator[Source]:
    for source in sources:
        may_be_data = not _NOT_DATA.search(source.name)
        try:
            if is_pipe(source.path):
                on_skip(Skipped(f"{source.name} is a pipe. Name it by itself.", may_hold_records=True))
            elif _shows_records(source, encoding):
                yield source
            elif _DATA.search(source.name) or (may_be_data and _may_hold_records(source, encoding)):
                why = f"{source.name} is neither JSON nor CSV with a column named id."
                on_skip(Skipped(why, may_hold_records=True))
            else:
                on_skip(Skipped(f"{source.name} holds no records.", may_hold_records=False))
        except OtherFormat as problem:
            on_skip(Skipped(str(problem), may_hold_records=may_be_data))


def _may_hold_records(source: Source, encoding: str | None) -> bool:
    """Whether a file of an unknown format is anything but a short text that names no work."""
    with open_file(source.path) as file:
        text = b""
        try:
            for block in text_of(source, file, _START_BYTES, encoding):
                text += block
                if len(text) >= _START_BYTES:
                    return True
        except Damaged:
            return True
    return b"\0" in text or MENTIONED_ID.search(text.decode("latin-1")) is not None


def _shows_records(source: Source, encoding: str | None) -> bool:
    with open_file(source.path) as file:
        position = file.tell()
        try:
            _, splitter = recognise(iter(text_of(source, file, 2**12, encoding)), source.name)
            return splitter is not None
        except Damaged:
            return True  # The damage is reported when the file is read.
        finally:
            file.seek(position)  # On some systems, each opening of /dev/stdin shares one position.


def _visible_files_in(folder: str, on_skip: OnSkip) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        for path in (Path(parent, name) for name in folders):
            if not _is_walked(path.resolve(), Path(folder).resolve()):
                on_skip(
                    Skipped(f"{path} is a link to another folder. Name it by itself.", may_hold_records=True)
                )
        yield from (str(Path(parent, name)) for name in names if not name.startswith(HIDDEN))


def _is_walked(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and not any(
        part.startswith(HIDDEN) for part in path.relative_to(folder).parts
    )


def _natural_order(path: str) -> str:
    """Sort page-2 before page-10. The order matters, since the later of two versions of a work wins."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), path) + "\0" + path


def is_pipe(path: str) -> bool:
    """Whether the path can be read only once."""
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()
