"""A harvest's report: what came in, what it changed, and the flags that say it deserves a look."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Final

from msgspec import Meta, Struct, structs

from stream_app.harvests.log import TakenFile
from stream_app.stats.harvest_rows import CHANGE, MOVE, REFUSAL, RELABELLED, HarvestOutcome, Share
from stream_app.stats.totals import largest_first

# To count as many, some messages must be at least this number, and this share of the harvest.
_MANY: Final = 10
_LARGE_SHARE: Final = 0.05
_OUTCOMES: Final = [outcome.value for outcome in HarvestOutcome]


class Flag(StrEnum):
    """A reason to look at a harvest."""

    MANY_REFUSED = "many_refused"
    MANY_MOVED = "many_moved"
    NEW_MODEL = "new_model"


FLAG_MEANINGS: Final[Mapping[Flag, str]] = {
    Flag.MANY_REFUSED: f"At least {_MANY} of its messages, and {_LARGE_SHARE:.0%} of them, were refused.",
    Flag.MANY_MOVED: f"At least {_MANY} of its messages, and {_LARGE_SHARE:.0%} of them, moved a work.",
    Flag.NEW_MODEL: "It is the first to bring a model version, after the deployment had another.",
}


class HarvestRow(Struct):
    """What one harvest's messages did. Each message has one of the six outcomes from `new` to `refused`."""

    name: str
    first: Annotated[datetime, Meta(description="The earliest timestamp of its messages.")]
    last: Annotated[datetime, Meta(description="The latest.")]
    messages: int
    new: Annotated[int, Meta(description="The work was on no route.")]
    revised: int
    unchanged: Annotated[int, Meta(description="A repeat, or the withdrawal of a work that is not there.")]
    stale: Annotated[int, Meta(description="A newer message about the work came first.")]
    withdrawn: int
    refused: int
    relabelled: Annotated[int, Meta(description="Revisions with another label or vote from a teacher.")]
    moved: Annotated[int, Meta(description="Revisions that changed the work's route.")]
    flags: list[Flag]


class HarvestFile(Struct):
    """A file that a harvest took."""

    name: str
    sha256: str
    records: Annotated[int, Meta(description="Those that were read from it, refused ones included.")]


class HarvestReport(HarvestRow):
    """A harvest's row, with its details."""

    changes: Annotated[dict[str, int], Meta(description="The relabelled works, by question.")]
    moves: Annotated[dict[str, dict[str, int]], Meta(description="The moved works, by old route and new.")]
    refusals: Annotated[dict[str, int], Meta(description="The refused messages, by code.")]
    files: list[HarvestFile]
    new_model_versions: Annotated[list[str], Meta(description="Those that gave it the flag `new_model`.")]


class DayRow(Struct):
    """The outcomes of all the messages whose timestamp is on one day, in UTC."""

    day: str
    new: int
    revised: int
    unchanged: int
    stale: int
    withdrawn: int
    refused: int


def row_of(name: str, total: Share, new_models: Sequence[str]) -> HarvestRow:
    """Make a harvest's row from the sum of its shares."""
    counts = total.counts
    new, revised, unchanged, stale, withdrawn, refused = outcomes = outcomes_in(total)
    messages = sum(outcomes)
    moved = sum([count for what, count in counts.items() if what.startswith(MOVE)])
    many = max(_MANY, _LARGE_SHARE * messages)
    raised = {Flag.MANY_REFUSED: refused >= many, Flag.MANY_MOVED: moved >= many, Flag.NEW_MODEL: new_models}
    return HarvestRow(
        name=name,
        first=to_the_second(total.first),
        last=to_the_second(total.last),
        messages=messages,
        new=new,
        revised=revised,
        unchanged=unchanged,
        stale=stale,
        withdrawn=withdrawn,
        refused=refused,
        relabelled=counts.get(RELABELLED, 0),
        moved=moved,
        flags=[flag for flag, applies in raised.items() if applies],
    )


def report_of(
    name: str, total: Share, new_models: Sequence[str], files: Iterable[TakenFile]
) -> HarvestReport:
    """Make a harvest's report from the sum of its shares."""
    details = defaultdict[str, dict[str, int]](dict)
    moves = defaultdict[str, dict[str, int]](dict)
    for what, count in largest_first(total.counts).items():
        kind, *words = what.split()
        if kind == MOVE:
            moves[words[0]][words[1]] = count
        elif words:
            details[kind][words[0]] = count
    return HarvestReport(
        **structs.asdict(row_of(name, total, new_models)),
        changes=details[CHANGE],
        moves=dict(moves),
        refusals=details[REFUSAL],
        files=[HarvestFile(file.name, file.sha256, file.records) for file in files],
        new_model_versions=sorted(new_models),
    )


def outcomes_in(share: Share) -> list[int]:
    """A share's count of each `HarvestOutcome`."""
    return [share.counts.get(outcome, 0) for outcome in _OUTCOMES]


def to_the_second(milliseconds: int) -> datetime:
    """A timestamp as a report gives it."""
    return datetime.fromtimestamp(milliseconds // 1000, UTC)
