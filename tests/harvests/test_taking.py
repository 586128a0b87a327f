"""Which files a harvest passes over, what it remembers of the others, and which works they list."""

import gzip
import hashlib
import io
import json
import sqlite3
import zipfile

import pytest

from stream_app.files import archives
from stream_app.harvests.complete import Listing
from stream_app.harvests.files import FileReading
from stream_app.harvests.log import HarvestLog
from stream_app.harvests.taking import Taking
from stream_app.topology import Topology
from tests.support.records import encoded, work
from tests.support.shapes import csv_row, list_row, page, table

ONE, TWO = (encoded(work(each)) + b"\n" for each in ("W1", "W2"))


def zipped(**files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def reading_of(folder, taking=None, encoding=None):
    return FileReading([str(folder)], encoding, taking, warn=print, inform=print)


class Nights:
    """Harvests of one folder, whose entries go straight into a log."""

    def __init__(self, folder):
        self.folder = folder
        self.log = HarvestLog(Topology("any"))
        self._entries = 0

    def begin(self, name="night", time=None, **options):
        return Taking(self.log, name, time or self._entries, options.pop("encoding", None), **options)

    def note(self, entries):
        for entry in entries:
            self._entries += 1
            self.log.add(entry, self._entries)

    def harvest(self, name="night", meanwhile=lambda: None, **files_and_options):
        """Write the files, and return the ids that are sent."""
        options = {key: files_and_options.pop(key) for key in {"again", "encoding"} & {*files_and_options}}
        for file, content in files_and_options.items():
            (self.folder / file).write_bytes(content)
        taking = self.begin(name, **options)
        reading = reading_of(self.folder, taking, options.get("encoding"))
        meanwhile()
        batches = [*reading.batches()]
        self.note(each for batch in batches if batch.finished for each in taking.entries_for(batch.finished))
        self.note(taking.aliases)
        return [raw.listed_id() for batch in batches for raw in batch.records if raw.value]


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


@pytest.mark.parametrize("first", [bytes, gzip.compress, lambda content: zipped(x=content)])
@pytest.mark.parametrize("later", [bytes, lambda content: gzip.compress(content, 1), lambda c: zipped(y=c)])
def test_a_file_is_known_by_its_content_however_it_is_named_or_packed(nights, first, later):
    assert nights.harvest("monday", a=first(ONE)) == ["W1"]
    [entry] = nights.log.files["monday"].values()
    assert (entry.sha256, entry.records) == (
        hashlib.sha256((nights.folder / "a").read_bytes()).hexdigest(),
        1,
    )
    (nights.folder / "a").unlink()
    assert nights.harvest("tuesday", b=later(ONE), c=TWO) == ["W2"]
    assert [each.name for each in nights.log.files["tuesday"].values()] == [f"{nights.folder}/c"]
    assert nights.harvest() == []
    assert nights.harvest(again=True) == ["W1", "W2"]


def test_only_the_new_parts_of_an_archive_are_sent_and_a_taken_one_is_not_unpacked(nights, monkeypatch):
    nights.harvest(a=zipped(x=ONE))
    assert nights.harvest(a=zipped(x=ONE, y=TWO), b=zipped(z=ONE)) == ["W2"]
    monkeypatch.setattr(archives.Unpacker, "unpack", pytest.fail)
    assert nights.harvest() == []


def test_a_copy_later_in_the_same_harvest_does_not_undo_the_file_between(nights):
    assert nights.harvest(a=ONE, b=TWO, c=ONE) == ["W1", "W2"]


def test_a_file_that_changes_after_it_was_hashed_is_not_taken(nights):
    assert nights.harvest(a=ONE, meanwhile=lambda: (nights.folder / "a").write_bytes(TWO + TWO)) == ["W2"] * 2
    assert nights.harvest(a=ONE) == ["W1"]


def test_a_damaged_file_is_sent_again_only_in_another_encoding(nights):
    content = encoded(work("W1", title="é" * 300)) + b'\n{"id": "W2", "title": "\x82"}\n'
    assert nights.harvest(a=content) == ["W1"]
    [entry] = nights.log.taken.values()
    assert "the UTF-8 text is damaged" in entry.damage
    assert nights.harvest() == []
    assert nights.harvest(encoding="cp850") == ["W1", "W2"]
    assert nights.harvest(encoding="cp437") == []


@pytest.mark.parametrize(("ours", "at_risk"), [("a", ["b"]), ("ab", []), ("b", [])])
def test_a_slower_command_learns_which_files_it_may_have_undone(nights, ours, at_risk):
    slower = nights.begin(time=10**6)
    for name in ours:
        (nights.folder / name).write_bytes({"a": ONE, "b": TWO}[name])
    finished = [batch.finished for batch in reading_of(nights.folder, slower).batches() if batch.finished]
    nights.harvest(**{name: content for name, content in {"a": ONE, "b": TWO}.items() if name not in ours})
    nights.note(each for file in finished for each in slower.entries_for(file))
    assert [each.name[-1] for each in slower.overtaken_files()] == at_risk


ROWS = table([csv_row(work("W1")), csv_row(work("W2")) | {"year": "soon"}])


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (ROWS, None),
        (page([list_row(work("W1"))]), None),
        (json.dumps({"id": ["https://openalex.org/W1"]}), None),
        (ROWS + "# TRUNCATED: more\n", "is truncated"),
        (page([work("W1")], truncated=True), "is truncated"),
        (ROWS[:-100], ":3, no id can be read"),
        (ROWS.replace("W2,", ",", 1), ":3, no id can be read"),
        (page([work("W1"), work("W2")])[:-100], "the JSON is cut off"),
        (gzip.compress(ONE * 200)[:-20], "the gzip data is cut off"),
        (ONE + b'{"error": "timeout"}\n', ":2, no id can be read"),
        (page([]), "the files list no work"),
    ],
    ids=range(11),
)
def test_files_list_every_work_only_if_each_row_has_an_id_and_none_is_cut_off(tmp_path, content, doubt):
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    listing = Listing(sqlite3.connect(""), 0, {})
    for batch in reading_of(tmp_path / "file").batches():
        listing.add(batch)
    assert listing.doubt is None if doubt is None else doubt in listing.doubt
