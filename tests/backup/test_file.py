"""The backup file, without Kafka."""

import io
import json
import stat
import zipfile

import pytest

from stream_app.backup.file import CURRENT, Backup, Item, reading, writing
from stream_app.backup.restoring import Restore
from stream_app.cli.options import load_policy
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.messages import Message
from tests.support import commands

ITEMS = [
    Item(CURRENT, b"W1", 5, Message(b"W1", b'{"id":"W1"}', [("a", b"\xff"), ("a", None)])),
    Item("verdicts", None, -1, Message(None, None, []), mistimed=True),
    Item("samples", b"", 2**62, Message(b"", b"", [])),
]


def write(path, items=ITEMS):
    with writing(path, Clock().now()) as writer:
        for item in items:
            writer.add(item)
        writer.finish("metacan", None, {}, {}, {})
    return path


def with_manifest(path, **changes):
    changed = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(changed, "w") as new:
        new.writestr("messages.zst", old.read("messages.zst"))
        new.writestr("manifest.json", json.dumps(json.loads(old.read("manifest.json")) | changes))
    return changed


def test_a_backup_is_private_and_replaces_an_earlier_one_only_once_it_is_whole(tmp_path):
    (real := tmp_path / "real").write_text("earlier")
    real.chmod(0o644)
    (link := tmp_path / "link").symlink_to(real)
    with pytest.raises(TypeError):
        write(link, [*ITEMS, object()])
    assert (real.read_text(), {*tmp_path.iterdir()}) == ("earlier", {real, link})

    with reading(write(link)) as backup:
        write(link, [])
        assert [*backup.items()] == ITEMS
    assert (stat.S_IMODE(real.stat().st_mode), link.is_symlink()) == (0o600, True)
    for path, message in ((tmp_path, "is not a file"), (tmp_path / "no" / "folder", "Cannot write")):
        with pytest.raises(Failure, match=message):
            write(path)


def test_every_cut_is_refused_and_so_is_every_changed_byte_that_matters(tmp_path):
    whole = write(tmp_path / "file").read_bytes()
    manifest = Backup(io.BytesIO(whole), "file").manifest
    for at in range(len(whole)):
        with pytest.raises(Failure, match="cut off, damaged"):
            Backup(io.BytesIO(whole[:at]), "file")
        for bits in (0x01, 0x08, 0xFF):
            try:
                backup = Backup(io.BytesIO(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :]), "file")
            except Failure:
                continue
            assert (backup.manifest, [*backup.items()]) == (manifest, ITEMS)  # Such as the archive's dates.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2, "counts": "otherwise"}, "format 2, and this release reads format 1"),
        ({"counts": {"comments": 1}}, "holds comments, which this release does not know"),
        ({"policy": '{"later": true}'}, "a policy that this release cannot read"),
        ({"created": "2999-01-01T00:00:00Z"}, "ahead of this machine's clock"),
        ({"sha256": "0" * 64}, "damaged"),
    ],
)
def test_a_backup_that_cannot_be_restored_whole_is_refused(tmp_path, changes, message):
    with pytest.raises(Failure, match=message):
        Restore(Backup(with_manifest(write(tmp_path / "file"), **changes), "file"), Clock())


def test_a_backup_without_a_policy_does_not_stand_for_the_default(tmp_path):
    with pytest.raises(Failure, match="holds no policy"):
        load_policy(write(tmp_path / "file"))


def test_a_cut_file_is_refused_before_kafka_is_even_started(tmp_path):
    (file := write(tmp_path / "file")).write_bytes(file.read_bytes()[:-1])
    assert "cut off" in commands.run("restore", file, "--data-dir", tmp_path / "data", status=1).err
    assert not (tmp_path / "data").exists()
