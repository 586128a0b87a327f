"""The catalog's filters, orders and counts, against the same questions asked of each work in turn."""

import json
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.accuracy.sample import NoSuchSample
from stream_app.catalog.counts import count_by
from stream_app.catalog.details import details_of, works_named
from stream_app.catalog.snapshot import SORTS, TooSlow
from stream_app.devkit.synthetic import synthetic_works
from stream_app.messages import KafkaRecord, Message
from stream_app.policy.model import Lane, Policy
from stream_app.records.references import parse_reference
from stream_app.records.vocabulary import HEADS
from stream_app.review.page.queues import new_queue
from stream_app.routing.routed import read_routed
from stream_app.stats.rows import COLUMNS
from stream_app.triage.filters import COUNTED_BY, FILTERS, Filters, Wanted
from stream_app.triage.likelihood import head_scores
from stream_app.triage.result import Route
from tests.accuracy.made_up import sample_of
from tests.support import recount
from tests.support.catalogs import ids_of, indexed, message_of, rows_of
from tests.support.records import BOTH_DIFFER, encoded
from tests.support.routed import routed, routed_bytes

NAMES = [
    "Montréal",
    "MONTRÉAL",
    "MontrÃ©al",
    "Montreal",
    "R &amp; D",
    "R & D",
    "A, B",
    "Semicolon;",
    "\u200b",
    "'; --\0",
    "",
]
WORDS = ["Santé", "SANTE", "<i>salmon</i>", "covid-19", "Tromsø", "OR", "NEAR(", '"', "*", "研究", "co\xadop"]
WORDS += ["l’eau", "Ca²⁺", "Nylon™", "연구의", "ภาษาไทย"]
POLICY = Policy(lanes={"old": {"year": "-2015"}, "urgent": {"min_priority": 0.2}})
DAY_MS = 86_400_000
ANSWERS = [(True, "own=yes"), ("true", "own=yes"), (False, "own=no"), ("1", "own=1"), (None, "own=unsure")]


def awkward_works():
    random = Random(1)
    for number, record in enumerate(synthetic_works(150, seed=7)):
        record["id"] = f"W{random.choice((1, 10**15 - 75, 10**29)) + number}"
        record["title"] = random.choice(
            [None, " ".join(["A title on", *random.sample(WORDS, 3)]), record["title"]]
        )
        record["year"] = random.choice([None, 2010, 2015.0, 2020, -5])
        record["cited_by"] = random.choice([None, 0, 7])
        record["is_retracted"] = random.random() < 0.1
        for member in ("venue", "lang", "type", "field"):
            record[member] = random.choice([None, *NAMES])
        for member in ("ca_institutions", "funders"):
            record[member] = "; ".join(random.sample(NAMES, random.randrange(4)))
        if random.random() < 0.2:
            record["prediction"] |= {"genre_gemma": 'a:"b', "genre_consensus": None}
            record["prediction"]["candidate_categories"] += ["new", "about_ca_topic"]
            record["prediction"]["model_version"] = random.choice(["v9", "V9"])
        elif random.random() < 0.1:
            record["prediction"] = None
        previous = [None, *Route][number % 7 % 4]
        work = routed_bytes(encoded(record), POLICY, previous)
        work.harvest = ("", "march", "March", "2027-01-12", "2020")[number % 5]
        work.change = (None, "relabelled", "metadata", "policy")[number % 4] if previous else "new"
        work.since = random.randrange(4) * DAY_MS
        work.status = ("unreviewed", "agreed", "conflict")[number % 3]
        if number % 3:
            answer, term = ANSWERS[number % 5]
            resolved = {
                "answer": answer,
                "status": "agreed" if answer is not None else "unresolved",
                "reviewers": 2,
            }
            answers = {"own": resolved, "sts": {"answer": None, "status": "conflict", "reviewers": 2}}
            work.resolution = encoded(
                {"id": work.id, "revision": 1, "status": work.status, "answers": answers}
            )
            work.answers = (term,)
        if number % 2:
            work.titles = b"[2,[[1,5]]]"  # It had another title until after the time of its resolution.
            work.is_retitled = bool(work.resolution)
        yield work


