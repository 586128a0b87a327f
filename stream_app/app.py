"""The Faust app: its topics, its tables and its two agents. Read this file first."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from stream_app.engine.agent import Transactions
from stream_app.engine.app import BatchApp, Batches
from stream_app.guide.topic import GuideReader
from stream_app.kafka.topics import keep_trimmed
from stream_app.policy.lane_topics import LaneTopics
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.changes import DecisionContext
from stream_app.routing.count import Tally, count, count_harvests
from stream_app.routing.dead_letters import Refused, send_dead_letters
from stream_app.routing.decide import decide
from stream_app.routing.harvests import HarvestTally
from stream_app.routing.migration import migrate, routed_records
from stream_app.routing.quota import Quota
from stream_app.routing.read_back import input_at
from stream_app.routing.repeats import validate_unless_repeated
from stream_app.routing.route import copy_to_lanes, lanes_touched, route
from stream_app.topology import (
    BALLOTS,
    DEAD_LETTER,
    FORWARDING,
    HARVESTS,
    HISTORY,
    INSTITUTIONS,
    LEDGER,
    REVIEWED,
    TOTALS,
    VENUES,
    VERDICT_DEAD_LETTER,
    VERDICT_FORWARDING,
    VERDICT_TOPICS,
    VERDICT_TOTALS,
    VERDICTS,
    WORKS,
    Deployment,
    Topology,
)
from stream_app.triage.result import Route
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY
from stream_app.verdicts.stages import (
    Cast,
    cast,
    count_verdicts,
    publish_resolutions,
    recount,
    validate_verdicts,
)


def create_app(deployment: Deployment, policies: PolicyTopic, data_dir: Path) -> BatchApp:
    """Build the app of one worker."""
    app = BatchApp(deployment.topology.prefix, deployment.cluster, data_dir)
    _route_works(app, deployment, policies)
    if deployment.has(*VERDICT_TOPICS):  # `policy apply` only routes, and does not ask for these.
        _resolve_verdicts(app, deployment.topology)
    return app


def create_verdict_app(deployment: Deployment, data_dir: Path) -> BatchApp:
    """Build an app with only the verdict agent, for a command that finds verdicts waiting and no worker."""
    app = BatchApp(deployment.topology.prefix, deployment.cluster, data_dir)
    _resolve_verdicts(app, deployment.topology)
    return app


def _route_works(app: BatchApp, deployment: Deployment, policies: PolicyTopic) -> None:
    topology = deployment.topology
    works = app.declare_topic(topology[WORKS])  # Harvesters publish here.
    forwarding = app.declare_topic(topology[FORWARDING])  # Takes a work to the partition that owns its id.
    routes = {name: app.declare_topic(topology[name]) for name in Route}  # Review, auto-accept, insufficient.
    lanes = LaneTopics(topology)  # The policy names these, so they can change as the worker runs.
    dead_letters = app.declare_topic(topology[DEAD_LETTER])
    history = app.declare_topic(topology[HISTORY])  # The ledger's earlier entries, for an undo.

    ledger = app.declare_table(LEDGER, topology[LEDGER])  # The version of each work that is on a route.
    venues = app.declare_table(VENUES, topology[VENUES])
    institutions = app.declare_table(INSTITUTIONS, topology[INSTITUTIONS])
    totals = app.declare_table(TOTALS, topology[TOTALS])
    harvests = app.declare_table(HARVESTS, topology[HARVESTS])

    @app.batch_agent(
        group=topology.prefix,
        reads=[works, forwarding],
        writes=[forwarding, dead_letters, history, *routes.values()],
        tables=[ledger, venues, institutions, totals, harvests],
        checkpoint_in=totals,
    )
    async def triage(batches: Batches) -> None:
        """Validate, triage, route and count. A batch's messages, rows and offsets commit together."""
        async for batch in batches:
            with (
                batch.transaction(),
                Tally(venues, institutions, totals) as tally,
                HarvestTally(harvests) as by_harvest,
            ):
                policy = await policies.current(batch.fetched_at)
                context = DecisionContext(
                    policy,
                    now=app.cluster.clock.milliseconds(),
                    max_row_bytes=min(ledger.max_message_bytes, history.max_message_bytes),
                    max_routed_bytes={name: topic.max_message_bytes for name, topic in routes.items()},
                    bounded=Quota(totals).bounded,
                    lanes=await lanes.of(policy, batch),
                    membership=by_harvest.membership,
                )
                # Misplaced messages are forwarded, and new and revised works are triaged.
                arrivals = (
                    validate_unless_repeated(messages, works, forwarding, ledger, context)
                    async for messages in batch.slices()
                )
                async for decisions in decide(arrivals, ledger, context, partial(input_at, deployment)):
                    route(decisions, routes, history)
                    touched = lanes_touched(decisions)
                    if touched:
                        copy_to_lanes(decisions, await lanes.named(touched, batch))
                    count(decisions, tally)
                    count_harvests(decisions, by_harvest)
                    send_dead_letters(decisions, works, dead_letters)

    async def migrate_ledger(partition: int, transaction: Transactions) -> None:
        async for records in routed_records(deployment, partition):
            async with transaction():
                with HarvestTally(harvests) as by_harvest:
                    migrate(records, ledger, by_harvest, app.cluster.clock.milliseconds())

    triage.migrate = migrate_ledger
    # Only the triage agent reads the forwarding topic, so what it has committed can be deleted.
    triage.while_assigned.append(lambda: keep_trimmed(app.cluster, forwarding.name, triage.next_offsets))


def _resolve_verdicts(app: BatchApp, topology: Topology) -> None:
    verdicts = app.declare_topic(topology[VERDICTS])  # What people decide.
    forwarding = app.declare_topic(topology[VERDICT_FORWARDING])
    reviewed = app.declare_topic(topology[REVIEWED])  # Each work's resolution.
    dead_letters = app.declare_topic(topology[VERDICT_DEAD_LETTER])

    ballots = app.declare_table(BALLOTS, topology[BALLOTS])  # Each reviewer's latest answers, by work.
    totals = app.declare_table(VERDICT_TOTALS, topology[VERDICT_TOTALS])
    guides = GuideReader(topology)

    @app.batch_agent(
        group=topology.verdict_group,
        reads=[verdicts, forwarding],
        writes=[forwarding, reviewed, dead_letters],
        tables=[ballots, totals],
        checkpoint_in=totals,
    )
    async def resolve(batches: Batches) -> None:
        """Validate verdicts, update the ballots, resolve and count. It reads and changes no route."""
        async for batch in batches:
            with batch.transaction():
                # After the fetch, so that the guide is as new as any verdict.
                choices = (await guides.refresh(app.cluster)).choices
                now = app.cluster.clock.milliseconds()
                exclusions = ballots.get(EXCLUSIONS_KEY)
                async for messages in batch.slices():
                    write(cast(validate_verdicts(messages, verdicts, forwarding, now, choices), ballots))
                if ballots.get(EXCLUSIONS_KEY) != exclusions:
                    async for keys in batch.keys_of(ballots):
                        write(recount(keys, ballots))

    def write(results: Sequence[Cast | Refused]) -> None:
        publish_resolutions(results, reviewed)
        count_verdicts(results, totals)
        send_dead_letters(results, verdicts, dead_letters)

    resolve.while_assigned.append(lambda: keep_trimmed(app.cluster, forwarding.name, resolve.next_offsets))
