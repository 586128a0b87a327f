"""A team's own questions through the commands, a running worker, a backup and a restore."""

import asyncio
import tomllib

import pytest

from stream_app.guide.model import Guide
from tests.support.guides import TEAMS_GUIDE, give_guide
from tests.support.records import work
from tests.support.reviewing import lead
from tests.support.verdicts import resolutions_in, resolutions_of, send_verdicts, verdict
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio

GUIDE = """
[questions.replication]
text = { en = "Does it repeat an earlier study?" }

[questions.setting]
text = "Where?"
labels = ["lab", "sea", "home"]
"""


async def apply(site, text, *arguments, encoding="utf-8", **options):
    site.data_dir.mkdir(parents=True, exist_ok=True)
    file = site.data_dir / f"{abs(hash(text))}.toml"
    file.write_text(text, encoding=encoding)
    return await lead(site, "guide apply", file, *arguments, **options)


async def shown(site):
    return tomllib.loads((await lead(site, "guide show")).out)["questions"]


async def reviewed(site):
    return resolutions_in((await site.read("reviewed"))["reviewed"])


async def refusals(site):
    letters = await site.read_topic(f"{site.prefix}.verdicts.dead-letter")
    return sorted(each.header("metacan.error.message") for each in letters)


async def test_own_questions_count_from_the_change_on_and_survive_a_restore(new_site, tmp_path):
    site = new_site()
    await site.send(work("W1"), work("W2"))
    await site.worker_without_http()
    early = verdict("W2", replication=False)
    await send_verdicts(site, early)
    [too_early] = await until(lambda: refusals(site), "a dead letter")
    assert "'replication' is not a question" in too_early

    assert "Nothing was changed" in (await apply(site, GUIDE, "--dry-run")).err
    assert "Version 2 of the guide is in force" in (await apply(site, GUIDE, encoding="utf-16")).err
    answers = [verdict("W1", replication=True, setting="lab", sts=False), verdict("W1", at=1, setting="sea")]
    await send_verdicts(site, *answers, verdict("W2", setting="lob"))
    await lead(site, "verdicts export")
    assert await reviewed(site) == resolutions_of(answers)
    assert await refusals(site) == ["answers.setting: 'lob' is not a label. Did you mean lab?", too_early]

    corrected = await apply(site, '\n[questions.setting]\nlabels = ["sea", "home"]', status=1)
    assert "line 3: questions.setting.labels: lab for setting cannot be removed" in corrected.err
    answered = await lead(site, "guide apply", "--remove", "replication", status=1)
    assert "replication cannot be removed, since it has answers, such as one about W1." in answered.err
    assert "Version 3" in (await lead(site, "guide apply", "--remove", "setting.home")).err
    guide = await shown(site)
    assert [*guide["setting"]["labels"]] == ["lab", "sea"]

    await site.command("backup", tmp_path / "backup")
    copy = new_site(partitions=2)
    await copy.worker_without_http()
    await copy.command("restore", tmp_path / "backup", "--partitions", 2)
    assert await shown(copy) == guide
    assert await reviewed(copy) == resolutions_of(answers)
    assert await refusals(copy) == await refusals(site)
    await copy.command("replay", "--verdicts")
    await lead(copy, "verdicts export")
    assert await reviewed(copy) == resolutions_of([*answers, early])

    await site.admin_deletes(f"{site.prefix}.works.guide")
    incomplete = await site.command("backup", tmp_path / "another", status=1)
    assert "works.guide has lost the question" in incomplete.err


async def test_changes_at_the_same_time_are_all_kept_and_an_asked_question_stays(site):
    await site.send(work("W1"))
    await site.run_once()
    await give_guide(site)
    with pytest.raises(AssertionError):
        await give_guide(site, Guide(TEAMS_GUIDE.version, {}))
    names = ["first", "second", "third"]
    await asyncio.gather(*(apply(site, f'questions.{name}.text = "Well?"') for name in names))
    assert (await shown(site)).keys() == {*TEAMS_GUIDE.questions, *names}

    await lead(site, "queue open", "spring", "--ask", "first")
    asked = await lead(site, "guide apply", "--remove", "first", status=1)
    assert "first cannot be removed, since the queue spring asks it." in asked.err
    assert "Removes the question second." in (await lead(site, "guide apply", "--remove", "second")).err
