import re

from tests.support.records import GENRE_DIFFERS, ROOT, work


async def test_the_policy_outlasts_starting_anew_and_its_loss_is_not_silent(site, tmp_path):
    (tmp_path / "mine.toml").write_text("[rules]\ngenre_differs = false\n")
    await site.send(work(like=GENRE_DIFFERS))
    await site.run_once("--policy", tmp_path / "mine.toml")

    step = re.search(
        r"Delete every topic of the deployment except (.*)", (ROOT / "docs/operations.md").read_text()
    )
    kept = {site.prefix + name for name in re.findall(r"`metacan(\.\S+?)`", step[1])}
    await site.admin_deletes(*site.admin.topics(site.prefix).keys() - kept)
    assert "1 new" in (await site.run_once()).out
    assert (await site.stats())["auto_accept"] == 1

    await site.admin_deletes(f"{site.prefix}.policy")
    assert (
        "The stored policy is gone, so new input is routed by the default policy"
        in (await site.run_once()).err
    )
