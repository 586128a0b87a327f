"""The harvests' reports, through the code behind `harvests show` but without a process's start-up."""

from msgspec.structs import asdict

from stream_app.harvests.reader import Harvests
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import Topology


def reports_in(harvests):
    """Each harvest's report as a dict, by name and newest first."""
    return {row.name: asdict(harvests.report(row.name)) for row in harvests.rows()}


async def reports_of(site):
    async with connect(Connection(tuple(site.address.split(",")))) as cluster:
        return reports_in(await Harvests(Topology(site.prefix)).refresh(cluster))
