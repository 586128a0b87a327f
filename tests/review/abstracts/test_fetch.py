"""`abstracts fetch` against Kafka and a local OpenAlex, and what exports and `show` make of its topic."""

import asyncio
import csv
import io
import json
import signal

import pytest
import rispy

from tests.review.abstracts.openalex_server import inverted, serving
from tests.support import clients, commands
from tests.support.records import GENRE_DIFFERS, work
from tests.support.site import Site
from tests.support.waiting import until

KEY = "s3cret-k3y"
TEXT = '=Résumé with <i>markup</i>, "quotes" and p<0.05'
PLAIN = '=Résumé with markup, "quotes" and p<0.05'

# The tests share a deployment. Each fetches the works of one language, and so touches no other test's.
URGENT, OWN, SYNTHETIC = "W901", "W902", "W903"
ENGLISH = [f"W{number}" for number in range(1, 121)]
GERMAN = [f"W{number}" for number in range(201, 321)]
SPANISH = ["W401", "W402", "W403", "W404"]
ITALIAN = ["W501", "W502", "W503", "W504"]
REVISED, REPLACED, NEVER_ASKED = "W601", "W602", "W603"


@pytest.fixture(scope="module")
def deployment(broker, tmp_path_factory):
    site = Site(broker.address, tmp_path_factory.mktemp("abstracts"))
    languages = {"en": ENGLISH, "de": GERMAN, "es": SPANISH, "it": ITALIAN}
    works = [
        *(
            work(each, lang=lang, doi=f"https://doi.org/10.1/{each.lower()}")
            for lang, ids in languages.items()
            for each in ids
        ),
        work(URGENT, like=GENRE_DIFFERS, lang="en"),
        work(OWN, lang="en", abstract="Its own."),
        work(SYNTHETIC, lang="en", synthetic=True),
        work("W701", lang="nl"),
        work("W702", lang="nl", abstract="Its own."),
        work("W703", lang="nl", synthetic=True),
        work(REVISED, like=GENRE_DIFFERS, lang="fr"),
        work(REPLACED, lang="fr"),
        work(NEVER_ASKED, lang="fr", abstract="Its own."),
    ]
    try:
        asyncio.run(site.send(*works))
        asyncio.run(site.run_once())
        yield site
    finally:
        site.admin.delete(*site.admin.topics(site.prefix))


def fetch_command(site, openalex, lang):
    return ("abstracts", "fetch", *site.flags, "--openalex-url", openalex.url, "--lang", lang)


@pytest.fixture
def fetch(deployment, openalex):
    """Runs the command for the works in one language, and returns its standard error."""

    async def run(lang, *arguments, **options):
        command = fetch_command(deployment, openalex, lang)
        result = await asyncio.to_thread(commands.run, *command, *arguments, **options)
        assert KEY not in result.out + result.err
        return result.err

    return run


async def stored(site, ids):
    messages = clients.current(await site.read_topic(site.topic("abstracts")))
    return {each: json.loads(messages[each.encode()].value) for each in ids if each.encode() in messages}


def abstracts_for(ids):
    return {each: inverted(f"About {each}") for each in ids}


async def test_a_dry_run_counts_the_works_and_changes_nothing(deployment, openalex, fetch):
    topics = deployment.admin.topics(deployment.prefix).keys()
    assert "3 works: 1 to ask for, 1 with an abstract, 1 synthetic." in await fetch("nl", "--dry-run")
    assert openalex.requests == []
    assert deployment.admin.topics(deployment.prefix).keys() == topics


async def test_a_spent_budget_keeps_the_most_urgent_and_the_next_fetch_resumes(deployment, openalex, fetch):
    ids = [URGENT, *ENGLISH, OWN, SYNTHETIC]
    openalex.works = abstracts_for(ids)
    openalex.key = KEY
    openalex.budget = 1
    environment = {"METACAN_OPENALEX_KEY": f"{KEY}\n", "METACAN_LOG_LEVEL": "debug"}
    said = await fetch("en", status=1, env=environment)
    assert "Stored 100 abstracts. That leaves 21 works" in said
    assert "budget at OpenAlex is spent" in said
    assert [*await stored(deployment, ids)] == ids[:100]

    openalex.budget = 1
    assert "Stored 21 abstracts." in await fetch("en", env=environment)
    texts = {key: each["abstract"] for key, each in (await stored(deployment, ids)).items()}
    assert texts == {each: f"About {each}" for each in (URGENT, *ENGLISH)}


