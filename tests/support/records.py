"""Records to test with."""

import copy
import json
from pathlib import Path

from stream_app.policy.model import Policy
from stream_app.records.parsing import parse_record
from stream_app.triage.rules import enrich, triage_record

ROOT = Path(__file__).parents[2]
SAMPLES_FILE = ROOT / "samples" / "works.jsonl"
SAMPLE_LINES = SAMPLES_FILE.read_bytes().splitlines()
SAMPLES = {work["id"]: work for work in map(json.loads, SAMPLE_LINES)}

ACCEPTED, DESIGN_DIFFERS, GENRE_DIFFERS, BOTH_DIFFER, INSUFFICIENT = SAMPLES


def work(work_id=None, *, like=ACCEPTED, prediction=..., **fields):
    """A sample with changes. A dict for `prediction` changes some of its fields, and None removes it."""
    record = copy.deepcopy(SAMPLES[like]) | {"id": work_id or like} | fields
    if prediction is not ...:
        record["prediction"] = prediction and record["prediction"] | prediction
    return record


def encoded(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode()


def triage_of(record, policy=None):
    """The `triage` member as a consumer would read it."""
    parsed = parse_record(encoded(record))
    return json.loads(enrich(parsed, triage_record(parsed, policy or Policy())))["triage"]


def with_codex_score(head_index, score):
    """The accepted sample's category scores, with one of them replaced."""
    scores = list(SAMPLES[ACCEPTED]["prediction"]["category_scores_codex"])
    scores[head_index] = score
    return scores
