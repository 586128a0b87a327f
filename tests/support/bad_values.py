"""Values that are no work, each with the start of its code and message."""

from tests.support.records import SAMPLE_LINES, work

CLEAN = SAMPLE_LINES[0]


def with_score(text):
    return CLEAN.replace(b'"teacher_disagreement_score":0.002776769', b'"teacher_disagreement_score":' + text)


SCORE = "invalid_field: prediction.teacher_disagreement_score: should be"
BAD = {
    "empty": (b"", "not_json: record: empty. A withdrawal needs a null value"),
    "text": (b"hello", "not_json: record: not JSON"),
    "cut off": (CLEAN[:900], "not_json: record: the JSON is cut off"),
    "cut inside a character": (
        '{"id":"W1","title":"é'.encode()[:-1],
        "not_json: record: the JSON is cut off",
    ),
    "two records": (CLEAN + CLEAN, "not_json: record: not JSON (trailing characters"),
    "array": (b"[" + CLEAN + b"]", "not_json: record: an array, not a JSON object"),
    "null": (b"null", "not_json: record: null, not a JSON object. A withdrawal needs a null"),
    "number": (b"7", "not_json: record: a number, not a JSON object"),
    "latin-1": (
        '{"id":"W1","title":"Montréal"}'.encode("latin-1"),
        "not_json: record: not UTF-8 (0xe9 at byte 25)",
    ),
    **{
        encoding: ('{"id":"W1"}'.encode(encoding), "not_json: record: UTF-16 or UTF-32, not UTF-8")
        for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")
    },
    "high surrogate": (b'{"id":"W1","title":"\\ud83d!"}', "not_json: record: half of a surrogate pair"),
    "low surrogate": (b'{"id":"W1","title":"\\ude00"}', "not_json: record: half of a surrogate pair"),
    "NaN in an unknown field": (b'{"id":"W1","x":[NaN]}', "not_json: record: NaN and Infinity are not JSON"),
    "NaN after many capitals": (b'{"id":"W1","title":"%b","x":NaN}' % (b"N" * 40), "not_json: record: NaN"),
    "Infinity": (b'{"id":"W1","title":"In","x":Infinity}', "not_json: record: NaN and Infinity are not JSON"),
    "-Infinity, indented": (
        b'{"id":"W1",\n"x":-Infinity}',
        "not_json: record: NaN and Infinity are not JSON",
    ),
    "no id": ({"title": "A title"}, "missing_id: id: missing"),
    "no id and a bad field": ({"year": "x"}, "missing_id: id: missing"),
    "error body": ({"error": "Not found"}, "missing_id: id: missing; this is an API error: 'Not found'"),
    "page": ({"meta": {}, "results": []}, "missing_id: id: missing; this is a page of results"),
    "CloudEvent": (
        {"specversion": "1.0", "id": "W1", "type": "work.changed", "data": work("W1")},
        "not_a_work: record: a CloudEvent, not a work. Send its data",
    ),
    "Connect": (
        {"schema": {"type": "struct"}, "payload": work()},
        "not_a_work: record: a Kafka Connect envelope, not a work. Set value.converter.schemas.enable=false.",
    ),
    "Connect's null": ({"schema": None, "payload": None}, "not_a_work: record: a Kafka Connect envelope"),
    "Debezium": (
        {"before": None, "after": work(), "op": "u"},
        "not_a_work: record: a Debezium change event, not a work. Add the transform io.debezium.",
    ),
    "Debezium in Connect": (
        {"schema": {}, "payload": {"before": work(), "after": None, "op": "d"}},
        "not_a_work: record: a Debezium event in a Kafka Connect envelope",
    ),
    "another envelope": (
        {"id": "W1", "type": "update", "body": work("W1")},
        "not_a_work: record: an envelope, with a work in its member 'body'",
    ),
    "deleted row": (work(__deleted="true"), "not_a_work: record: a row marked __deleted, not a work. A with"),
    "deleted, with blanks": (
        {"id": "W1", "year": "", "__deleted": True},
        "not_a_work: record: a row marked",
    ),
    "departure": ({"id": "W1", "revision": 2, "moved_to": "review"}, "not_a_work: record: a line of `tail`"),
    "dead letter": (
        {"code": "not_json", "message": "", "topic": "works", "partition": 0, "offset": 1, "value": ""},
        "not_a_work: record: a dead letter as `tail` and `export` print it",
    ),
    "verdict": (
        {"id": "W1", "include": True, "by": "a"},
        "not_a_work: record: not a work: beside its id it has 'include', 'by', and no field of a record.",
    ),
    "broken JSON column": (
        {"id": "W1", "prediction_json": '{"model_'},
        "invalid_field: prediction: should be an object",
    ),
    "numeric id": ({"id": 123}, "missing_id: id: 123 is not a work's id"),
    "null id": ({"id": None}, "missing_id: id: null is not a work's id"),
    "author's id": ({"id": "A123"}, "missing_id: id: 'A123' is not a work's id"),
    "other digits": ({"id": "W١٢٣"}, "missing_id: id: 'W١٢٣' is not a work's id"),
    "NaN score": (with_score(b"NaN"), f"{SCORE} a finite number, not NaN"),
    "infinite score": (with_score(b"1e999"), f"{SCORE} a finite number"),
    "score as text": (with_score(b'"0.5"'), f"{SCORE} a valid number, not '0.5'"),
    "score as boolean": (with_score(b"true"), f"{SCORE} a valid number, not true"),
    "score over 1": (with_score(b"1.01"), f"{SCORE} less than or equal to 1, not 1.01"),
    "negative score in a vector": (
        work(prediction={"genre_scores_gemma": [0, 0, -0.1, 0, 0, 0, 0, 0, 1]}),
        "invalid_field: prediction.genre_scores_gemma[2]: should be greater than or equal to 0, not -0.1",
    ),
    "short vector": (
        work(prediction={"domain_scores_codex": [1]}),
        "invalid_field: prediction.domain_scores_codex: has 1 scores, but this model has 6",
    ),
    "no flag score": (
        work(prediction={"about_ca_topic_score_codex": None}),
        "invalid_field: prediction.about_ca_topic_score_codex: this model always gives a score",
    ),
    "empty prediction": ({"id": "W1", "prediction": {}}, "invalid_field: prediction.model_version: missing"),
    "year as text": (work(year="2015"), "invalid_field: year: should be a whole number"),
    "fractional count": (work(cited_by=1.5), "invalid_field: cited_by: should be a whole number"),
    "flag as number": (work(is_retracted=1), "invalid_field: is_retracted: should be a valid boolean, not 1"),
    "list of names": (
        work(ca_institutions=["A"]),
        "invalid_field: ca_institutions: should be a valid string",
    ),
    "nested": (
        work(direct_labels=[{}, {"confidence": []}]),
        "invalid_field: direct_labels[1].confidence: should",
    ),
    "category": (
        work(prediction={"consensus_categories": ["sts"]}),
        "inconsistent_prediction: prediction.consensus_categories: 'sts' is a consensus, but not a candidate",
    ),
    "flag": (
        work(prediction={"about_ca_topic_consensus": True}),
        "inconsistent_prediction: prediction.about_ca_topic_consensus",
    ),
    "axis": (
        work(prediction={"genre_consensus": "review"}),
        "inconsistent_prediction: prediction.genre_consensus",
    ),
    "size": (work(abstract="x" * 524_288), "too_large: record: 527,"),
    "nesting": (b'{"id":"W1","x":' + b"[" * 100_000, "too_large: record: nested more than 200 levels deep"),
    "venue": (work(venue="v" * 1001), "too_large: venue: a name is over the limit of 1,000 characters"),
    "institution": (work(ca_institutions="A; " + "i" * 1001), "too_large: ca_institutions: a name is over"),
    "institutions": (
        work(ca_institutions="; ".join(map(str, range(10_001)))),
        "too_large: ca_institutions: 10,001 names is over the limit of 10,000",
    ),
    "list": (
        work(direct_labels=[{}] * 1001),
        "too_large: direct_labels: List should have at most 1000 items, not 1001",
    ),
    "label": (
        work(prediction={"genre_codex": "g" * 201}),
        "too_large: prediction.genre_codex: String should",
    ),
}
