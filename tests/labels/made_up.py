"""A catalog and a sample whose true answers are known, and that never saw Kafka."""

import functools
import json
from datetime import timedelta

import msgspec

from stream_app.accuracy.drawing import draw_sample
from stream_app.accuracy.plan import Allocation, DrawPlan, parse_strata
from stream_app.devkit.synthetic import synthetic_works
from stream_app.labels.certificate import certify
from stream_app.labels.rows import Labeller
from stream_app.messages import KafkaRecord
from stream_app.topology import REVIEWED
from stream_app.triage.filters import Filters, Wanted
from stream_app.verdicts.resolution import resolve
from tests.accuracy.made_up import NOW, answered, ballots_of
from tests.support.catalogs import indexed, message_of
from tests.support.records import encoded
from tests.support.routed import routed_bytes

HEAD = "about_ca_topic"
ASKED = ["genre", HEAD]
ALL = Wanted(Filters())
LATER = int(1000 * (NOW + timedelta(days=1)).timestamp())
RECORDS = {each["id"]: each for each in synthetic_works(1400, seed=7) if each["prediction"]}
OLD = [*RECORDS][:1200]
NEW = [*RECORDS][1200:]


def truth(work_id):
    """Codex is right about the genre, and either teacher's yes is."""
    prediction = RECORDS[work_id]["prediction"]
    return {"genre": prediction["genre_codex"], HEAD: prediction[f"{HEAD}_candidate"]}


@functools.cache
def original(work_id):
    return routed_bytes(encoded(RECORDS[work_id]))


def changed(work_id, *, since=1, labelled=1, prediction=(), **members):
    """A later version of a work, with the times at which it came to its route and got its labels."""
    record = RECORDS[work_id] | members | {"prediction": RECORDS[work_id]["prediction"] | dict(prediction)}
    work = routed_bytes(encoded(record)) if prediction or members else original(work_id)
    return msgspec.structs.replace(work, since=since, labelled=labelled)


def catalog(works=(), answers=()):
    """The old works, with these versions in their place or beside them, and people's answers."""
    current = {work_id: original(work_id) for work_id in OLD} | {work.id: work for work in works}
    messages = [message_of(work, at) for at, work in enumerate(current.values())]
    for work_id, ballots in ballots_of(dict(answers)).items():
        resolution = msgspec.json.encode(resolve(work_id, ballots))
        messages.append(KafkaRecord(REVIEWED, 0, 0, 0, work_id.encode(), resolution, []))
    return indexed(messages)


def drawn(size=400, wanted=ALL, strata="route", allocation=Allocation.PROPORTIONAL):
    plan = DrawPlan(size, parse_strata([strata]), allocation, ASKED, 2, seed=1)
    with catalog() as snapshot:
        return draw_sample(snapshot, "audit", plan, wanted, NOW).sample


def true_answers(sample):
    return {work.id: dict.fromkeys(("r1", "r2"), truth(work.id)) for work in sample.works}


def certified(sample, works=(), answers=None, wanted=ALL, min_reviewers=1, questions=ASKED, max_error=0.05):
    """Returns the certificate, the rows by id, and their contents."""
    answers = true_answers(sample) if answers is None else answers
    with catalog(works, answers) as snapshot:
        evidence = answered(sample, ballots_of(answers))
        certificate = certify(snapshot, evidence, wanted, questions, max_error, min_reviewers)
        labeller = Labeller(questions, min_reviewers)
        slots = snapshot.wanted(wanted).nonzero()[0]
        rows = map(labeller.row, snapshot.works(slots), certificate.certified[slots].tolist())
        return certificate, {row["id"]: json.loads(json.dumps(row)) for row in rows}, labeller.contents
