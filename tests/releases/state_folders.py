"""A worker's RocksDB state folder as part of a fixture: saving it, and putting it back for a new broker."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import rocksdict

from tests.releases.topics import replace_ids

_CONTENTS = b"\0contents"  # The format, and the topic id and position of each changelog.


class Agent(NamedTuple):
    """The names under which one agent stores its state. The group and the topic follow the prefix."""

    group: str
    main_table: str
    main_changelog: str


RECORD_AGENT = Agent("", "ledger", ".changelog.ledger")
VERDICT_AGENT = Agent(".verdicts", "ballots", ".verdicts.ballots")


def save_state(site, agent, target):
    """Copy the folder of a stopped worker, without RocksDB's logs, its lock and its superseded options."""
    shutil.copytree(_folder_of(site, agent), target, ignore=shutil.ignore_patterns("LOG*", "LOCK"))
    for store in target.iterdir():
        for options in sorted(store.glob("OPTIONS-*"))[:-1]:
            options.unlink()


def load_state(site, agent, saved, new_ids):
    """Put a saved folder where the site's first worker looks for one.

    Topic ids are replaced as in `load_topics`. The rows that have none stay in the files that the release
    wrote.
    """
    for _, rows in _stores_of_a_copy(saved, _folder_of(site, agent)):
        for key, value in [*rows.items()]:
            new_key = replace_ids(key, new_ids)
            new_value = replace_ids(value, new_ids)
            if (new_key, new_value) != (key, value):
                del rows[key]
                rows[new_key] = new_value


def positions_of(saved, table):
    """For each partition, the offset of the table's changelog before which the folder holds every row."""
    with tempfile.TemporaryDirectory() as scratch:
        return {
            partition: json.loads(rows[_CONTENTS])["positions"][table]["offset"]
            for partition, rows in _stores_of_a_copy(saved, Path(scratch) / "state")
        }


def _stores_of_a_copy(saved, target):
    """Yield each partition's number and rows. Opening a RocksDB changes its files, hence the copy."""
    for store in shutil.copytree(saved, target).iterdir():
        with contextlib.closing(rocksdict.Rdict(str(store), rocksdict.Options(raw_mode=True))) as rows:
            yield int(store.name.removeprefix("partition-")), rows


def _folder_of(site, agent):
    return site.data_dir / "state" / (site.prefix + agent.group) / "worker-1"
