"""The `verdicts import` command, which takes reviewers' decisions from files."""

import asyncio
import shlex
from collections.abc import Sequence
from typing import Annotated, Final

import typer

from stream_app.cli.command import Option, usage_errors
from stream_app.cli.guide import guide_or_default
from stream_app.cli.options import TargetOptions
from stream_app.cli.record_files import Encoding
from stream_app.cli.terminal import Progress, say, tally
from stream_app.cli.waiting import resolve_waiting
from stream_app.errors import Denied, Failure
from stream_app.files.threads import in_daemon_thread
from stream_app.kafka.writing import PartitionedMessage
from stream_app.records.refusal import Refusal
from stream_app.review.imports import sending
from stream_app.review.imports.entries import Defaults, Findings
from stream_app.review.imports.excluded_lines import exclusions_to_send
from stream_app.review.imports.history import AnswerHistory
from stream_app.review.imports.importing import AnswerOutcome, Plan, plan_import
from stream_app.review.imports.returned_files import read_returned
from stream_app.topology import VERDICTS, Deployment
from stream_app.triage.filters import one_of
from stream_app.triage.wording import counted
from stream_app.verdicts.exclusions import Exclusions
from stream_app.verdicts.verdict import reviewer_key, reviewer_name

_MOST_LISTED: Final = 50
_HELD_OUT: Final = (
    "What is outdated is held out. If the file is right, import it again with --overwrite. "
    "If not, empty or correct those cells."
)


async def import_(
    files: Annotated[
        list[str],
        typer.Argument(
            help="Sheets, JSON Lines, exports of ASReview or Rayyan, or - for stdin.", metavar="FILE"
        ),
    ],
    *,
    reviewer: Annotated[
        str | None, Option("Whose answers they are, where a file does not say.", metavar="NAME")
    ] = None,
    question: Annotated[
        str | None, Option("The yes-or-no question that a tool's decisions answer.", metavar="NAME")
    ] = None,
    final: Annotated[bool, Option("The answers are an adjudicator's rulings.")] = False,
    overwrite: Annotated[bool, Option("Also send the answers that may be outdated.")] = False,
    ignore_column: Annotated[
        list[str] | None, Option("A column that only looks like answers.", metavar="NAME")
    ] = None,
    dry_run: Annotated[bool, Option("Print what would change, and send nothing.")] = False,
    encoding: Encoding = None,
    target: TargetOptions,
) -> int:
    """Take reviewers' answers in, and make them count. Importing a file again changes nothing."""
    try:
        name = None if reviewer is None else reviewer_name(reviewer)
    except Refusal as problem:
        raise typer.BadParameter(str(problem)) from None
    async with target.existing() as deployment:
        guide = await guide_or_default(deployment)
        yes_or_no = [code for code, each in guide.questions.items() if not each.labels]
        with usage_errors("--question: "):
            asked = None if question is None else one_of(question, yes_or_no, "yes-or-no question")
        defaults = Defaults(name, asked, final, ignore_column or (), deployment.clock, guide)
        returned = await in_daemon_thread(lambda: _read(files, defaults, encoding))
        deployment = await sending.with_verdicts_topic(deployment, create=not dry_run)
        with Progress("Reading earlier verdicts") as progress:
            history = await sending.read_history(deployment, returned, progress.show)
        exclusions = exclusions_to_send(returned, history, lambda message: say(message, "yellow"))
        unknown = await _unknown_works(deployment, history, returned)
        plan = plan_import(returned, history, overwrite=overwrite, unknown=unknown)
        _report(plan, returned)
        has_excluded = _warn_of_excluded(returned, history.exclusions)
        if dry_run or not plan.messages:
            say("Nothing was sent.")
        elif exclusions:  # First, so that an import that is cut short leaves none of her answers counting.
            await sending.send(deployment, [(None, each.message()) for each in exclusions])
        refused = 0 if dry_run else await _send_and_resolve(deployment, plan.messages, has_excluded)
    return int(plan.needs_a_decision or refused > 0 or any(file.lacks_answers for file in returned))


def _read(paths: Sequence[str], defaults: Defaults, encoding: str | None) -> list[Findings]:
    """Read every file before anything is sent, so that a mistake imports nothing."""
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


