"""Routed records without Kafka, and readers of our exports that we did not write."""

import csv
import io
import json

import rispy

from stream_app.policy.model import Policy
from stream_app.records.parsing import parse_record
from stream_app.routing.routed import read_routed
from stream_app.triage.rules import enrich, triage_record
from tests.support.records import GENRE_DIFFERS, encoded, work


def routed(work_id="W1", *, like=GENRE_DIFFERS, policy=None, **fields):
    return routed_bytes(encoded(work(work_id, like=like, **fields)), policy)


def routed_bytes(value, policy=None, previous_route=None):
    record = parse_record(value)
    return read_routed(enrich(record, triage_record(record, policy or Policy(), 1, previous_route)))


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def ids_in(text, form):
    if form == "csv":
        return [row["key"] for row in csv_rows(text)]
    if form == "ris":
        return [entry["accession_number"] for entry in rispy.loads(text)]
    return [json.loads(line)["id"] for line in text.split("\n") if line]
