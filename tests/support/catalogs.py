"""Catalogs in the test's own process: of messages that never saw Kafka, or of a site."""

import contextlib
import json
import sqlite3
import tempfile
from pathlib import Path

from stream_app.catalog.additions import ADDITIONS
from stream_app.catalog.counts import count_by
from stream_app.catalog.following import open_catalog
from stream_app.catalog.indexing import Indexer
from stream_app.catalog.snapshot import Snapshot
from stream_app.catalog.store import CatalogFolder, State
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.messages import KafkaRecord
from stream_app.routing.headers import labelled_header, since_header
from stream_app.topology import Topology
from stream_app.triage.filters import Filters
from tests.support import recount


def message_of(work, offset=0, partition=0):
    """A routed work as its topic would deliver it. A topic is named after its route."""
    headers = [] if work.since is None else [since_header(work.since)]
    headers += [] if work.labelled is None else [labelled_header(work.labelled)]
    named = {"metacan.harvest": work.harvest, "metacan.change": work.change}
    headers += [(name, text.encode()) for name, text in named.items() if text]
    headers += [("metacan.titles", work.titles)] if work.titles else []
    route = work.fields.triage.route
    return KafkaRecord(route, partition, offset, 0, work.id.encode(), work.value, headers)


@contextlib.contextmanager
def indexed(*transactions):
    """Yields a snapshot after these lists of messages, each of which is applied in two steps."""
    with tempfile.TemporaryDirectory() as folder:
        CatalogFolder(Path(folder)).start_anew(State({}, 0))
        [path] = Path(folder).iterdir()
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            indexer = Indexer(database, {role: role for role in (*recount.ROUTES, *ADDITIONS)})
            for messages in transactions:
                indexer.apply(messages[: len(messages) // 2])
                indexer.apply(messages[len(messages) // 2 :])
                indexer.commit(State({}, 0))
            yield Snapshot(database)


def ids_of(snapshot, **filters):
    found = snapshot.passing(Filters(**filters))
    return list(snapshot.ids(snapshot.sorted(found, "id", descending=False)))


def rows_of(snapshot, field, **filters):
    return {row["name"]: row for row in count_by(snapshot, field, snapshot.passing(Filters(**filters)))[1]}


@contextlib.asynccontextmanager
async def catalog_of(site):
    async with (
        connect(Connection(tuple(site.address.split(",")))) as cluster,
        open_catalog(cluster, Topology(site.prefix), site.data_dir) as catalog,
    ):
        yield catalog


async def ask(site, question):
    """As a command does."""

    async def asked(snapshot):
        return question(snapshot)

    async with catalog_of(site) as catalog:
        return await catalog.ask(asked, lambda *_: None)


async def assert_catalog_holds(site, works):
    """The site's catalog has these works and no others, finds them by title, and counts as the recount."""

    def check(snapshot):
        found = {}
        for work in snapshot.works(snapshot.in_topic_order(snapshot.passing(Filters()))):
            record = json.loads(work.value)
            assert work.id not in found, f"{work.id} is listed twice"
            found[work.id] = (record.pop("triage")["route"], record)
        assert found == {work["id"]: (recount.route_of(work), work) for work in works}
        assert rows_of(snapshot, "venue") == recount.table("venues", works)
        assert rows_of(snapshot, "institution") == recount.table("institutions", works)
        reasons = {name: row["works"] for name, row in rows_of(snapshot, "reason").items()}
        assert reasons == recount.totals(works)["reasons"]
        salmon = {work["id"] for work in works if "salmon" in (work.get("title") or "").split()}
        assert {*ids_of(snapshot, search=["salmon"])} == salmon
        assert snapshot.database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    await ask(site, check)