def _warn_of_excluded(returned: Sequence[Findings], exclusions: Exclusions) -> bool:
    """Name the files' reviewers who are excluded, and return whether there are any."""
    people = {reviewer_key(name): name for file in returned for name in file.people}
    excluded = [name for name in people.values() if name in exclusions]
    for name in excluded:
        way_back = f"`metacan-stream reviewers include {shlex.quote(name)}` makes them count."
        say(f"{name} is excluded, so those answers are stored but do not count. {way_back}", "yellow")
    return bool(excluded)


async def _unknown_works(
    deployment: Deployment, history: AnswerHistory, returned: Sequence[Findings]
) -> set[str]:
    """Find the ids that no work has. One that has verdicts already is taken to be right."""
    ids = history.without_verdicts()
    if not ids:
        return set()
    try:
        with Progress("Looking the works up") as progress:
            unknown = await sending.unknown_among(deployment, ids, progress.show)
    except Denied as denial:
        say(f"The ids are not checked against the works. {denial}", "yellow")
        return set()
    if unknown is None:
        say("No work has been routed here yet, so the ids are not checked.", "yellow")
        return set()
    lines = (entry for file in returned for entry in file.entries if entry.timing.is_of_json)
    if kept := {entry.verdict.id: entry.place for entry in lines if entry.verdict.id in unknown}:
        work_id, place = next(iter(kept.items()))
        which = f"{counted(len(kept), 'id')} that no work has, such as {work_id} at {place}"
        say(f"The lines of JSON name {which}. Their verdicts are kept, as any program's are.", "yellow")
    return unknown


def _report(plan: Plan, returned: Sequence[Findings]) -> None:
    for outcome, remarks in plan.remarks.items():
        shown = remarks[:_MOST_LISTED] if outcome is AnswerOutcome.CHANGED else remarks
        for remark in shown:
            say(remark, None if outcome is AnswerOutcome.CHANGED else "yellow")
        if len(remarks) > len(shown):
            say(f"… and {len(remarks) - len(shown):,} more {outcome}.")
    always = (AnswerOutcome.NEW, AnswerOutcome.CHANGED, AnswerOutcome.KNOWN, AnswerOutcome.REFUSED)
    occurring = (each for each in AnswerOutcome if each in always or plan.answers[each])
    say(f"Answers: {tally(plan.answers, occurring)}.")
    if plan.notes:
        say(f"Notes: {tally(plan.notes, (each for each in AnswerOutcome if plan.notes[each]))}.")
    if plan.renewed:
        say(f"Already known, but to be sent with a later time: {plan.renewed:,}.", "dim")
    if plan.under_other_title:
        advice = "If the works were read again, --overwrite records that."
        say(f"Already known, but under another title: {plan.under_other_title:,}. {advice}")
    if copied := sum(file.copied for file in returned):
        say(f"Left out: {counted(copied, 'decision')} that ASReview copied. Those works are still to review.")
    if plan.remarks[AnswerOutcome.OUTDATED]:
        say(_HELD_OUT, "yellow")


async def _send_and_resolve(
    deployment: Deployment, messages: Sequence[PartitionedMessage], has_excluded: bool
) -> int:
    """Send verdicts, and wait until every waiting one is resolved. Returns how many of ours were refused."""
    try:
        offsets = await sending.send(deployment, messages)
    except (Failure, asyncio.CancelledError):
        say("Some answers may not have been sent. Run the same command again to finish.", "yellow")
        raise
    if messages:
        say(f"Sent {counted(len(messages), 'verdict')} to {deployment.topology.name(VERDICTS)}.")
    try:
        caution = await resolve_waiting(deployment)
    except asyncio.CancelledError:
        say("The answers are kept, but may not count yet. Run the same command again to finish.", "yellow")
        raise
    refusals = [each async for each in sending.refusals(deployment, offsets)]
    for refusal in refusals:
        say(refusal, "yellow")
    if refusals:
        refused = counted(len(refusals), "verdict")
        say(f"A worker refused {refused}. Mend the cause, and import the file again.", "red")
    elif caution:
        say(caution, "yellow")
    elif messages and not has_excluded:
        say("What was sent counts now.")
    return len(refusals)
