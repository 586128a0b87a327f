"""The `verdicts import` command, which takes reviewers' decisions from files."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Final

import typer

from stream_app.cli.command import option
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.publish import Encoding
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Denied, Failure
from stream_app.ingest.publish import in_daemon_thread
from stream_app.kafka.snapshot import whole_snapshot_of
from stream_app.kafka.writing import Addressed, publisher
from stream_app.records.refusal import Refusal
from stream_app.records.vocabulary import HEADS
from stream_app.review.losses import WHAT_TO_DO, lost_topic
from stream_app.review.verdicts import reviewer_key, reviewer_name
from stream_app.topology import VERDICTS, WORKS, Deployment, find, with_topics
from stream_app.triage.filters import one_of

if TYPE_CHECKING:
    from stream_app.screening.entries import Defaults, Findings
    from stream_app.screening.importing import History, Plan

_AT_ONCE: Final = 10_000
_MOST_LISTED: Final = 50


async def import_(
    files: Annotated[
        list[str],
        typer.Argument(
            help="Sheets, JSON Lines, exports of ASReview or Rayyan, or - for stdin.", metavar="FILE"
        ),
    ],
    *,
    reviewer: Annotated[
        str | None, option("reviewer", "Whose answers they are, where a file does not say.", metavar="NAME")
    ] = None,
    question: Annotated[
        str | None, option("question", "The head that a tool's include or exclude answers.", metavar="HEAD")
    ] = None,
    final: Annotated[bool, option("final", "The answers are an adjudicator's rulings.")] = False,
    overwrite: Annotated[bool, option("overwrite", "Also send the answers that seem outdated.")] = False,
    dry_run: Annotated[bool, option("dry-run", "Print what would change, and send nothing.")] = False,
    encoding: Encoding = None,
    target: TargetOptions,
) -> int:
    """Send reviewers' answers to the verdicts topic. Importing a file again changes nothing."""
    from stream_app.screening.entries import Defaults
    from stream_app.screening.importing import History, Outcome, plan_import

    try:
        name = None if reviewer is None else reviewer_name(reviewer)
        defaults = Defaults(name, None if question is None else one_of(question, HEADS, "head"), final)
    except (Refusal, ValueError) as problem:
        raise typer.BadParameter(str(problem)) from None
    returned = await in_daemon_thread(lambda: _read(files, defaults, encoding))
    async with target.existing() as deployment:
        deployment = await _with_verdicts_topic(deployment, create=not dry_run)
        if lost := await lost_topic(deployment.cluster, target.topology, VERDICTS):
            say(f"{lost} was deleted, so earlier answers and corrections are unknown. {WHAT_TO_DO}", "yellow")
        history = History(returned, int(time.time() * 1000))
        if deployment.has(VERDICTS):
            await _recall(deployment, history)
        plan = plan_import(returned, history, overwrite=overwrite)
        _report(plan, returned)
        if dry_run or not plan.messages:
            say("Nothing was sent.")
        else:
            await _send(deployment, plan.messages)
            say(await _what_follows(deployment, target))
    return 1 if plan.answers[Outcome.REFUSED] else 0


def _read(paths: Sequence[str], defaults: "Defaults", encoding: str | None) -> list["Findings"]:
    """Read every file before anything is sent, so that a mistake imports nothing."""
    from stream_app.screening.reading import read_returned

    returned = []
    for path in paths:
        try:
            found = read_returned(path, defaults, encoding, lambda message: say(message, "yellow"))
        except Failure as problem:
            raise Failure(f"{problem} Nothing was sent.") from None
        returned.append(found)
        if people := found.people:
            listed = ", ".join(
                f"{counted(n, 'work')} by {who}" for who, n in people.most_common(_MOST_LISTED)
            )
            say(f"{found.name}: {listed}.", "dim")
            if defaults.reviewer and reviewer_key(defaults.reviewer) not in map(reviewer_key, people):
                say(f"{found.name} names its own reviewers, so --reviewer is not used.", "yellow")
    return returned


async def _with_verdicts_topic(deployment: Deployment, *, create: bool) -> Deployment:
    """Only a deployment that lacks the topic needs the right to see its input, or to create anything."""
    cluster, topology = deployment.cluster, deployment.topology
    found = Deployment(cluster, topology, await cluster.topics([topology.name(VERDICTS)]))
    if found.has(VERDICTS):
        return await with_topics(found, VERDICTS)  # This checks that it keeps its messages.
    found = await find(cluster, topology, WORKS)
    return await with_topics(found, VERDICTS) if create else found


async def _recall(deployment: Deployment, history: "History") -> None:
    """A correction must not be missed, even behind another program's open transaction."""
    past = await whole_snapshot_of(deployment.cluster, deployment.topic(VERDICTS))
    size = past.size
    with Progress("Reading earlier verdicts") as progress:
        async for place, record in past.read():
            history.read(record)
            progress.show(place, size)


def _report(plan: "Plan", returned: Sequence["Findings"]) -> None:
    from stream_app.screening.importing import Outcome

    for outcome, remarks in plan.remarks.items():
        shown = remarks if outcome is Outcome.REFUSED else remarks[:_MOST_LISTED]
        for remark in shown:
            say(remark, None if outcome is Outcome.CHANGED else "yellow")
        if len(remarks) > len(shown):
            say(f"… and {len(remarks) - len(shown):,} more {outcome}.")
    always = (Outcome.NEW, Outcome.CHANGED, Outcome.KNOWN, Outcome.REFUSED)
    answers = (f"{plan.answers[each]:,} {each}" for each in Outcome if each in always or plan.answers[each])
    say(f"Answers: {', '.join(answers)}.")
    if plan.notes:
        say(f"Notes: {', '.join(f'{plan.notes[each]:,} {each}' for each in Outcome if plan.notes[each])}.")
    if plan.renewed:
        say(f"Already known, but to be sent with a later time: {plan.renewed:,}.", "dim")
    if copied := sum(file.copied for file in returned):
        say(f"Left out: {counted(copied, 'decision')} that ASReview copied. Those works are still to review.")
    if plan.remarks[Outcome.OUTDATED]:
        say("If the reviewer has really changed back to an outdated answer, import with --overwrite.")


async def _send(deployment: Deployment, messages: Sequence[Addressed]) -> None:
    async with publisher(deployment.cluster.connection, deployment.topic(VERDICTS)) as sender:
        try:
            for start in range(0, len(messages), _AT_ONCE):
                await sender.publish(messages[start : start + _AT_ONCE])
        except (Failure, asyncio.CancelledError):
            say("Some answers may not have been sent. Run the same command again to finish.", "yellow")
            raise
    say(f"Sent {counted(sender.sent, 'verdict')} to {sender.topic.name}.")


async def _what_follows(deployment: Deployment, target: Target) -> str:
    command = f"`metacan-stream run --once{target.as_flags()}` resolves them."
    with contextlib.suppress(Denied):
        await deployment.cluster.check_group(group := deployment.topology.verdict_group)
        is_running = await deployment.cluster.has_members(group)
        return (
            "A worker is running, and resolves them now."
            if is_running
            else f"No worker is running. {command}"
        )
    return f"Unless a worker is running, {command}"
