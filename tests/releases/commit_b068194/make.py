"""Makes this fixture anew: `python -m tests.releases.commit_b068194.make`.

Commit b068194 stores a small deployment that people have reviewed, backs it up, and prints and serves it.
"""

import asyncio
import json
from random import Random

from aiokafka.partitioner import murmur2

from tests.releases import outputs
from tests.releases.commit_b068194 import names
from tests.releases.commit_b068194.names import FIXTURE, synthetic_verdict
from tests.releases.making import make_empty, save_printed, save_served, site_of, slimmed
from tests.releases.state_folders import RECORD_AGENT, VERDICT_AGENT, save_state
from tests.releases.topics import save_topics
from tests.review.abstracts.openalex_server import inverted, serving
from tests.support import commands
from tests.support.lanes import toml_of
from tests.support.records import encoded
from tests.support.reviewing import call
from tests.support.verdicts import send_verdicts

COMMIT = "b068194"
SYNTHETIC_WORKS = 24
POLICY = "[weights]\nretracted = 0.6\n" + toml_of(names.LANES)
QUESTIONS = ("--ask", "metaresearch,genre")


async def route_works(site):
    """Route the samples by the default policy, apply one with lanes, and route synthetic works by that."""
    generated = commands.run("generate", SYNTHETIC_WORKS, "--seed", 1, program=site.program).lines()
    works = [slimmed(record) | {"id": f"W{number}"} for number, record in enumerate(generated, 1)]
    await site.run_once("-", stdin=(site.source / "samples" / "works.jsonl").read_bytes())
    await site.apply_policy(POLICY)
    await site.run_once("-", stdin=b"\n".join(map(encoded, works)))


async def fetch_abstracts(site):
    async with serving() as openalex:
        openalex.works[names.WITH_ABSTRACT] = inverted("A synthetic abstract, with an accent: résumé.")
        openalex.works["W900"] = inverted("The synthetic abstract of the work that another was merged into.")
        openalex.merged[names.MERGED] = "/works/W900"
        await site.command("abstracts", "fetch", "--openalex-url", openalex.url, env={"no_proxy": "*"})


async def add_reviewers(site):
    """Add four reviewers, and revoke one. Returns their tokens, by name."""
    tokens = {}
    for name in (names.REVIEWER, "r2", names.ADJUDICATOR, names.REVOKED_REVIEWER):
        role = ["--adjudicator"] if name == names.ADJUDICATOR else []
        link = (await site.command("reviewers", "add", name, *role)).out
        tokens[name] = link.strip().partition("#")[2]
    await site.command("reviewers", "revoke", names.REVOKED_REVIEWER)
    return tokens


async def send_and_resolve(site, verdicts, partitions_off=0):
    """Send each verdict to its work's partition, or to one that is this many further, and resolve them."""
    messages = []
    for verdict in verdicts:
        owner = murmur2(verdict["id"].encode()) & 0x7FFFFFFF
        partition = (owner + partitions_off) % site.partitions
        messages.append({"key": verdict["id"], "value": encoded(verdict), "partition": partition})
    await send_verdicts(site, *messages)
    await site.run_once()


async def give_every_kind_of_verdict(site):
    await send_and_resolve(
        site,
        [
            synthetic_verdict(names.AGREED, "r1", 10, metaresearch=False, genre="empirical"),
            synthetic_verdict(names.AGREED, "r2", 11, metaresearch=False, genre="empirical"),
            synthetic_verdict(names.IN_CONFLICT, "r1", 12, "A synthetic note, en français.", sts=True),
            synthetic_verdict(names.IN_CONFLICT, "r2", 13, sts=False),
            synthetic_verdict(names.ADJUDICATED, "r1", 14, genre="review"),
            synthetic_verdict(names.ADJUDICATED, "r2", 15, genre="unsure"),
            synthetic_verdict(names.TAKEN_BACK, "r1", 16, metaresearch=True),
            synthetic_verdict(names.WITHDRAWN, names.REVOKED_REVIEWER, 17, metaresearch=True),
        ],
    )
    await send_and_resolve(
        site,
        [
            synthetic_verdict(names.ADJUDICATED, names.ADJUDICATOR, 20, final=True, genre="review"),
            synthetic_verdict(names.TAKEN_BACK, "r1", 21, metaresearch=None),
            synthetic_verdict(names.REFUSED, "r2", 22, genre="no such label"),
        ],
    )
    await site.command("withdraw", names.WITHDRAWN)
    # Alone, since `load_topics` cannot reproduce two transactions that overlap on the forwarding topic.
    await send_and_resolve(site, [synthetic_verdict(names.FORWARDED, "r2", 30, sts=True)], partitions_off=1)
    sheet = f"id,metaresearch\n{names.FROM_A_SHEET},yes\n".encode()
    await site.command("verdicts", "import", "-", "--reviewer", "r2", stdin=sheet)


