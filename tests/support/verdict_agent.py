"""The verdict agent's stages, on topics and tables that are kept in memory."""

import json
from collections import defaultdict

from msgspec.structs import astuple

from stream_app.messages import KafkaRecord
from stream_app.records.vocabulary import QUESTIONS
from stream_app.routing.dead_letters import read_dead_letter, send_dead_letters
from stream_app.stats.table import SummedTable
from stream_app.stats.totals import totals_of
from stream_app.verdicts.ballots import decode_ballots
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY
from stream_app.verdicts.stages import cast, count_verdicts, publish_resolutions, recount, validate_verdicts
from tests.support.stages import PARTITIONS, Table, Topic
from tests.support.verdicts import resolutions_in

NOW = 1_800_000_000_000  # 2027-01-15T08:00:00Z
MAX_BYTES = 1_000_000


class Agent:
    """Three partitions. What a batch forwards is handled at once."""

    def __init__(self, *verdicts, choices=QUESTIONS):
        self.choices = choices
        self.rows, self.reviewed, self.letters = defaultdict(dict), [], []
        for each in verdicts:
            self.send(each)

    def send(self, value, partition=0, timestamp=NOW, headers=(), topic="verdicts"):
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        fetched = [KafkaRecord(topic, partition, 0, timestamp, None, value, headers)]
        verdicts, forwarding, reviewed, letters = (
            Topic(name, PARTITIONS, MAX_BYTES) for name in ("verdicts", "forwarding", "reviewed", "letters")
        )
        ballots, totals = (Table(self.rows[name, partition], MAX_BYTES) for name in ("ballots", "totals"))
        exclusions = ballots.get_many([EXCLUSIONS_KEY])
        results = cast(validate_verdicts(fetched, verdicts, forwarding, NOW, self.choices), ballots)
        if ballots.get_many([EXCLUSIONS_KEY]) != exclusions:
            results += recount([*self.rows["ballots", partition]], ballots)
        publish_resolutions(results, reviewed)
        count_verdicts(results, totals)
        send_dead_letters(results, verdicts, letters)
        self.reviewed += reviewed.written[None]
        self.letters += map(read_dead_letter, letters.written[None])
        for owner, messages in forwarding.written.items():
            for _, value, headers in map(astuple, messages):
                self.send(value, owner, NOW, headers, "forwarding")

    @property
    def ballots(self):
        rows = (self.rows["ballots", partition].items() for partition in range(PARTITIONS))
        return {
            key.decode(): decode_ballots(row).each
            for some in rows
            for key, row in some
            if key != EXCLUSIONS_KEY
        }

    @property
    def totals(self):
        summed = SummedTable()
        for partition in range(PARTITIONS):
            summed.update(partition, self.rows["totals", partition])
        return totals_of(summed)

    def answer(self, question="sts"):
        return tuple(resolutions_in(self.reviewed)["W1"]["answers"][question].values())
