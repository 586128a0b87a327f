"""`abstracts fetch` against Kafka and a local OpenAlex, and what exports and `show` make of its topic."""

import asyncio
import csv
import io
import json
import signal

import rispy

from tests.review.abstracts.openalex_server import inverted
from tests.support import clients, commands
from tests.support.records import GENRE_DIFFERS, work
from tests.support.waiting import until

KEY = "s3cret-k3y"
TEXT = '=Résumé with <i>markup</i>, "quotes" and p<0.05'
PLAIN = '=Résumé with markup, "quotes" and p<0.05'


async def test_a_fetch_resumes_and_its_abstracts_outlast_revisions(site, openalex, background):
    urgent, own, synthetic, none, merged, unknown, malformed = (f"W{number}" for number in range(901, 908))
    ordinary = [f"W{number}" for number in range(1, 221)]
    await site.send(
        *(work(each, lang="en") for each in (*ordinary, none, unknown, malformed)),
        work(merged, lang="en", doi="https://doi.org/10.1/merged"),
        work(urgent, like=GENRE_DIFFERS, lang="en"),
        work(own, lang="en", abstract="Its own."),
        work(synthetic, lang="en", synthetic=True),
        work("W999", lang="fr"),
    )
    await site.run_once()
    openalex.key, openalex.dois = KEY, {"10.1/merged": "W1"}
    openalex.works = {each: inverted(f"About {each}") for each in (*ordinary, own, synthetic, "W999")}
    openalex.works |= {urgent: inverted(TEXT), none: None, malformed: {"a": [-1]}}
    command = ("abstracts", "fetch", *site.flags, "--openalex-url", openalex.url, "--lang", "en")
    environment = {"METACAN_OPENALEX_KEY": f"{KEY}\n", "METACAN_LOG_LEVEL": "debug"}

    async def fetch(*arguments, status=0):
        result = await asyncio.to_thread(commands.run, *command, *arguments, status=status, env=environment)
        assert KEY not in result.out + result.err
        return result.err

    async def stored():
        messages = await site.read_topic(site.topic("abstracts"))
        return {key.decode(): json.loads(each.value) for key, each in clients.current(messages).items()}

    said = await fetch("--dry-run")
    assert "227 works: 225 to ask for, 1 with an abstract, 1 synthetic." in said
    assert (openalex.requests, site.topic("abstracts") in site.admin.topics(site.prefix)) == ([], False)

    openalex.budget = 1
    said = await fetch(status=1)
    assert "Stored 100 abstracts. That leaves 125 works" in said
    assert "budget at OpenAlex is spent" in said
    assert (await stored()).keys() == {urgent, *ordinary[:99]}

    openalex.budget, openalex.requests = 100, []
    openalex.mishaps += [None, lambda request: asyncio.Future()]
    interrupted = background(*command, env=environment)
    await until(lambda: len(openalex.requests) == 2, lambda: interrupted.log)
    assert await interrupted.stop(signal.SIGINT) == 1
    assert "Stored 100 abstracts. That leaves 25 works" in interrupted.log

    said = await fetch(status=1)
    assert "Stored 22 abstracts. OpenAlex has none for 1 work. It has merged 1 work" in said
    assert f"does not know 1 work ({unknown})" in said
    assert f"malformed or too large for 1 work ({malformed})" in said
    messages = await stored()
    texts = {each: f"About {each}" for each in ordinary} | {urgent: TEXT, merged: "About W1"}
    assert {key: each["abstract"] for key, each in messages.items()} == texts | {none: None}
    assert {key: each["merged_into"] for key, each in messages.items() if "merged_into" in each} == {
        merged: "W1"
    }

    openalex.works |= {none: inverted("Added later"), malformed: inverted("Mended")}
    unconfirmed = {"id": merged, "abstract": None, "fetched": "2026-01-01T00:00:00Z"}  # As once after a 404.
    await site.send_to(
        site.topic("abstracts"), {"key": merged, "value": json.dumps(unconfirmed)}, partitioner="murmur2"
    )
    assert "1 known to have none" in await fetch()
    assert openalex.listed[-1] == [merged, unknown, malformed]
    await fetch("--again", "--top", 225)  # The works with the two highest ids are below that.
    assert openalex.listed[-1] == [none]

    await site.send(work(urgent, like=GENRE_DIFFERS, cited_by=999), work("W2", abstract="Now its own."))
    await site.run_once()
    expected = texts | {none: "Added later", malformed: "Mended", own: "Its own.", "W2": "Now its own."}
    for options in ((), ("--blind",)):
        lines = (await site.command("export", "all", *options)).lines()
        assert {each["id"]: each["abstract"] for each in lines if each.get("abstract")} == expected
        sourced = {each["id"] for each in lines if each.get("abstract_source") == "openalex"}
        assert sourced == expected.keys() - {own, "W2"}
    [row] = csv.DictReader(io.StringIO((await site.command("export", "review", "--format", "csv")).out))
    [entry] = rispy.loads((await site.command("export", "review", "--format", "ris")).out)
    assert (row["abstract"], entry["abstract"]) == (f"'{PLAIN}", PLAIN)
    assert PLAIN in (await site.command("show", urgent)).out
