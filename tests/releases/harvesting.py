"""The first harvests after an upgrade, which depend on what the migration has put in the ledger."""

import json
from typing import NamedTuple

from tests.releases import outputs
from tests.support import recount
from tests.support.clients import current
from tests.support.records import encoded
from tests.support.reports import reports_of
from tests.support.shapes import export_row
from tests.support.stages import named


class Harvested(NamedTuple):
    """What `harvest_again` led to."""

    reports: dict
    before: dict
    """The works that got a row, by id."""
    after: dict
    """The routed records after the rows, by id."""

    def assert_only_the_changed_vote_is_news(self):
        rows = self.reports["rows"]
        count = len(self.before)
        assert (rows["revised"], rows["relabelled"], rows["changes"]) == (count, count, {"sts": count})
        assert recount.counts_in(self.reports["same"]) == {"unchanged": 1}

    def assert_only_the_new_model_is_flagged(self):
        news = {name: each["new_model_versions"] for name, each in self.reports.items()}
        assert {name: models for name, models in news.items() if models} == {"model": ["synthetic-next"]}
        assert self.reports["model"]["flags"] == ["new_model"]


async def harvest_again(site, worker, works):
    """Send one work as it is and with a new model, and the others as rows with another vote. Then undo it."""

    async def send(harvest, records):
        headers = named(harvest)
        await site.send(
            *({"key": each["id"], "value": encoded(each), "headers": headers} for each in records)
        )

    def with_prediction(work, **changes):
        return work | {"prediction": work["prediction"] | changes}

    def as_row(work):
        candidates = [*work["prediction"]["candidate_categories"], "sts"]
        return export_row(with_prediction(work, candidate_categories=candidates))

    works = [work for work in works if "sts" not in work["prediction"]["candidate_categories"]]
    first, *others = sorted(works, key=lambda work: work["id"])
    await send("same", [first])
    await send("model", [with_prediction(first, model_version="synthetic-next")])
    await send("rows", map(as_row, others))
    await worker.caught_up()
    routed = [each for feed in (await site.read(*recount.ROUTES)).values() for each in current(feed).values()]
    after = {each.key.decode(): outputs.without_triage(json.loads(each.value)) for each in routed}
    await send("back", works)
    await worker.caught_up()
    return Harvested(await reports_of(site), {work["id"]: work for work in others}, after)
