"""Reads ASReview's decisions, without those that no person made.

Version 3 groups records whose title and abstract are equal once all but a-z and 0-9 is dropped. It shows only
the record whose index is the group's id, and copies the decision to the rest.
"""

import contextlib
import re
from datetime import UTC, datetime
from typing import Final, NamedTuple

from stream_app.files import cells
from stream_app.records.refusal import excerpt
from stream_app.review.imports.entries import Defaults, Findings
from stream_app.review.imports.rows import INDEX, LABEL, ReturnedRow

_VERSION_1: Final = "included"
_LABELS: Final = {1.0: True, 0.0: False, -1.0: None}
_IGNORED_IN_GROUPING: Final = re.compile("[^a-z0-9]+")
_ONLY_RELEVANT: Final = (
    "ASReview has left records out, and none here is irrelevant, so the rejections are missing. "
    "Export all records, and import that file"
)


class _Decision(NamedTuple):
    place: str
    work_id: str
    title: str
    is_relevant: bool
    reviewer: str
    note: str
    time: str | None
    was_shown: bool | None  # None if the file has no index, or no groups.


def is_asreview(record: ReturnedRow, defaults: Defaults) -> bool:
    """Whether ASReview wrote a record. A reviewer may add a column `included` to her sheet, too."""
    if LABEL in record.cells or _VERSION_1 not in record.cells:
        return LABEL in record.cells
    has_no_question = defaults.guide.questions.keys().isdisjoint(record.cells)
    return bool(defaults.question) or "asreview_ranking" in record.cells or has_no_question


class ASReview:
    """Gathers the decisions of one export, since a record cannot be judged without the rest of its group."""

    def __init__(self, name: str, found: Findings) -> None:
        self._name = name
        self._found = found
        self._groups: dict[object, list[_Decision]] = {}
        self._has_tags = False
        self._records = 0
        self._dataset_size = 0  # At least. ASReview numbers all its records from 0, exported or not.

    def read(self, record: ReturnedRow) -> None:
        """Note a record's decision, if it has one."""
        group = _number(record["asreview_group_id"])
        index = _number(record[INDEX])
        self._records += 1
        self._dataset_size = max(self._dataset_size, 0 if group is None else group + 1)
        label = record[LABEL if LABEL in record.cells else _VERSION_1]
        if not label and not record.problem:
            return
        try:
            work_id = record.work_id
            is_relevant = _label_of(label)
        except ValueError as problem:
            self._found.refuse(record.place, str(problem))
            return
        if is_relevant is None:
            return
        self._has_tags |= any(name.startswith("asreview_tag_") and record[name] for name in record.cells)
        notes = (
            record[name] for name in record.cells if name.startswith(("asreview_note", "exported_notes"))
        )
        decision = _Decision(
            record.place,
            work_id,
            record["title"],
            is_relevant,
            record["asreview_user_name"],
            "\n".join(filter(None, notes)),
            _time_of(record["asreview_time"]),
            None if group is None or index is None else index == group,
        )
        # The time keeps apart the groups of joined exports, whose ids all start at 0.
        key = _likeness(record) if group is None else group, record["asreview_time"]
        self._groups.setdefault(key, []).append(decision)

    def finish(self) -> None:
        """Take the decisions that a person made, and report the others."""
        # A program that has numbered the rows anew makes an index and a group's id equal only by chance.
        shown_by_group = ({each.was_shown for each in group} for group in self._groups.values())
        is_sound = all(True in each or False not in each for each in shown_by_group)
        for group in self._groups.values():
            shown = next((each for each in group if each.was_shown and is_sound), None)
            if len({each.work_id for each in group}) == 1 and group[0].was_shown is not False:
                shown = group[0]
            for each in group:
                self._settle(each, shown, group)
        decisions = {each.is_relevant for group in self._groups.values() for each in group}
        if decisions == {True} and self._records < self._dataset_size:
            self._found.refuse(self._name, _ONLY_RELEVANT)
        if self._has_tags:
            self._found.warn(f"{self._name}: ASReview's tags are not read.")

    def _settle(self, decision: _Decision, shown: _Decision | None, group: list[_Decision]) -> None:
        """Take a decision if it is about the work that ASReview showed for its group, and else report it."""
        found = self._found
        place, work_id, title, is_relevant, reviewer, note, time, was_shown = decision
        if shown is None:
            other = next((each.work_id for each in group if each.work_id != work_id), None)
            doubt = f"ASReview gave one decision to {work_id} and {other}" if other else "it may be a copy"
            cause = "has no index" if was_shown is None else "was numbered anew or lost rows"
            found.refuse(
                place,
                f"{doubt}, and the file does not tell which work was read, since it {cause}. "
                "Import ASReview's CSV or xlsx export, unchanged",
            )
        elif work_id == shown.work_id:
            found.add_cells(place, work_id, title, reviewer, {found.question: is_relevant}, note, time)
        else:
            found.copied += 1
            found.warn(f"{place}: {work_id} is left out. ASReview copied its decision from {shown.work_id}.")


def _label_of(cell: str) -> bool | None:
    with contextlib.suppress(ValueError, KeyError):
        return _LABELS[cells.number(cell)]
    with contextlib.suppress(ValueError):
        return cells.boolean(cell)
    raise ValueError(f"the label should be 1 or 0, not {excerpt(cell)}")


def _number(cell: str) -> int | None:
    with contextlib.suppress(ValueError):
        return cells.whole_number(cell)
    return None


def _time_of(cell: str) -> str | None:
    """Read an ISO time. One that a spreadsheet has rewritten, such as 01/02/27 15:04, is left out."""
    with contextlib.suppress(ValueError):
        time = datetime.fromisoformat(cell)
        return time.replace(tzinfo=time.tzinfo or UTC).isoformat()
    return None


def _likeness(record: ReturnedRow) -> str:
    """The text by which ASReview groups a record, for a file whose column of groups was deleted."""
    if not record["asreview_time"] or not record["title"]:
        return record.place
    return _IGNORED_IN_GROUPING.sub("", (record["title"] + record["abstract"]).lower())
