"""Taking each file once: recognising by their content the files that the deployment has had."""

import contextlib
import gzip
import hashlib
import zlib
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Final, NamedTuple, cast

from stream_app.files.sources import InputFile
from stream_app.harvests.files import FinishedFile
from stream_app.harvests.log import HarvestLog, TakenFile

_GZIP_START: Final = b"\x1f\x8b"


class PassedOver(NamedTuple):
    """A file that is not sent, with the entry of the one that had its content."""

    file: InputFile
    earlier: TakenFile


class Taking:
    """One harvest's decisions on which of its files to send. With `again`, it passes over none."""

    def __init__(
        self, log: HarvestLog, harvest: str, time: int, encoding: str | None, *, again: bool = False
    ) -> None:
        self._taken = {} if again else dict(log.taken)
        self.log = log
        self._seen = max(log.in_order, default=-1)
        self._again = again
        self._harvest = harvest
        self._time = time
        self._encoding = encoding
        self._digests: dict[str, list[str]] = {}  # By path: that of the bytes, then any of their content.
        self._states: dict[str, object] = {}
        self.passed_over: list[PassedOver] = []
        self.aliases: list[TakenFile] = []
        """Entries for gzipped copies of taken files, which spare the next harvest from unpacking them."""
        self.on_hashed: Callable[[int], None] = lambda _: None

    def is_taken(self, file: InputFile) -> bool:
        """Hash a file, and say whether its content was taken. Raises `Failure` if it cannot be read."""
        self._states[file.path] = _state_of(file)
        digests = self._digests[file.path] = []
        for digest in _digests_of(file):
            earlier = self._taken.get(digest)
            if earlier and not (earlier.damage and self._encoding not in (None, earlier.encoding)):
                self.passed_over.append(PassedOver(file, earlier))
                if earlier.time != self._time and not earlier.damage:
                    self.aliases += (self._entry(each, file, is_alias=True) for each in digests)
                return True
            digests.append(digest)
        self.on_hashed(len(self._digests))
        return False

    def will_send(self, file: InputFile) -> None:
        """Note that a file holds records, so that a copy of it further on is passed over."""
        for digest in () if self._again else self._digests.get(file.path, ()):
            self._taken[digest] = self._entry(digest, file)

    def entries_for(self, finished: FinishedFile) -> list[TakenFile]:
        """The log's entries for a file that was read. A pipe has none, nor has a file that changed."""
        outer = finished.file
        if outer.path not in self._digests or _state_of(outer) != self._states[outer.path]:
            return []
        entries = []
        for file in dict.fromkeys(part.path for part in (outer, *finished.parts)):
            is_outer = file == outer.path
            damage = next(iter(finished.damage.values()), None) if is_outer else finished.damage.get(file)
            for index, digest in enumerate(self._digests[file]):
                is_alias = bool(index) or not is_outer or not finished.parts
                entries.append(self._entry(digest, outer, finished.records, damage, is_alias=is_alias))
        return entries

    def overtaken_files(self) -> list[TakenFile]:
        """After a refresh of the log, list the files whose newer versions this harvest may have replaced.

        Another command took them meanwhile, after a file that this one went on sending.
        """
        since = [each for offset, each in self.log.in_order.items() if offset > self._seen]
        ours = {each.sha256 for each in since if each.time == self._time}
        sharing = set[int]()  # Those commands, by their start times.
        found = []
        for each in since:
            if each.sha256 in ours:
                sharing.add(each.time)
            elif each.time in sharing:
                found.append(each)
        return found

    def _entry(
        self,
        digest: str,
        file: InputFile,
        records: int = 0,
        damage: str | None = None,
        *,
        is_alias: bool = False,
    ) -> TakenFile:
        name = file.name.encode(errors="backslashreplace").decode()  # A path need not be valid UTF-8.
        encoding = self._encoding if damage else None
        return TakenFile(digest, name, self._harvest, self._time, records, is_alias, damage, encoding)


def _digests_of(file: InputFile) -> Iterator[str]:
    """Yield the SHA-256 of a file's bytes and then, if it is gzipped, that of its content."""
    with file.open() as opened:
        start = opened.tell()
        is_gzipped = opened.peek(len(_GZIP_START)).startswith(_GZIP_START)
        yield hashlib.file_digest(opened, "sha256").hexdigest()
        if is_gzipped:
            opened.seek(start)
            with contextlib.suppress(EOFError, gzip.BadGzipFile, zlib.error):  # Reading it reports that.
                content = cast(BufferedReader, gzip.GzipFile(fileobj=opened))
                yield hashlib.file_digest(content, "sha256").hexdigest()


def _state_of(file: InputFile) -> object:
    """What tells whether a file was written to or replaced between its hashing and the end of its reading."""
    with contextlib.suppress(OSError):
        status = Path(file.path).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None
