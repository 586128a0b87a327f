"""Finding the lanes that a work in review matches."""

import functools
import json
from collections.abc import Mapping

from stream_app.policy.model import Policy
from stream_app.triage.filters.definitions import Filterable
from stream_app.triage.filters.matching import BadFilter, Filters, values_of
from stream_app.triage.result import Triage


class Lanes:
    """A policy's lanes, with their filters parsed. Raises ValueError for a value that a filter refuses."""

    def __init__(self, settings: Mapping[str, Mapping[str, object]]) -> None:
        self._lanes: list[tuple[str, Filters]] = []
        for lane, filters in settings.items():
            given = {name: value if isinstance(value, list) else [value] for name, value in filters.items()}
            try:
                self._lanes.append((lane, Filters(**given)))
            except BadFilter as bad:
                raise ValueError(f"lanes.{lane}.{bad.name}: {bad.problem}") from None
        self._in_use = {name for _, filters in self._lanes for name in filters.wanted}

    def matching(self, work: Filterable, triage: Triage) -> tuple[str, ...]:
        """Name the lanes whose filters a work passes. Each of its values is read once, for all lanes."""
        values = values_of(work, triage, self._in_use)
        return tuple([lane for lane, filters in self._lanes if filters.admit_values(values)])


def lanes_of(policy: Policy) -> Lanes:
    """Return a policy's lanes, which are parsed only once."""
    return _parsed(policy.lanes_as_json)


@functools.lru_cache(maxsize=4)
def _parsed(settings: str) -> Lanes:
    return Lanes(json.loads(settings))
