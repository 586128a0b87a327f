"""Samples and answers that never saw Kafka."""

import json
from collections import Counter
from datetime import UTC, datetime

import msgspec

from stream_app.accuracy.answers import answers_of
from stream_app.accuracy.estimates import estimates_of
from stream_app.accuracy.report import report_of
from stream_app.accuracy.request import Request
from stream_app.accuracy.sample import AnsweredSample, Design, Sample, SampledWork, Stratum
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.resolution import resolve
from stream_app.verdicts.verdict import Verdict
from tests.support.guides import TEAMS_GUIDE

NOW = datetime(2027, 1, 12, tzinfo=UTC)


def design_of(
    strata, questions=("genre",), *, name="pilot", draw="d1", seed=1, by=("lang",), reviewers=2, filters=()
):
    return Design(draw, name, NOW, dict(filters), seed, [*by], "equal", strata, [*questions], reviewers)


def sample_of(works, populations, questions=("genre",), **design):
    """`works` has each routed work with the name of its stratum."""
    sizes = Counter(stratum for _, stratum in works)
    strata = [Stratum(name, population, sizes[name]) for name, population in populations.items()]
    design = design_of(strata, questions, **design)
    stored = [
        SampledWork(
            design.draw,
            w.id,
            w.fields.triage.route,
            name,
            sizes[name] / populations[name],
            msgspec.Raw(w.value),
        )
        for w, name in works
    ]
    return Sample(design, stored)


def with_triage(work, change):
    """A routed work whose `triage` is as `change` leaves it."""
    record = json.loads(work.value)
    change(record["triage"])
    return msgspec.structs.replace(work, value=json.dumps(record, separators=(",", ":")).encode())


def ballots_of(answers, excluded=(), **members):
    """`answers` has, by id and then by reviewer, the answers to each question. `judge` gives rulings."""
    ballots = {work_id: Ballots(revision=1) for work_id in answers}
    for work_id, by_reviewer in answers.items():
        for reviewer, given in by_reviewer.items():
            ballots[work_id].cast(
                Verdict(work_id, reviewer, given, NOW, final=reviewer == "judge", **members)
            )
        for ballot in ballots[work_id].each:
            ballot.excluded = ballot.reviewer in excluded
    return ballots


def answered(sample, ballots, choices=TEAMS_GUIDE.choices, **lacks):
    resolutions = {work_id: found for work_id, each in ballots.items() if (found := resolve(work_id, each))}
    readable = {} if lacks.get("lacks_ballots") else ballots
    return AnsweredSample(
        sample, answers_of(sample.design.questions, resolutions, readable, choices), **lacks
    )


def report_on(sample, answers, *, may_read_ballots=True, left_out=None, **options):
    lacks = {"lacks_ballots": not may_read_ballots, "left_out": left_out}
    return report_of(answered(sample, ballots_of(answers), **lacks), **options)


def estimates_on(sample, answers, request=None, **options):
    return estimates_of(answered(sample, ballots_of(answers)), request or Request(**options))
