"""The worker: its topics, its tables and its agent."""

from stream_app.engine.app import BatchApp, Batches
from stream_app.engine.folder import StateFolder
from stream_app.engine.layout import Layout
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.policy_log import PolicyLog
from stream_app.pipeline.ledger import LEDGER
from stream_app.pipeline.messages import FORWARDING
from stream_app.pipeline.step import Step
from stream_app.stats.shares import INSTITUTIONS, TOTALS, VENUES


def create_app(
    deployment: Deployment, policies: PolicyLog, folder: StateFolder, url: str | None = None
) -> BatchApp:
    names = deployment.names
    works, forwarding = names.input, names.of[FORWARDING]
    layout = Layout(group=names.prefix, specs=names.specs, checkpoint_table=TOTALS, trimmed=forwarding)
    app = BatchApp(deployment.cluster, layout, folder, url=url)

    app.table(LEDGER, changelog=names.of[LEDGER])  # What we hold for each work.
    app.table(VENUES, changelog=names.of[VENUES])  # Each partition's share of each venue's row.
    app.table(INSTITUTIONS, changelog=names.of[INSTITUTIONS])
    app.table(TOTALS, changelog=names.of[TOTALS])  # Routes, reasons, confusion cells, dead letters.

    @app.agent(app.batches(works, forwarding), name="triage")
    async def triage(batches: Batches) -> None:
        """Validate, enrich, route and count. A batch's messages, rows and offsets commit as one."""
        async for batch in batches:
            if batch.result.cancelled():  # Its partition was taken from us while it queued.
                continue
            with batch.transaction() as transaction:
                policy = await policies.current(batch.fetched_at)  # As new as any record in the batch.
                step = Step(deployment.surroundings(batch.topics), policy, batch.partition, batch.read)
                async for records in batch.slices():
                    step.handle(records)
                for (destination, partition), messages in step.outputs.items():
                    transaction.messages[names.of[destination], partition] = messages
                transaction.rows = step.changed_rows()

    return app
