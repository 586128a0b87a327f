"""How long the review page's server takes to save an answer, with 20 reviewers and a million works.

The reviewers share one queue of all the works on review, in a deployment that has 50,000 verdicts already.
Each gives about three answers a second for a minute, and asks for her next works as the page does. A worker
resolves the verdicts meanwhile. It needs about 6 KB of disk for each record, in TMPDIR.
"""

import asyncio
import statistics
import sys
import time
from collections import defaultdict
from random import Random
from typing import Any, Final

import aiohttp

from benchmarks.accuracy import call
from benchmarks.broker import scratch_broker, send
from benchmarks.contenders import Product
from benchmarks.feed import Feed, id_of
from benchmarks.floor import Floor
from benchmarks.processes import running, until
from benchmarks.report import Report, parse_options
from stream_app.devkit.node import free_port
from tests.support.commands import PROGRAM
from tests.support.records import encoded
from tests.support.verdicts import verdict

_REVIEWERS: Final = 20
_SECONDS: Final = 60
_EARLIER_VERDICTS: Final = 50_000
_ANSWERS: Final = {"metaresearch": False, "genre": "empirical", "study_design": "observational"}
_TASK: Final = "queue/all"


async def review(port: int, tokens: list[str]) -> dict[str, list[float]]:
    """Returns the seconds that each request took, by its path."""
    times = defaultdict(list)
    http = aiohttp.ClientSession(f"http://127.0.0.1:{port}", raise_for_status=True)

    async def post(path: str, token: str, body: object) -> Any:
        began = time.monotonic()
        async with http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as response:
            reply = await response.json()
        times[path].append(time.monotonic() - began)
        return reply

    async def keep_answering(token: str, random: Random) -> None:
        while time.monotonic() < end:
            [first, *_] = (await post("/api/review/next", token, {"task": _TASK}))["works"]
            for question, answer in _ANSWERS.items():
                await asyncio.sleep(random.uniform(0.1, 0.5))
                answers = {"id": first["work"]["id"], "answers": {question: answer}, "synthetic": True}
                await post("/api/verdicts", token, answers)

    async with http:
        while True:
            try:
                await post("/api/review/next", tokens[0], {"task": _TASK})
                break
            except aiohttp.ClientResponseError:  # The catalog is catching up.
                await asyncio.sleep(1)
        end = time.monotonic() + _SECONDS
        await asyncio.gather(*(keep_answering(token, Random(seed)) for seed, token in enumerate(tokens)))
    return times


def measure(product: Product, report: Report, records: int) -> None:
    topic = product.topology.name("verdicts")
    ids = Random(0).sample(range(records), min(records, _EARLIER_VERDICTS) // 2)
    earlier = (verdict(id_of(number).decode(), who, **_ANSWERS) for number in ids for who in ("p1", "p2"))
    send(product.broker.producer(), topic, ((None, encoded(each | {"synthetic": True})) for each in earlier))
    call(product, "run", "--once", "--web-port", 0)
    call(product, "queue", "open", "all", "--route", "review", "--ask", ",".join(_ANSWERS))
    links = [call(product, "reviewers", "add", f"r{number}") for number in range(_REVIEWERS)]
    before = sum(product.broker.ends([topic]).values())

    serve = [*PROGRAM, "serve", "--review-only", "--web-port", product.port, *product.flags]
    with (
        running([*PROGRAM, "run", "--web-port", 0, *product.flags], product.folder / "worker.log"),
        running(serve, product.folder / "serve.log") as server,
    ):
        until(product.is_ready, "/readyz", server)
        times = asyncio.run(review(product.port, [link.decode().strip().partition("#")[2] for link in links]))
        report.figure("the server's peak memory", f"{server.peak_megabytes:.0f} MB")

    for path, what in (("/api/verdicts", "an answer is saved"), ("/api/review/next", "the next works come")):
        cuts = [1000 * each for each in statistics.quantiles(times[path], n=20)]
        found = f"median {cuts[9]:.0f} ms, 95% {cuts[-1]:.0f} ms, worst {1000 * max(times[path]):.0f} ms"
        if path == "/api/verdicts":
            report.target(what, found, "95% in 300 ms", cuts[-1] <= 300)
        else:
            report.figure(what, found)
    saved = len(times["/api/verdicts"])
    stored = sum(product.broker.ends([topic]).values()) - before
    results = report.checked([] if saved == stored else [f"{saved:,} were saved, and Kafka has {stored:,}"])
    report.figure("answers", f"{saved:,}, {results} (floor {Floor().microseconds:.1f} µs)")


def main() -> int:
    records = parse_options(__doc__, 1_000_000).records
    with scratch_broker(records * 6000) as broker:
        report = Report(records)
        product = Product(broker, "reviewing", free_port(), has_catalog=True)
        with product.deployed():
            send(broker.producer(), product.topology.name("works"), Feed().take(range(records)))
            call(product, "run", "--once", "--web-port", 0)
            measure(product, report, records)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
