"""`tail`."""

import asyncio
import contextlib
import select
import sys
import time
from enum import StrEnum
from typing import Annotated, Final

import msgspec

from stream_app.cli.command import option
from stream_app.cli.options import Destination, TargetOptions
from stream_app.cli.terminal import printable, shortened
from stream_app.export.tail import tail_of
from stream_app.export.text import plain_text
from stream_app.messages import KafkaRecord
from stream_app.pipeline.dead_letters import DeadLetter, read_dead_letter
from stream_app.pipeline.decide import WITHDRAWN
from stream_app.pipeline.route import Departure, RoutedWork, read_departure, read_routed
from stream_app.topology import DEAD_LETTER

_Event = RoutedWork | Departure | DeadLetter

_PIPE_CHECK_SECONDS: Final = 0.2
_TITLE_LENGTH: Final = 80


class TailFormat(StrEnum):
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
            batches = tail_of(deployment.cluster, deployment.topic(route), None if from_start else last)
            async with contextlib.aclosing(batches):
                async for records in batches:
                    for record in records:
                        if event := _event_of(record, route):
                            out.write((_as_text(event, record) if as_text else _as_json(event)) + b"\n")
                    out.flush()


async def _raise_when_unread(descriptor: int) -> None:
    """A write would find that `head` has gone, but a quiet topic gives nothing to write."""
    poller = select.poll()
    poller.register(descriptor, select.POLLERR | select.POLLHUP)
    while not any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0)):
        await asyncio.sleep(_PIPE_CHECK_SECONDS)
    raise BrokenPipeError


def _event_of(record: KafkaRecord, route: str) -> _Event | None:
    message = record.message()
    if route == DEAD_LETTER:
        return read_dead_letter(message)
    return read_departure(message) if record.value is None else read_routed(record.value)


def _as_json(event: _Event) -> bytes:
    if isinstance(event, RoutedWork):
        return event.value
    return msgspec.json.encode(event.as_json() if isinstance(event, DeadLetter) else event)


def _as_text(event: _Event, record: KafkaRecord) -> bytes:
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
