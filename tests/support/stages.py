"""The triage agent's stages, run in the agent's order on topics and tables that are kept in memory."""

from collections import defaultdict

from stream_app.pipeline.count import Tally, count
from stream_app.pipeline.dead_letters import send_dead_letters
from stream_app.pipeline.decide import decide
from stream_app.pipeline.route import route
from stream_app.pipeline.validate import validate
from stream_app.triage.result import Route


class Topic:
    def __init__(self, name, partition_count, max_message_bytes):
        self.name, self.partition_count, self.max_message_bytes = name, partition_count, max_message_bytes
        self.written = defaultdict(list)

    def write(self, message, partition=None):
        self.written[partition].append(message)


class Table:
    def __init__(self, rows, max_message_bytes):
        self.update, self.max_message_bytes = rows.update, max_message_bytes
        self.get_many = lambda keys: [rows.get(key) for key in keys]


def run_stages(fetched, policy, rows_of, partitions=1, **limits):
    """Handle one batch, and return the messages by role and partition, which is None for the batch's own.

    `rows_of` gives a table's dict of rows, which is updated. `limits` are the topics' sizes, by role.
    """
    topics = {
        role: Topic(role, partitions, limits.get(role, 10**6))
        for role in ("input", "forwarding", "dead_letter", *Route)
    }
    ledger, *stats = (
        Table(rows_of(name), limits.get(name, 10**6))
        for name in ("ledger", "venues", "institutions", "totals")
    )
    routes = {name: topics[name] for name in Route}
    decisions = decide(validate(fetched, topics["input"], topics["forwarding"]), ledger, policy, routes)
    route(decisions, routes)
    with Tally(*stats) as tally:
        count(decisions, tally)
    send_dead_letters(decisions, topics["input"], topics["dead_letter"])
    return {(role, number): some for role, topic in topics.items() for number, some in topic.written.items()}
