"""The `tail` command, which follows a route or the dead letters."""

import asyncio
import contextlib
import select
import sys
import time
from enum import StrEnum
from typing import Annotated, Final

from stream_app.cli.command import option
from stream_app.cli.options import Destination, TargetOptions
from stream_app.cli.terminal import printable, shortened
from stream_app.export.tail import Event, as_json, event_of, raise_when_deleted, tail_of
from stream_app.export.text import plain_text
from stream_app.messages import KafkaRecord
from stream_app.pipeline.dead_letters import DeadLetter
from stream_app.pipeline.decide import WITHDRAWN
from stream_app.pipeline.route import Departure, RoutedWork

_PIPE_CHECK_SECONDS: Final = 0.2
_TITLE_LENGTH: Final = 80


class TailFormat(StrEnum):
    """How `tail` prints each message."""

    TEXT = "text"
    JSONL = "jsonl"


async def tail(
    route: Destination,
    *,
    form: Annotated[
        TailFormat | None,
        option("format", "By default text on a terminal, and jsonl elsewhere.", case_sensitive=False),
    ] = None,
    last: Annotated[int, option("last", "Start with this many past messages.", min=0, metavar="N")] = 10,
    from_start: Annotated[bool, option("from-start", "Start with all of them.")] = False,
    target: TargetOptions,
) -> None:
    """Follow a route or the dead letters until stopped. Shows the works that move or are withdrawn too."""
    as_text = form is TailFormat.TEXT if form else sys.stdout.isatty()
    out = sys.stdout.buffer
    with contextlib.suppress(asyncio.CancelledError):
        async with target.existing(route) as deployment, asyncio.TaskGroup() as tasks:
            tasks.create_task(_raise_when_unread(out.fileno()))
            tasks.create_task(raise_when_deleted(deployment.cluster, deployment.topic(route)))
            batches = tail_of(deployment.cluster, deployment.topic(route), None if from_start else last)
            async with contextlib.aclosing(batches):
                async for records in batches:
                    for record in records:
                        if event := event_of(record, route):
                            out.write((_as_text(event, record) if as_text else as_json(event)) + b"\n")
                    out.flush()


async def _raise_when_unread(descriptor: int) -> None:
    """Raise when the output's reader has gone. A write would notice, but a quiet topic causes none."""
    poller = select.poll()
    poller.register(descriptor, select.POLLERR | select.POLLHUP)
    while not any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0)):
        await asyncio.sleep(_PIPE_CHECK_SECONDS)
    raise BrokenPipeError


def _as_text(event: Event, record: KafkaRecord) -> bytes:
    match event:
        case DeadLetter(code=code, message=message, stamp=stamp):
            line = f"{code}  partition {stamp.partition} offset {stamp.offset}  {message}"
        case Departure(id=work_id, moved_to=moved_to):
            line = f"{work_id:<11}  {moved_to if moved_to == WITHDRAWN else f'moved to {moved_to}'}"
        case RoutedWork(id=work_id, fields=fields):
            triage, title = fields.triage, shortened(plain_text(fields.title), _TITLE_LENGTH)
            if triage.previous_route is None:
                change = "new"
            else:
                change = "revised" if triage.previous_route is triage.route else "moved in"
            priority = "" if triage.priority is None else f"{triage.priority:.2f}  "
            reasons = ", ".join(triage.reasons)
            line = f"{work_id:<11}  {change:<8}  {priority}{title or '(no title)'}  [{reasons}]"
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.timestamp / 1000))
    return f"{when}  {printable(line)}".encode()
