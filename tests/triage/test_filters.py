"""The filter language, which lanes and commands share."""

import pytest

from stream_app.triage.filters import FILTERS, BadFilter, Filters, Origin
from tests.support.records import BOTH_DIFFER, DESIGN_DIFFERS
from tests.support.routed import routed

WORKS = [
    routed(
        "W1",
        year=2010,
        venue="Science &amp;  Society",
        ca_institutions="R &amp; D; Université A",
        funders="Fonds, Santé; NSERC",
        lang="fr",
        type="article",
        field="Medicine",
        prediction={"candidate_categories": ["research_integrity"], "consensus_categories": []},
    ),
    routed(
        "W2",
        like=DESIGN_DIFFERS,
        year=2015.0,
        venue="Science & Society",
        ca_institutions="",
        funders="NSERC Alliance",
        lang="en",
        type="book-chapter",
        field=None,
        prediction={
            "about_ca_topic_candidate": True,
            "about_ca_topic_consensus": True,
            "study_design_codex": "observational",
            "study_design_gemma": "design_other",
        },
    ),
    routed(
        "W3",
        like=BOTH_DIFFER,
        year=None,
        venue=None,
        ca_institutions="Université A, Campus B",
        funders=None,
        lang=None,
        type="article",
        field="Veterinary Medicine",
    ),
]


def admitted_by(**options):
    filters = Filters(**options)
    return [work.id for work in WORKS if filters.admit(work.fields, work.fields.triage)]


@pytest.mark.parametrize(
    ("options", "admitted"),
    [
        ({}, "W1 W2 W3"),
        ({"reason": ["genre-differs"]}, "W1 W3"),
        ({"reason": ["retracted", "study_design_differs"]}, "W2 W3"),
        ({"venue": [" Science &amp;amp; Society"]}, "W1 W2"),
        ({"venue": ["science & SOCIETY"]}, "W1 W2"),
        ({"venue": ["Science"]}, ""),
        ({"institution": ["UniversitÃ© A"]}, "W1"),
        ({"venue": [""]}, "W3"),
        ({"institution": ["Universite\u0301 A"]}, "W1"),
        ({"institution": ["R & D", ""]}, "W1 W2"),
        ({"year": ["2015"]}, "W2"),
        ({"year": ["2010-2015"]}, "W1 W2"),
        ({"year": ["2011-"]}, "W2"),
        ({"year": ["-2014", "2020"]}, "W1"),
        ({"year": ["None"]}, "W3"),
        ({"has": ["prediction"]}, "W1 W2 W3"),
        ({"has": ["retraction"]}, ""),
        ({"funder": ["nserc"]}, "W1"),
        ({"funder": ["Fonds, Santé"]}, "W1"),
        ({"funder": ["Fonds"]}, ""),
        ({"lang": ["FR", ""]}, "W1 W3"),
        ({"type": ["book-chapter"]}, "W2"),
        ({"field": ["medicine"]}, "W1"),
        ({"category": ["Research Integrity"]}, "W1"),
        ({"category": ["about_ca_topic", "sts"]}, "W2"),
        ({"pair": ["study_design:observational:design_other"]}, "W2"),
        ({"pair": ["study_design:design_other:observational"]}, ""),
        ({"pair": ["domain:not_metaresearch:not_metaresearch"]}, "W1 W2 W3"),
        ({"label": ["About CA topic = true"]}, "W2"),
        ({"label": ["about_ca_topic=no", "research_integrity=yes"]}, "W1 W3"),
        ({"label": ["study_design=observational"]}, ""),
        ({"route": ["review"]}, "W1 W2 W3"),
        ({"route": ["auto-accept"]}, ""),
        ({"venue": ["Science & Society"], "reason": ["genre_differs"]}, "W1"),
    ],
    ids=str,
)
def test_filters(options, admitted):
    assert admitted_by(**options) == admitted.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reason": ["genre_differ"]}, r"Did you mean genre_differs\?"),
        ({"reason": ["zzz"]}, "Choose from .*audit_sample"),
        ({"category": ["integrity"]}, r"Did you mean research_integrity\?"),
        ({"pair": ["design:observational:design_other"]}, r"Did you mean study_design\?"),
        ({"pair": ["genre:empiricl:review"]}, r"not a genre label. Did you mean empirical\?"),
        ({"pair": ["genre:review"]}, "should be an axis, Codex's label and Gemma's"),
        *(({"min_priority": [text]}, "from 0 to 1") for text in ("50", "nan", "0,5", "")),
        ({"label": ["genre=reveiw"]}, r"Did you mean review\?$"),
        ({"label": ["metaresearch=unsure"]}, "Choose from yes, no"),
        ({"label": ["replication=yes"]}, "own question has no machine label"),
        *(({"answer": [text]}, "should be like metaresearch=yes") for text in ("genre", "genre=", "=yes")),
        ({"retitled": ["maybe"]}, "should be yes or no"),
        ({"lane": ["a.b"]}, "lower-case letters, digits and dashes"),
        ({"year": ["2020-2015"]}, r"Did you mean 2015-2020\?"),
        *(({"year": [text]}, "should be like 2020") for text in ("", "-", "20", "20152020", "2015-20")),
    ],
    ids=str,
)
def test_a_mistyped_filter_is_refused(options, message):
    with pytest.raises(BadFilter, match=message):
        Filters(**options)


def test_a_time_with_no_zone_is_in_utc_and_an_unknown_time_never_passes():
    fields = WORKS[0].fields
    midnight = 86_400_000
    for text in ("1970-01-02", "1970-01-02 00:00", "1970-01-01t19:00-05:00", "1970-01-02T00:00:00.000Z"):
        passes = [
            Filters(since=[text]).admit(fields, fields.triage, since=at)
            for at in (midnight - 1, midnight, None)
        ]
        assert passes == [False, True, False]


def test_a_priority_that_equals_the_floor_passes():
    priorities = sorted((work.fields.triage.priority, work.id) for work in WORKS)
    for rank, (priority, _) in enumerate(priorities):
        assert admitted_by(min_priority=[priority]) == sorted(work_id for _, work_id in priorities[rank:])


def test_lanes_use_only_filters_on_the_record_since_a_worker_knows_nothing_else():
    assert {each.origin for each in FILTERS.values() if each.for_lanes} == {Origin.RECORD}
