"""Comparing what a loaded deployment holds and serves with the independent recount."""

import json

from tests.releases import outputs
from tests.support import recount
from tests.support.clients import current


async def assert_routes_hold(site, works):
    """The routed topics hold these records, each on its route, and no others."""
    for route, messages in (await site.read(*recount.ROUTES)).items():
        found = {
            key.decode(): outputs.without_triage(json.loads(message.value))
            for key, message in current(messages).items()
        }
        assert found == {record["id"]: record for record in works if recount.route_of(record) == route}


async def assert_stats_equal_a_recount(worker, works):
    """The totals, both tables and the teachers' agreement, as the worker serves them."""
    served = await outputs.served(worker)
    totals = recount.totals(works)
    assert {name: served["/api/summary"]["body"][name] for name in totals} == totals
    for table in ("venues", "institutions"):
        rows = {row["name"]: row for row in served[f"/api/{table}?limit=1000"]["body"]["rows"]}
        counted = recount.table(table, works)
        assert rows.keys() == counted.keys()
        assert outputs.without_additions(rows, counted) == counted
    for axis in recount.AXES:
        found = served["/api/agreement"]["body"]["axes"][axis]
        cells = {
            (codex, gemma): count
            for codex, row in zip(found["labels"], found["confusion"], strict=True)
            for gemma, count in zip(found["labels"], row, strict=True)
            if count
        }
        assert cells == recount.confusion(axis, works)
