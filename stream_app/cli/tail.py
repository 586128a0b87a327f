"""The `tail` command, which follows a route or the dead letters."""

import asyncio
import contextlib
import sys
import time
from typing import Annotated, Final, Literal

import typer

from stream_app.cli.command import Option
from stream_app.cli.filters import (
    FilterOptions,
    check_answers,
    check_letter_filters,
    samples_in,
    smallest_topic,
)
from stream_app.cli.options import Destination, OfVerdicts, TargetOptions, role_of
from stream_app.cli.streams import is_unread
from stream_app.cli.terminal import printable, shortened
from stream_app.cli.waiting import resolve_or_warn
from stream_app.export.tail import Event, EventDecoder, as_json, raise_when_deleted, tail_of
from stream_app.messages import KafkaRecord
from stream_app.records.text import plain_text
from stream_app.routing.changes import WITHDRAWN
from stream_app.routing.dead_letters import DeadLetter
from stream_app.routing.routed import Departure, RoutedWork
from stream_app.topology import DEAD_LETTER
from stream_app.triage.filters import FROM_VERDICTS
from stream_app.triage.result import Route
from stream_app.verdicts.judgements import Judgements

_PIPE_CHECK_SECONDS: Final = 0.2
_TITLE_LENGTH: Final = 80


async def tail(
    route: Destination,
    *,
    form: Annotated[
        Literal["text", "jsonl"] | None,
        Option("By default text on a terminal, and jsonl elsewhere.", name="format"),
    ] = None,
    last: Annotated[int, Option("Start with this many past messages.", min=0)] = 10,
    from_start: Annotated[bool, Option("Start with all of them.")] = False,
    wanted: FilterOptions,
    verdicts: OfVerdicts = False,
    target: TargetOptions,
) -> None:
    """Follow a route, a lane or the dead letters until stopped. Shows the works that leave too.

    --status, --answer and --retitled test a work when its record comes, so a verdict alone prints nothing.
    """
    if route == DEAD_LETTER:
        check_letter_filters(wanted, verdicts=verdicts)
    if wanted.lanes and route != Route.REVIEW:
        raise typer.BadParameter("only works in review are in a lane")
    role = role_of(route, verdicts=verdicts)
    as_text = form == "text" if form else sys.stdout.isatty()
    out = sys.stdout.buffer
    with contextlib.suppress(asyncio.CancelledError):
        async with target.existing() as deployment, asyncio.TaskGroup() as tasks:
            cluster = deployment.cluster
            await check_answers(deployment, wanted)
            judgements = None
            if FROM_VERDICTS.intersection(wanted.filters.wanted):
                await resolve_or_warn(deployment)
                judgements = Judgements(cluster, target.topology)
            if samples := await samples_in(deployment, wanted):
                wanted = wanted.among({work.id for sample in samples for work in sample.works})
            topic, wanted = await smallest_topic(deployment, role, wanted)
            tasks.create_task(_raise_when_unread(out.fileno()))
            tasks.create_task(raise_when_deleted(cluster, topic))
            decoder = EventDecoder(route, wanted, judgements)
            batches = tail_of(cluster, topic, None if from_start else last, decoder)
            async with contextlib.aclosing(batches):
                async for records in batches:
                    for record in records:
                        if event := decoder.event_of(record):
                            out.write(_as_text(event, record, route) if as_text else as_json(event))
                    out.flush()


async def _raise_when_unread(descriptor: int) -> None:
    """Raise when the output's reader has gone. A write would notice, but a quiet topic causes none."""
    while not is_unread(descriptor):
        await asyncio.sleep(_PIPE_CHECK_SECONDS)
    raise BrokenPipeError


def _as_text(event: Event, record: KafkaRecord, route: str) -> bytes:
    match event:
        case DeadLetter(code=code, message=message, stamp=stamp):
            line = f"{code}  partition {stamp.partition} offset {stamp.offset}  {message}"
        case Departure(id=work_id, moved_to=moved_to) if moved_to == route:
            line = f"{work_id:<11}  no longer matches, but is still on {route}"
        case Departure(id=work_id, moved_to=moved_to):
            line = f"{work_id:<11}  {moved_to if moved_to == WITHDRAWN else f'moved to {moved_to}'}"
        case RoutedWork(id=work_id, fields=fields):
            triage = fields.triage
            title = shortened(plain_text(fields.title), _TITLE_LENGTH)
            if triage.previous_route is None:
                change = "new"
            else:
                change = "revised" if triage.previous_route is triage.route else "moved in"
            priority = "" if triage.priority is None else f"{triage.priority:.2f}  "
            reasons = ", ".join(triage.reasons)
            line = f"{work_id:<11}  {change:<8}  {priority}{title or '(no title)'}  [{reasons}]"
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.timestamp / 1000))
    return f"{when}  {printable(line)}\n".encode()
