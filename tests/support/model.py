"""What a sequence of input messages must leave behind, worked out without the product."""

from collections import Counter, defaultdict
from itertools import takewhile

from tests.support import recount


class Model:
    """Give it each work's messages in the order in which the work's owner sees them.

    It takes nothing from an overtaken message, so give fuller versions and rows in the order of their stamps.
    """

    def __init__(self):
        self.works = {}
        self.history = defaultdict(list)
        """For each work, its record at each revision, or None where that was a withdrawal."""
        self.brought_by = defaultdict(list)
        """The harvest of each entry of `history`."""
        self.outcomes = Counter()
        self.harvests = defaultdict(Counter)
        """The sum of `recount.effect`, by harvest."""
        self.route_of = recount.route_of
        """The policy. Another function is another policy."""
        self._policies = defaultdict(list)  # Of each entry of `history`.
        self._stamps = {}

    def apply(self, work_id, record, timestamp, partition, offset, harvest=None):
        is_newer = True
        if held := self._stamps.get(work_id):
            is_newer = offset > held[2] if partition == held[1] else timestamp >= held[0]
        current = self.works.get(work_id)
        record = record and recount.merged(current, record)
        if is_newer:
            self._stamps[work_id] = (timestamp, partition, offset)
        if record == current and (is_newer or record is not None):
            self.harvests[harvest]["unchanged"] += 1
            self.resubmit(work_id, record)
        elif not is_newer:
            self.harvests[harvest]["stale"] += 1
            self.outcomes["stale"] += 1
        else:
            self.replace(work_id, record, harvest)

    def replace(self, work_id, record, harvest):
        """Give a work another version, which keeps nothing of the current one, or withdraw it."""
        current = self.works.get(work_id)
        self.harvests[harvest] += recount.effect(current, record)
        self.outcomes["withdrawn" if record is None else "revised" if current else "new"] += 1
        self._write(work_id, record, harvest)
        self.works[work_id] = record
        if record is None:
            del self.works[work_id]

    def resubmit(self, work_id, record):
        """A copy that can replace nothing. If it is the current version, a new policy routes it anew."""
        if record and record == self.works.get(work_id) and self._policies[work_id][-1] is not self.route_of:
            self.outcomes["rerouted"] += 1
            self._write(work_id, record, self.brought_by[work_id][-1])
        else:
            self.outcomes["known"] += 1

    def _write(self, work_id, record, harvest):
        self.history[work_id].append(record)
        self.brought_by[work_id].append(harvest)
        self._policies[work_id].append(self.route_of)

    def lost_predictions(self):
        """The works that have no prediction, but have had one since they were last withdrawn."""
        return [
            work_id
            for work_id, record in self.works.items()
            if not record.get("prediction")
            and any(earlier.get("prediction") for earlier in takewhile(bool, self.history[work_id][::-1]))
        ]

    def expected_messages(self):
        """(id, revision, topic's route, where it went or None) for everything on the routed topics."""
        for work_id, versions in self.history.items():
            before = None
            for revision, record in enumerate(versions, 1):
                route = record and self._policies[work_id][revision - 1](record)
                if route:
                    yield work_id, revision, route, None
                if before and before != route:
                    yield work_id, revision, before, route or "withdrawn"
                before = route
