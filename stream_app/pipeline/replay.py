"""What the worker would do with a dead letter, found out by running the worker's own step on it."""

from stream_app.pipeline.arrivals import Arrival
from stream_app.pipeline.messages import FORWARDING, size_of, stamped
from stream_app.pipeline.step import Outcome, Step, Surroundings
from stream_app.triage.policy import Policy


def rehearse(
    letter: Arrival, ledger_row: bytes | None, surroundings: Surroundings, policy: Policy
) -> Outcome:
    if size_of(stamped(letter.message, letter.stamp, replayed=True)) > surroundings.room[FORWARDING]:
        return Outcome.REFUSED
    step = Step(
        surroundings, policy, surroundings.owner_of(letter.work_id), lambda _, keys: [None] * len(keys)
    )
    return step.settle(letter, ledger_row)