async def test_ctrl_c_keeps_what_was_fetched(deployment, openalex, background):
    openalex.works = abstracts_for(GERMAN)
    openalex.mishaps += [None, lambda request: asyncio.Future()]
    interrupted = background(*fetch_command(deployment, openalex, "de"))
    await until(lambda: len(openalex.requests) == 2, lambda: interrupted.log)
    assert await interrupted.stop(signal.SIGINT) == 1
    assert "Stored 100 abstracts. That leaves 20 works" in interrupted.log
    assert [*await stored(deployment, GERMAN)] == GERMAN[:100]


async def test_each_kind_of_answer_is_reported_and_only_a_usable_one_is_stored(deployment, openalex, fetch):
    none, merged, unknown, malformed = SPANISH
    openalex.works = {none: None, "W1": inverted(TEXT), malformed: {"a": [-1]}}
    openalex.dois = {f"10.1/{merged.lower()}": "W1"}
    said = await fetch("es", status=1)
    assert "Stored 1 abstract. OpenAlex has none for 1 work. It has merged 1 work" in said
    assert f"does not know 1 work ({unknown})" in said
    assert f"malformed or too large for 1 work ({malformed})" in said
    messages = await stored(deployment, SPANISH)
    assert {key: each["abstract"] for key, each in messages.items()} == {none: None, merged: TEXT}
    assert {key: each["merged_into"] for key, each in messages.items() if "merged_into" in each} == {
        merged: "W1"
    }


async def test_only_again_asks_for_a_work_that_is_known_to_have_no_abstract(deployment, openalex, fetch):
    none, unconfirmed, unknown, malformed = ITALIAN
    openalex.works = {none: None, malformed: {"a": [-1]}}
    await fetch("it", status=1)
    after_a_404 = {"id": unconfirmed, "abstract": None, "fetched": "2026-01-01T00:00:00Z"}
    message = {"key": unconfirmed, "value": json.dumps(after_a_404)}
    await deployment.send_to(deployment.topic("abstracts"), message, partitioner="murmur2")

    openalex.works = abstracts_for([none, unconfirmed, malformed])
    assert "1 known to have none" in await fetch("it")
    assert openalex.listed[-1] == [unconfirmed, unknown, malformed]
    await fetch("it", "--again", "--top", 2)
    assert openalex.listed[-1] == [none]
    texts = {key: each["abstract"] for key, each in (await stored(deployment, ITALIAN)).items()}
    assert texts == {each: f"About {each}" for each in (none, unconfirmed, malformed)}


class TestAfterARevision:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, deployment):
        async def fetch_and_revise():
            async with serving() as openalex:
                openalex.works = {REVISED: inverted(TEXT), REPLACED: inverted("Fetched.")}
                command = fetch_command(deployment, openalex, "fr")
                await asyncio.to_thread(commands.run, *command, env={"no_proxy": "*"})
            await deployment.send(
                work(REVISED, like=GENRE_DIFFERS, lang="fr", cited_by=999),
                work(REPLACED, lang="fr", abstract="Now its own."),
            )
            await deployment.run_once()

        asyncio.run(fetch_and_revise())
        return deployment

    @pytest.mark.parametrize("options", [(), ("--blind",)])
    async def test_a_fetched_abstract_stays_unless_the_record_has_its_own(self, site, options):
        lines = (await site.command("export", "all", "--lang", "fr", *options)).lines()
        assert {
            each["id"]: (each["abstract"], each.get("abstract_source") == "openalex") for each in lines
        } == {
            REVISED: (TEXT, True),
            REPLACED: ("Now its own.", False),
            NEVER_ASKED: ("Its own.", False),
        }

    async def test_csv_has_it_as_plain_text_that_is_no_formula(self, site):
        exported = await site.command("export", "review", "--lang", "fr", "--format", "csv")
        assert [row["abstract"] for row in csv.DictReader(io.StringIO(exported.out))] == [f"'{PLAIN}"]

    async def test_ris_has_it_as_plain_text(self, site):
        exported = await site.command("export", "review", "--lang", "fr", "--format", "ris")
        assert [entry["abstract"] for entry in rispy.loads(exported.out)] == [PLAIN]

    async def test_show_prints_it_as_plain_text(self, site):
        assert PLAIN in (await site.command("show", REVISED)).out
