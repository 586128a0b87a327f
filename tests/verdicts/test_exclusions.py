"""Excluding reviewers: through the agent's stages, and through the commands and a real worker."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.verdicts.stages import EXCLUDED
from tests.support.guides import exclusion
from tests.support.records import work
from tests.support.reviewing import lead, new_token
from tests.support.stages import PARTITIONS
from tests.support.verdict_agent import Agent
from tests.support.verdicts import resolutions_in, resolutions_of, send_verdicts, verdict
from tests.verdicts.test_resolving import VERDICTS

pytest_plugins = ["tests.support.server"]

DECISIONS = st.tuples(st.integers(0, 3), st.booleans(), st.sampled_from(["r1", "R1", "r2"]))


def send(agent, message, partition=0):
    agent.send(message.get("value", message), partition, headers=message.get("headers", ()))


@settings(max_examples=100)
@given(st.lists(VERDICTS, max_size=20), st.lists(DECISIONS, max_size=5), st.randoms(use_true_random=True))
def test_any_order_resolves_as_if_the_excluded_had_never_answered(verdicts, decisions, random):
    messages = [*verdicts, *(exclusion(name, excluded=is_out, at=at) for at, is_out, name in decisions)] * 2
    random.shuffle(messages)
    agent = Agent()
    for each in messages:
        send(agent, each, random.randrange(PARTITIONS))

    is_excluded = {name.lower(): is_out for _, is_out, name in sorted(decisions)}
    expected = resolutions_of(each for each in verdicts if not is_excluded.get(each["reviewer"].lower()))
    assert resolutions_in(agent.reviewed) == expected
    assert +agent.totals.statuses == Counter(each["status"] for each in expected.values())
    assert agent.totals.outcomes.total() == 2 * len(verdicts)
    by_work = agent.ballots
    ballots = [ballot for of_work in by_work.values() for ballot in of_work]
    assert [each.excluded for each in ballots] == [
        is_excluded.get(each.reviewer.lower(), False) for each in ballots
    ]
    assert agent.totals.warnings[EXCLUDED] == sum(each.excluded for each in ballots)
    for each in ballots:
        each.excluded = False
    assert by_work == Agent(*verdicts).ballots


@pytest.mark.parametrize(
    "value", [b"", b"{}", b'{"reviewer":"r1","excluded":true,"time":"2026-01-01T00:00:00"}']
)
def test_a_malformed_exclusion_is_a_dead_letter_and_excludes_nobody(value):
    agent = Agent(verdict(sts=True))
    send(agent, exclusion("r1") | {"value": value})
    [letter] = agent.letters
    assert letter.message.startswith("exclusion: ")
    assert agent.answer() == (True, "single", 1)


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59.999999Z"])
def test_an_exclusion_that_could_not_be_stored_or_reversed_is_refused(time):
    agent = Agent()
    send(
        agent,
        exclusion("r1") | {"value": json.dumps({"reviewer": "r1", "excluded": True, "time": time}).encode()},
    )
    assert [each.message for each in agent.letters] == [
        f"exclusion: it cannot be from the year {int(time[:4])}"
    ]


def test_exclusions_that_outgrow_their_row_are_refused_and_halt_nothing():
    agent = Agent(verdict("W1", "r130", sts=True))
    for number in range(131):
        send(agent, exclusion(f"r{number}", why="𝛼" * 2000))
    assert {each.code for each in agent.letters} == {"too_large"}
    assert agent.answer() == (True, "single", 1)


@pytest.mark.asyncio
async def test_an_exclusion_holds_everywhere_until_it_is_reversed(new_site, tmp_path):
    async def reviewed(site):
        return resolutions_in((await site.read("reviewed"))["reviewed"])

    site = new_site()
    ids = [f"W{number}" for number in range(1, 10)]
    await site.send(*map(work, ids))
    await site.run_once()
    hers = [verdict(each, "R 3", sts=False) for each in ids] + [verdict("W2", "r 3", final=True, sts=False)]
    theirs = [verdict(each, "r1", sts=True) for each in ids[1:]]
    await send_verdicts(site, *hers, *theirs)

    unknown = await lead(site, "reviewers exclude", "r3", status=1)
    assert "No reviewer named 'r3' has a verdict or a link. Choose from R 3, r1." in unknown.err
    done = await lead(site, "reviewers exclude", "R 3", "--why", "at random")
    assert "is now excluded. Her verdicts on 9 works do not count." in done.err
    assert await reviewed(site) == resolutions_of(theirs)
    await new_token(site, "r 3")
    assert [row["excluded"] for row in (await lead(site, "reviewers list", "--format", "jsonl")).lines()] == [
        True
    ]
    assert "was already excluded" in (await lead(site, "reviewers exclude", "r 3")).err
    assert len(await site.read_topic(f"{site.prefix}.verdicts")) == len([*hers, *theirs]) + 1
    for topic in ("works.reviewed", "changelog.verdicts"):
        public = [each.value or b"" for each in await site.read_topic(f"{site.prefix}.{topic}")]
        assert not any(b"r 3" in value.lower() or b"at random" in value for value in public)

    copy = new_site(partitions=2)
    await site.command("backup", tmp_path / "backup")
    await copy.command("restore", tmp_path / "backup", "--partitions", 2)
    assert await reviewed(copy) == resolutions_of(theirs)
    assert "is included again" in (await lead(copy, "reviewers include", "r 3")).err
    assert await reviewed(copy) == resolutions_of([*hers, *theirs])

    # A command that is killed has sent this one message, or nothing.
    await send_verdicts(site, exclusion("r1"), verdict("W1", "r1", sts=True))
    assert (await lead(site, "verdicts export")).out == ""
    assert await reviewed(site) == {}
    kept = (await lead(site, "verdicts export", "--each")).out.splitlines()
    assert [json.loads(line)["excluded"] for line in kept] == [True] * (len(hers) + len(theirs) + 1)