WORKS = list(awkward_works())
PRIORITIES = sorted({work.fields.triage.priority for work in WORKS} - {None})
VALUES = {
    **dict.fromkeys(("venue", "institution", "funder", "lang", "type", "field"), (*NAMES, "nowhere")),
    "reason": ("genre_differs", "no_objection", "retracted", "title_too_short", "audit_sample"),
    "year": ("2010", "2015-", "-2015", "2011-2019", "none"),
    "category": ("about_ca_topic", "insufficient_payload", "metaresearch"),
    "pair": (
        "genre:empirical:empirical",
        r'genre:empirical:"a:\"b"',
        "study_design:observational:observational",
    ),
    "min_priority": (0, 1, *PRIORITIES[::9]),
    "route": recount.ROUTES,
    "lane": ("old", "urgent", "other"),
    "warning": ("unknown_label", "unknown_model_version"),
    "model_version": ("v9", "V9", "", "metacan-v3-hybrid-synthetic"),
    "has": ("prediction", "retraction"),
    "search": (
        *(*WORDS, "title sante", "salmon or", "coop", "19 covid", "究", "title NOT salmon"),
        *("sal*", "t* s*", "leau", "l'e*", "ca2", "연구", "ษาไท"),
    ),
    "since": ("1970-01-01", "1970-01-03", "1970-01-03T00:00:00.001Z", "1970-01-02T19:00-05:00"),
    "harvest": ("", "march", "March", "2027-01-12", "2020", "april"),
    "change": ("new", "relabelled", "metadata", "policy"),
    "moved_from": recount.ROUTES,
    "status": ("unreviewed", "agreed", "conflict", "single"),
    "answer": ("own=yes", "Own = False", "own=1", "own=unsure", "sts=unsure", "genre=review"),
    "retitled": ("yes", "No"),
    "label": ("genre=empirical", "genre=review", "about-ca-topic=true", "metaresearch=no", "sts=no"),
    "sample": ("first", "second"),
}
SAMPLED = {"first": WORKS[:40], "second": WORKS[30:60]}


def additions():
    """Resolutions, and samples. A draw that is not whole, or whose name was taken, must not count."""

    def draw(name, works, number):
        works = [(work, "all") for work in works]
        return [*sample_of(works, {"all": 999}, name=name, draw=str(number)).messages()]

    first = draw("first", SAMPLED["first"], 1)
    rival = draw("first", WORKS[90:95], 2)
    drawn = [*rival[:-1], *first, rival[-1], *draw("second", WORKS[99:105], 3)[1:]]
    drawn += [*draw("cut", WORKS[99:105], 4)[:-1], *draw("second", SAMPLED["second"], 5), Message(None, b"{")]
    for work in WORKS:
        if work.resolution:
            yield KafkaRecord("reviewed", 0, 0, 0, work.id.encode(), work.resolution, ())
    yield from (KafkaRecord("samples", 0, 0, 0, each.key, each.value, ()) for each in drawn)


def filters_among(names):
    values = {name: st.lists(st.sampled_from(VALUES[name]), min_size=1, max_size=3) for name in names}
    chosen = st.lists(st.sampled_from(sorted(names)), min_size=1, max_size=3, unique=True)
    return chosen.flatmap(lambda some: st.fixed_dictionaries({name: values[name] for name in some}))


def by_id(works):
    return sorted((work.id for work in works), key=lambda work_id: int(work_id[1:]))


@pytest.fixture(scope="module")
def snapshot():
    """Each work had another version first, whose cells and words must be gone."""
    earlier = [routed(work.id, title="salmon on Tromsø", venue="nowhere", year=2012) for work in WORKS]
    firsts = [message_of(work) for work in earlier]
    for message, work in zip(firsts, WORKS, strict=True):
        message.topic = work.fields.triage.route
    with indexed(
        firsts[:35], [*additions()], firsts[35:100], [*firsts[100:], *map(message_of, WORKS)]
    ) as found:
        yield found


