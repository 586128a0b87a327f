"""The floor: what pydantic's validation alone costs. It shows how fast the machine is at the moment."""

import statistics
import time
from typing import Final

from benchmarks.feed import valid_records
from stream_app.records.models import Work

_GAP_SECONDS: Final = 0.5
_RECORDS: Final = 200


class Floor:
    """Samples the floor all through a run, since a shared machine's speed drifts. It uses 1% of a core."""

    def __init__(self) -> None:
        self._values = [value for _, value in valid_records(_RECORDS)]
        self._samples: list[float] = []
        self._due = 0.0

    def sample_if_due(self) -> None:
        if time.monotonic() < self._due:
            return
        began = time.thread_time()
        for value in self._values:
            Work.model_validate_json(value)
        self._samples.append((time.thread_time() - began) / _RECORDS * 1e6)
        self._due = time.monotonic() + _GAP_SECONDS

    @property
    def microseconds(self) -> float:
        self.sample_if_due()
        return statistics.harmonic_mean(self._samples)  # Speeds add up over a run, and costs do not.
