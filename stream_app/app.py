"""The Faust app: its topics, its tables and its two agents. Read this file first."""

from pathlib import Path

from stream_app.engine.app import BatchApp, Batches
from stream_app.kafka.topics import keep_trimmed
from stream_app.policy.lane_topics import LaneTopics
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.count import Tally, count
from stream_app.routing.dead_letters import send_dead_letters
from stream_app.routing.decide import DecisionContext, decide
from stream_app.routing.quota import Quota
from stream_app.routing.route import copy_to_lanes, lanes_touched, route
from stream_app.routing.validate import validate
from stream_app.topology import (
    BALLOTS,
    DEAD_LETTER,
    FORWARDING,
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
from stream_app.verdicts.stages import cast, count_verdicts, publish_resolutions, validate_verdicts


def create_app(deployment: Deployment, policies: PolicyTopic, state_dir: Path) -> BatchApp:
    """Build the app of one worker."""
    app = BatchApp(deployment.topology.prefix, deployment.cluster, state_dir)
    _route_works(app, deployment.topology, policies)
    if deployment.has(*VERDICT_TOPICS):  # `policy apply` only routes, and does not ask for these.
        _resolve_verdicts(app, deployment.topology)
    return app


def create_verdict_app(deployment: Deployment, state_dir: Path) -> BatchApp:
    """Build an app with only the verdict agent, for a command that finds verdicts waiting and no worker."""
    app = BatchApp(deployment.topology.prefix, deployment.cluster, state_dir)
    _resolve_verdicts(app, deployment.topology)
    return app


def _route_works(app: BatchApp, topology: Topology, policies: PolicyTopic) -> None:
    works = app.declare_topic(topology[WORKS])  # Harvesters publish here.
    forwarding = app.declare_topic(topology[FORWARDING])  # Takes a work to the partition that owns its id.
    routes = {name: app.declare_topic(topology[name]) for name in Route}  # Review, auto-accept, insufficient.
    lanes = LaneTopics(topology)  # The policy names these, so they can change as the worker runs.
    dead_letters = app.declare_topic(topology[DEAD_LETTER])

    ledger = app.declare_table(LEDGER, topology[LEDGER])  # The version of each work that is on a route.
    venues = app.declare_table(VENUES, topology[VENUES])
    institutions = app.declare_table(INSTITUTIONS, topology[INSTITUTIONS])
    totals = app.declare_table(TOTALS, topology[TOTALS])

    @app.batch_agent(
        group=topology.prefix,
        reads=[works, forwarding],
        writes=[forwarding, dead_letters, *routes.values()],
        tables=[ledger, venues, institutions, totals],
        checkpoint_in=totals,
    )
    async def triage(batches: Batches) -> None:
        """Validate, triage, route and count. A batch's messages, rows and offsets commit together."""
        async for batch in batches:
            with batch.transaction(), Tally(venues, institutions, totals) as tally:
                policy = await policies.current(batch.fetched_at)
                limits = {name: topic.max_message_bytes for name, topic in routes.items()}
                lane_topics = await lanes.of(policy, batch)
                bounded = Quota(totals).bounded
                now = app.cluster.clock.milliseconds()
                context = DecisionContext(policy, now, ledger.max_message_bytes, limits, bounded, lane_topics)
                async for messages in batch.slices():
                    arrivals = validate(messages, works, forwarding)  # Misplaced ones are forwarded.
                    decisions = decide(arrivals, ledger, context)  # New and revised ones are triaged.
                    route(decisions, routes)
                    touched = lanes_touched(decisions)
                    if touched:
                        copy_to_lanes(decisions, await lanes.named(touched, batch))
                    count(decisions, tally)
                    send_dead_letters(decisions, works, dead_letters)

    # Only the triage agent reads the forwarding topic, so what it has committed can be deleted.
    triage.while_assigned.append(lambda: keep_trimmed(app.cluster, forwarding.name, triage.next_offsets))


def _resolve_verdicts(app: BatchApp, topology: Topology) -> None:
    verdicts = app.declare_topic(topology[VERDICTS])  # What people decide.
    forwarding = app.declare_topic(topology[VERDICT_FORWARDING])
    reviewed = app.declare_topic(topology[REVIEWED])  # Each work's resolution.
    dead_letters = app.declare_topic(topology[VERDICT_DEAD_LETTER])

    ballots = app.declare_table(BALLOTS, topology[BALLOTS])  # Each reviewer's latest answers, by work.
    totals = app.declare_table(VERDICT_TOTALS, topology[VERDICT_TOTALS])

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
                now = app.cluster.clock.milliseconds()
                async for messages in batch.slices():
                    results = cast(validate_verdicts(messages, verdicts, forwarding, now), ballots)
                    publish_resolutions(results, reviewed)
                    count_verdicts(results, totals)
                    send_dead_letters(results, verdicts, dead_letters)

    resolve.while_assigned.append(lambda: keep_trimmed(app.cluster, forwarding.name, resolve.next_offsets))