def test_every_filter_is_tried():
    assert VALUES.keys() == FILTERS.keys()


@settings(max_examples=300)
@given(filters_among(Lane.model_fields))
def test_a_query_keeps_the_works_that_a_lane_with_its_filters_keeps(snapshot, given):
    lane = Lane.model_construct(**given).parsed()
    assert ids_of(snapshot, **given) == by_id(w for w in WORKS if lane.admit(w.fields, w.fields.triage))


@settings(max_examples=300)
@given(filters_among(FILTERS))
def test_a_query_keeps_the_works_that_tail_keeps(snapshot, given):
    wanted = Wanted(Filters(**given))
    if "sample" in given:
        wanted = wanted.among({work.id for name in given["sample"] for work in SAMPLED[name]})
    kept = (w for w in WORKS if wanted.admit(w.id, w.fields, w.fields.triage, **w.outside))
    assert ids_of(snapshot, **given) == by_id(kept)


def test_a_work_that_stayed_on_its_route_did_not_move_from_it(snapshot):
    were_in_review = [work for work in WORKS if work.fields.triage.previous_route == "review"]
    moved = [work for work in were_in_review if work.fields.triage.route != "review"]
    assert 0 < len(moved) < len(were_in_review)
    assert ids_of(snapshot, moved_from=["review"]) == by_id(moved)


def test_a_record_without_the_headers_is_in_no_harvest_and_is_new_if_it_replaced_nothing():
    versions = {"W1": None, "W2": Route.AUTO_ACCEPT}
    works = [routed_bytes(encoded({"id": key}), None, previous) for key, previous in versions.items()]
    with indexed([*map(message_of, works)]) as found:
        assert ids_of(found, harvest=[""]) == ["W1", "W2"]
        assert [*rows_of(found, "harvest")] == [None]
        assert ids_of(found, change=VALUES["change"]) == ids_of(found, change=["new"]) == ["W1"]
        assert ids_of(found, moved_from=["auto-accept"]) == ["W2"]
        assert found.unmatched(Filters(harvest=["may"]), found.passing(Filters())) == [("harvest", "may")]


def test_a_work_joins_a_queue_by_its_answer_and_leaves_when_that_is_taken_back():
    confirmed = next(work for work in WORKS if "own=yes" in work.answers)
    resolution = KafkaRecord("reviewed", 0, 0, 0, confirmed.id.encode(), confirmed.resolution, ())
    taken_back = KafkaRecord("reviewed", 0, 1, 0, confirmed.id.encode(), None, ())
    steps = [[message_of(confirmed)], [resolution], [taken_back]]
    with indexed(steps[0]) as before:
        queue = new_queue(before, "q", Wanted(Filters(answer=["own=yes"])), ["genre"], 2, datetime.now(UTC))
    for count, works in enumerate([0, 1, 0], 1):
        with indexed(*steps[:count]) as found:
            assert queue.count(found)[0] == works


def test_a_draw_that_was_cut_short_is_no_sample(snapshot):
    with pytest.raises(NoSuchSample, match="'cut'"):
        ids_of(snapshot, sample=["cut"])


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter_keeps_some_works_and_drops_others(snapshot, name):
    assert any(0 < len(ids_of(snapshot, **{name: [value]})) < len(WORKS) for value in VALUES[name])


@given(st.text() | st.text("*'’² \u200bstleau研究연구ภาษ"))
def test_any_search_is_only_words(snapshot, text):
    admit = Filters(search=[text]).admit
    assert ids_of(snapshot, search=[text]) == by_id(w for w in WORKS if admit(w.fields, w.fields.triage))


