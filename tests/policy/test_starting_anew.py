import re

from stream_app.topology import COMMAND_TOPICS, Topology
from tests.support.records import GENRE_DIFFERS, ROOT, work
from tests.support.verdicts import resolutions_in, resolutions_of, send_verdicts, verdict

OPERATIONS = (ROOT / "docs/operations.md").read_text()


async def test_the_policy_and_the_verdicts_outlast_starting_anew(site, tmp_path):
    (tmp_path / "mine.toml").write_text("[rules]\ngenre_differs = false\n")
    await site.send(work(like=GENRE_DIFFERS))
    await send_verdicts(site, verdict(sts=True))
    await site.run_once("--policy", tmp_path / "mine.toml")

    step = re.search(r"Delete every topic of the deployment except ([^.]|\.\w)*", OPERATIONS)
    kept = {site.prefix + name for name in re.findall(r"`metacan(\.\S+?)`", step[0])}
    assert kept >= {*map(Topology(site.prefix).name, COMMAND_TOPICS)}
    await site.admin_deletes(*site.admin.topics(site.prefix).keys() - kept)
    assert "1 new" in (await site.run_once()).out
    assert (await site.stats())["auto_accept"] == 1
    assert resolutions_in((await site.read("reviewed"))["reviewed"]) == resolutions_of([verdict(sts=True)])
