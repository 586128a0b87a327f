"""A guide with questions of a team's own, and storing it or an exclusion without a command."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from stream_app.guide.model import Guide, Label, Question, Text, default_guide
from stream_app.guide.topic import store_guide
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import WORKS, Topology, find
from stream_app.verdicts.exclusions import Exclusion

_DEFAULT = default_guide().questions
TEAMS_GUIDE = Guide(
    2,
    {
        **_DEFAULT,
        "metaresearch": replace(
            _DEFAULT["metaresearch"],
            help=Text(
                "=Studies <b>research</b> itself.\nNot a mere use of a method.", "Étudie la recherche."
            ),
        ),
        "replication": Question(Text("Does it repeat an earlier study?")),
        "setting": Question(
            Text("Where was it done?", "Où a-t-elle été menée?"),
            labels={
                "lab": Label(Text("Laboratory", "Laboratoire"), Text("Indoors.", "À l’intérieur.")),
                "field_site": Label(Text("Field site")),
            },
        ),
    },
)


async def give_guide(site, guide=TEAMS_GUIDE):
    async with connect(Connection((site.address,))) as cluster:
        assert await store_guide(await find(cluster, Topology(site.prefix), WORKS), guide)


def exclusion(reviewer, *, excluded=True, why="", at=None):
    """As `send_verdicts` takes it. `at` is as for `verdict`, or None for now."""
    time = datetime.now(UTC) if at is None else datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=at)
    message = Exclusion(reviewer, excluded, time, why).message()
    return {"key": message.key, "value": message.value, "headers": message.headers}