@given(st.sampled_from([*SORTS]), st.booleans(), st.none() | st.integers(0, 160))
def test_works_are_sorted_with_nulls_last_and_ties_by_id(snapshot, sort, descending, limit):
    def rank(work):
        number = int(work.id[1:])
        fields = work.fields
        figures = {"year": fields.year, "citations": fields.cited_by, "since": work.since, "id": number}
        scores = head_scores(fields.prediction, fields.triage) if fields.prediction else [None] * len(HEADS)
        figures |= {
            f"score:{head}": score and np.float32(score) for head, score in zip(HEADS, scores, strict=True)
        }
        value = figures.get(sort, fields.triage.priority)
        return value is None, (value or 0) * (-1 if descending else 1), number

    slots = snapshot.sorted(snapshot.passing(Filters()), sort, descending=descending, limit=limit)
    assert [*snapshot.works(slots)] == sorted(WORKS, key=rank)[:limit]


@pytest.mark.parametrize("field", COUNTED_BY)
def test_each_count_opens_to_that_many_works(snapshot, field):
    rows = rows_of(snapshot, field, year=["2015-", "none"] if field != "year" else [])
    assert len(rows) > 1
    for name, row in rows.items():
        value = name or ("none" if field == "year" else "")
        value = f'"{value}"' if value == "-5" else value
        same = {"year": ["2015-", "none"]} | {field: [value]}
        assert row["works"] == len(ids_of(snapshot, **same)), name
        if field != "route":
            assert row["review"] == len(ids_of(snapshot, **same, route=["review"]))
        assert row["retracted"] == len(ids_of(snapshot, **same, has=["retraction"]))


@given(st.sampled_from(COLUMNS), st.none() | st.booleans(), st.integers(0, 5), st.integers(0, 5))
def test_a_page_of_counts_is_a_part_of_the_whole(snapshot, sort, descending, offset, limit):
    def page(**options):
        works = snapshot.passing(Filters())
        total, rows = count_by(snapshot, "institution", works, sort=sort, descending=descending, **options)
        return total, [*rows]

    total, rows = page()
    assert (total, page(offset=offset, limit=limit)) == (len(rows), (total, rows[offset : offset + limit]))


def test_counts_are_the_recount_and_a_row_has_its_commonest_spelling():
    records = list(synthetic_works(200, seed=8))
    spellings = [routed(f"W{number}", lang=lang) for number, lang in enumerate(["Xx", "XX", "XX"])]
    with indexed([message_of(routed_bytes(encoded(record))) for record in records]) as found:
        assert rows_of(found, "venue") == recount.table("venues", records)
        french = [record for record in records if record["lang"] == "fr"]
        assert rows_of(found, "institution", lang=["fr"]) == recount.table("institutions", french)
        years = {name: row["works"] for name, row in rows_of(found, "year").items()}
        assert years == Counter(str(record["year"]) for record in records)
        assert rows_of(found, "year", lang=["none such"]) == {}
    with indexed([*map(message_of, spellings)]) as found:
        assert [(name, row["works"]) for name, row in rows_of(found, "lang").items()] == [("XX", 3)]


def test_samples_whose_names_differ_only_in_case_are_counted_apart():
    samples = [
        sample_of([(work, "all") for work in works], {"all": 9}, name=name, draw=name)
        for name, works in (("pilot", WORKS[:2]), ("Pilot", WORKS[:3]))
    ]
    drawn = [KafkaRecord("samples", 0, 0, 0, m.key, m.value, ()) for each in samples for m in each.messages()]
    with indexed([*map(message_of, WORKS[:3])], drawn) as found:
        assert {name: row["works"] for name, row in rows_of(found, "sample").items()} == {
            "pilot": 2,
            "Pilot": 3,
        }


def test_an_empty_catalog_answers():
    with indexed([]) as empty:
        assert (ids_of(empty), ids_of(empty, search=["a"]), rows_of(empty, "venue")) == ([], [], {})


