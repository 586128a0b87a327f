"""The backup file: a zip archive with a manifest in JSON, and the messages as one zstd stream.

In that stream each message is an `Item` in MessagePack, after its length in four bytes.
"""

import contextlib
import hashlib
import io
import os
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Final, cast

import msgspec
import zstandard

from stream_app.engine.folders import sync_folder
from stream_app.errors import Failure
from stream_app.messages import Message
from stream_app.policy.log import decode_policy
from stream_app.policy.model import Policy
from stream_app.topology import WORKS

FORMAT: Final = 1

# The parts of a backup that are not copies of a topic. Any other part is named by its topic's role.
CURRENT: Final = "current"  # A work that is on a route, as its harvester sent it.
WITHDRAWALS: Final = "withdrawals"
WAITING: Final = "waiting"  # Input that no worker had routed yet.
INVALID: Final = "invalid"  # The same, but a worker will refuse it.
INPUT_PARTS: Final = (CURRENT, WITHDRAWALS, WAITING, INVALID)

_MANIFEST: Final = "manifest.json"
_MESSAGES: Final = "messages.zst"
_LENGTH_BYTES: Final = 4
_MAX_ITEM_BYTES: Final = 64 * 2**20
_MAX_MANIFEST_BYTES: Final = 16 * 2**20
_ZIP_ERRORS: Final = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)

Sizes = dict[str, int]  # In bytes, by a topic's role.


class Item(msgspec.Struct, array_like=True, gc=False):
    """One message of a backup. Fields are stored by position, so a new one goes last and has a default."""

    part: str
    address: bytes | None
    """Its partitioning key, which is usually a work's id."""
    timestamp: int
    message: Message
    mistimed: bool = False
    """Whether it is a verdict that was refused for being ahead of the clock."""

    @property
    def role(self) -> str:
        """The role of the topic that it came from."""
        return WORKS if self.part in INPUT_PARTS else self.part


class _AnyManifest(msgspec.Struct, frozen=True):
    """The one member that a manifest of any format has."""

    format: int


class Manifest(_AnyManifest, frozen=True):
    """What a backup holds."""

    created: datetime
    prefix: str
    policy: str | None
    """As JSON."""
    counts: dict[str, int]
    """The messages of each part."""
    limits: Sizes
    """The max.message.bytes of each topic."""
    largest: Sizes
    """The size of the largest message that each topic has to take."""
    sha256: str
    """Of the compressed messages."""
    topic_ids: dict[str, str] = {}
    """Kafka's id of each topic, by role. They tell this deployment from another with the same prefix."""


class Unreadable(Failure):
    """A file is no backup, or not a whole one."""


_encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(Item).decode


class Writer:
    """A writer of a backup file: first the messages, and then the manifest."""

    def __init__(self, archive: zipfile.ZipFile, member: IO[bytes], created: datetime) -> None:
        self._archive = archive
        self._member = member
        self._created = created
        self._compressor = zstandard.ZstdCompressor(write_checksum=True).compressobj()
        self._hash = hashlib.sha256()
        self.counts = Counter[str]()

    def add(self, item: Item) -> None:
        """Add a message."""
        encoded = _encode(item)
        self._write(self._compressor.compress(len(encoded).to_bytes(_LENGTH_BYTES) + encoded))
        self.counts[item.part] += 1

    def finish(
        self, prefix: str, policy: str | None, limits: Sizes, largest: Sizes, topic_ids: dict[str, str]
    ) -> Manifest:
        """End the messages, and write the manifest."""
        self._write(self._compressor.flush())
        self._member.close()
        manifest = Manifest(
            format=FORMAT,
            created=self._created,
            prefix=prefix,
            policy=policy,
            counts={**self.counts},
            limits=limits,
            largest=largest,
            sha256=self._hash.hexdigest(),
            topic_ids=topic_ids,
        )
        text = msgspec.json.format(msgspec.json.encode(manifest))
        self._archive.writestr(_entry(_MANIFEST, self._created), text + b"\n")
        return manifest

    def _write(self, compressed: bytes) -> None:
        if compressed:  # The compressor holds most items back.
            self._member.write(compressed)
            self._hash.update(compressed)


@contextlib.contextmanager
def writing(
    path: Path, created: datetime, check: Callable[["Backup"], None] = lambda _: None
) -> Iterator[Writer]:
    """Open a file that only its owner can read.

    It takes the place of `path` once the block has succeeded, it has been read back, and `check` has passed.
    """
    if path.exists() and not path.is_file():
        raise Failure(f"{path} is not a file. Name the file to write, such as metacan.backup.")
    final = Path(os.path.realpath(path))  # A link stays a link.
    try:
        descriptor, partial = tempfile.mkstemp(".partial", f".{final.name[:50]}.", final.parent)
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            with (
                zipfile.ZipFile(file, "w") as archive,
                archive.open(_entry(_MESSAGES, created), "w", force_zip64=True) as member,
            ):
                yield Writer(archive, member, created)
            file.flush()
            os.fsync(descriptor)
        with reading(Path(partial)) as written:
            check(written)
        Path(partial).replace(final)
    finally:
        Path(partial).unlink(missing_ok=True)
    sync_folder(final.parent)


def _entry(name: str, created: datetime) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, created.astimezone().timetuple()[:6])
    entry.external_attr = 0o600 << 16  # It stays private if it is unpacked.
    return entry


class Backup:
    """An open backup file whose checksum is verified. Raises `Failure` if it is damaged or no backup."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        try:
            self._archive = zipfile.ZipFile(file)
            with self._open(_MANIFEST) as member:
                text = member.read(_MAX_MANIFEST_BYTES)
            found = msgspec.json.decode(text, type=_AnyManifest).format
            if found != FORMAT:
                raise Failure(
                    f"{name} is a backup of format {found}, and this release reads format {FORMAT}. "
                    "Upgrade metacan-stream."
                )
            self.manifest = msgspec.json.decode(text, type=Manifest)
            with self._open(_MESSAGES) as member:
                checksum = hashlib.file_digest(cast(io.BufferedReader, member), "sha256").hexdigest()
            if checksum != self.manifest.sha256:
                raise ValueError
        except _ZIP_ERRORS:
            raise Unreadable(f"{name} is cut off, damaged, or not a backup.") from None

    def policy(self) -> Policy:
        """The policy that was in force. Raises `Failure` if this release cannot read it."""
        return decode_policy(self.manifest.policy or "{}", self.name)

    def items(self) -> Iterator[Item]:
        """Yield the messages in their order. This can be done any number of times."""
        try:
            with self._open(_MESSAGES) as member:
                unpacked = cast(io.RawIOBase, zstandard.ZstdDecompressor().stream_reader(member))
                stream = io.BufferedReader(unpacked, 2**17)
                while length := int.from_bytes(stream.read(_LENGTH_BYTES)):
                    yield _decode(stream.read(min(length, _MAX_ITEM_BYTES)))
        except (*_ZIP_ERRORS, zstandard.ZstdError):
            raise Failure(f"{self.name} has changed or become unreadable since it was checked.") from None

    def _open(self, name: str) -> IO[bytes]:
        if self._archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise ValueError
        return self._archive.open(name)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Backup]:
    """Open a backup, and verify all of it. It stays readable even if a newer file replaces it meanwhile."""
    if path.exists() and not path.is_file():
        raise Failure(f"{path} is not a file. A backup is checked before it is used, so it cannot be a pipe.")
    with path.open("rb") as file:
        yield Backup(file, str(path))
