"""`triage`, which needs no Kafka."""

import sys
from collections import Counter
from typing import Annotated

from stream_app.cli import report
from stream_app.cli.command import option
from stream_app.cli.options import PolicyOption
from stream_app.cli.reading import FileReading, Files
from stream_app.cli.terminal import Progress, counted, say
from stream_app.triage.decision import decide, enrich
from stream_app.triage.policy import Policy


def triage(
    files: Files,
    *,
    summary: Annotated[bool, option("summary", "Print counts by route and reason instead.")] = False,
    policy: PolicyOption,
) -> int:
    """Decide routes without Kafka. Prints the enriched records as JSON Lines."""
    policy, reading = policy or Policy(), FileReading(files)
    routes: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    with Progress("Reading", beside_output=not summary) as progress:
        for chunk in reading.chunks():
            for _, record in reading.parse(chunk):
                if record is None:
                    continue
                decision = decide(record, policy)
                if summary:
                    routes[decision.route] += 1
                    reasons.update(decision.reasons)
                else:
                    sys.stdout.buffer.write(enrich(record, decision) + b"\n")
            sys.stdout.buffer.flush()
            reading.show(progress)
    if summary:
        heading = (
            f"{counted(reading.records, 'record')}, {reading.refused:,} refused, under policy {policy.id}"
        )
        report.show(report.heading(heading), report.routes(routes), report.reasons(reasons), report.CAVEAT)
    elif reading.refused:
        say(f"{reading.refused:,} of {counted(reading.records, 'record')} refused.", style="yellow")
    elif not reading.records:
        say("There are no records in the input.", style="yellow")
    return 1 if reading.refused else 0