def test_a_query_is_stopped_at_its_time_limit(snapshot):
    endless = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT * FROM n) SELECT count(*) FROM n"
    search = partial(snapshot.passing, Filters(search=["t*"]))
    for query in (lambda: snapshot.database.execute(endless), lambda: ids_of(snapshot), search):
        with pytest.raises(TooSlow, match="limit of 0 s"), snapshot.time_limit(0):
            query()
    assert len(ids_of(snapshot)) == len(WORKS)


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        *(
            (text, ["W12"])
            for text in (" w12 ", "openalex.org/W12/", "https://api.openalex.org/works/W12?a=b")
        ),
        *((text, ["W3", "W12"]) for text in ("10.1/AB", "doi:10.1/ab", "https://doi.org/10.1%2Fab/")),
        *((text, ["W12"]) for text in ("W12.", "“W12”,", "<https://openalex.org/W12>", "\u200bW1\u200b2")),
        *((text, ["W3", "W12"]) for text in ("10.1/ab.", '"10.1/ab"', "(doi: <10.1/ab>).", "10.1/\u200bab")),
        *((text, ["W5"]) for text in ("10.1/a(b)", "(10.1/a(b)).")),
        *((text, ["W6"]) for text in ("10.1/a(b).", "<10.1/a(b).>")),
        ("W13", []),
        ("10.1/abc", []),
    ],
)
def test_a_work_is_found_by_any_spelling_of_its_id_or_its_doi(typed, found):
    works = [
        routed("W12", doi="https://doi.org/10.1/Ab"),
        routed("W3", doi="10.1/aB"),
        routed("W4", doi=None),
        routed("W5", doi="10.1/a(b)"),
        routed("W6", doi="10.1/a(b)."),
    ]
    reference = parse_reference(typed)
    with indexed([*map(message_of, works)]) as snapshot:
        assert [work.id for work in works_named(snapshot, reference)] == found
        assert {*snapshot.ids(snapshot.in_topic_order(snapshot.with_ids([reference])))} == {*found}


@pytest.mark.parametrize("typed", ["", "..", "12", "A12", "W12/x", "W" + "1" * 31])
def test_other_text_is_no_reference(typed):
    with pytest.raises(ValueError, match="or a DOI"):
        parse_reference(typed)


@pytest.mark.parametrize(
    ("included", "excluded", "kept"),
    [(["doi:10.1/A.", "W3"], [], ["W1", "W3"]), (None, ["10.1/b", "W3"], ["W1"]), (["10.1/c"], [], [])],
)
def test_lists_with_dois_keep_the_same_works_in_the_catalog_and_in_memory(included, excluded, kept):
    works = [routed("W1", doi="https://doi.org/10.1/a"), routed("W2", doi="10.1/B"), routed("W3", doi=None)]
    wanted = Wanted(
        Filters(), included and {*map(parse_reference, included)}, {*map(parse_reference, excluded)}
    )
    with indexed([*map(message_of, works)]) as snapshot:
        assert sorted(snapshot.ids(snapshot.in_topic_order(snapshot.wanted(wanted)))) == kept
        queue = new_queue(snapshot, "q", wanted, ["genre"], 2, datetime.now(UTC))
    drawn = wanted.among({"W2", "W3"})
    for each, ids in [(wanted, kept), (queue.wanted, kept), (drawn, [name for name in kept if name != "W1"])]:
        assert [work.id for work in works if each.admit(work.id, work.fields, work.fields.triage)] == ids
    assert {*(queue.included or ()), *queue.excluded} <= {"W1", "W2", "W3"}


def test_details_need_neither_the_policy_nor_the_votes_that_the_first_release_lacked():
    work = routed(like=BOTH_DIFFER, title="<i>A</i> &amp; B in a long title", since="never", synthetic=1)
    full = details_of(work, Policy(), [])
    assert (full.title, full.synthetic, len(full.labels)) == ("A & B in a long title", False, 14)
    assert "Codex says" in full.explanation.points[0].why

    record = json.loads(work.value)
    del record["triage"]["votes"]
    old = details_of(read_routed(encoded(record)), None, [])
    assert old.labels == full.labels
    assert old.explanation.points[0].why == "The teachers chose different study designs."