async def draw_and_judge_samples(site):
    """Draw two samples, and have two reviewers agree on each of their works."""
    named = "\n".join(f"W{number}" for number in range(1, 10)).encode()  # These keep the verdicts above.
    designs = {
        "simple": ("--size", 4, "--route", "review"),
        "stratified": ("--size", 10, "--strata", "route", "--allocation", "equal"),
    }
    drawn = set()
    for name, design in designs.items():
        draw = ("sample", "draw", name, *design, *QUESTIONS, "--seed", 1, "--exclude", "-")
        await site.command(*draw, stdin=named)
        shown = await site.command("sample", "show", name, "--format", "jsonl")
        drawn |= {row["id"] for row in shown.lines()}

    random = Random(1)
    verdicts = []
    for work_id in sorted(drawn):
        answers = {"metaresearch": random.random() < 0.3, "genre": random.choice(["empirical", "review"])}
        for reviewer in ("r1", "r2"):
            verdicts.append(synthetic_verdict(work_id, reviewer, 100 + len(verdicts), **answers))
    await send_and_resolve(site, verdicts)


async def open_queues(site):
    """Leave two queues open, one of which stores a list of ids, and one closed."""
    await site.command("queue", "open", "recent", "--lane", "recent", *QUESTIONS)
    await site.command("queue", "open", "unseen", "--status", "unreviewed", "--ask", "sts", "--reviewers", 1)
    await site.command("queue", "open", "closed", "--route", "review")
    await site.command("queue", "close", "closed")


async def answer_on_the_page(site, token):
    server = await site.start_worker().ready(site.partitions)
    answer = {"id": names.FROM_THE_PAGE, "answers": {"genre": "empirical"}, "synthetic": True}
    status, reply = await call(server, "/api/verdicts", token, answer)
    assert status == 200, reply
    await server.stop()
    await site.run_once()


async def replies_of_a_worker(site, token):
    worker = await site.start_worker().ready(site.partitions)
    await worker.caught_up()
    await outputs.until_tasks_are_ready(worker, token)
    replies = await outputs.served(worker, names.SAMPLE_PATHS)
    for path in names.REVIEW_PATHS:
        replies[path] = outputs.reply(*await call(worker, path, token))
    del replies["/api/review"]["body"]["questions"]  # Their wording is for people, and may change.
    return replies


async def main():
    async with site_of(COMMIT, names.PREFIX) as site:
        make_empty(FIXTURE)
        await route_works(site)
        await fetch_abstracts(site)
        tokens = await add_reviewers(site)
        await give_every_kind_of_verdict(site)
        await draw_and_judge_samples(site)
        await open_queues(site)
        await answer_on_the_page(site, tokens[names.REVIEWER])

        names.TOKENS.write_text(json.dumps(tokens, indent=1) + "\n")
        save_state(site, RECORD_AGENT, FIXTURE / "state")
        save_state(site, VERDICT_AGENT, FIXTURE / "verdict-state")
        save_topics(site, FIXTURE)
        await site.command("backup", names.BACKUP)
        await save_printed(site, names.COMMANDS, FIXTURE)
        save_served(await replies_of_a_worker(site, tokens[names.REVIEWER]), FIXTURE)


if __name__ == "__main__":
    asyncio.run(main())
