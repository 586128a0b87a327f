"""A worker's RocksDB state folder as part of a fixture: saving it, and putting it back for a new broker."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import rocksdict

from tests.releases.topics import replace_ids

_CONTENTS = b"\0contents"  # The format, and the topic id and position of each changelog.
_CHECKPOINT = b"totals\0checkpoint"


def save_state(site, target):
    """Copy the folder of a stopped worker, without RocksDB's logs, its lock and its superseded options."""
    shutil.copytree(_folder_of(site), target, ignore=shutil.ignore_patterns("LOG*", "LOCK"))
    for store in target.iterdir():
        for options in sorted(store.glob("OPTIONS-*"))[:-1]:
            options.unlink()


def load_state(site, saved, new_ids):
    """Put a saved folder where the site's first worker looks for one.

    Two rows of each partition name topic ids, which are replaced as in `load_topics`. All other rows stay
    in the files that the release wrote.
    """
    for _, rows in _stores_of_a_copy(saved, _folder_of(site)):
        for key in (_CONTENTS, _CHECKPOINT):
            rows[key] = replace_ids(rows[key], new_ids)


def positions_of(saved, table):
    """For each partition, the offset of the table's changelog before which the folder holds every row."""
    with tempfile.TemporaryDirectory() as scratch:
        return {
            partition: json.loads(rows[_CONTENTS])["positions"][table]["offset"]
            for partition, rows in _stores_of_a_copy(saved, Path(scratch) / "state")
        }


def _stores_of_a_copy(saved, target):
    """Opening a RocksDB changes its files, so the fixture's own are never opened."""
    for store in shutil.copytree(saved, target).iterdir():
        with contextlib.closing(rocksdict.Rdict(str(store), rocksdict.Options(raw_mode=True))) as rows:
            yield int(store.name.removeprefix("partition-")), rows


def _folder_of(site):
    return site.data_dir / "state" / site.prefix / "worker-1"
