"""Which works a sample certifies, when it refuses, and what the command says of it."""

import dataclasses

import pytest

from stream_app.accuracy.plan import Allocation
from stream_app.errors import Failure
from stream_app.labels.findings import cautions_of, evidence_of, outlook_of
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from tests.labels.made_up import (
    ASKED,
    HEAD,
    LATER,
    NEW,
    OLD,
    RECORDS,
    certified,
    changed,
    drawn,
    original,
    true_answers,
    truth,
)

POEM = {"genre_codex": "poem", "genre_gemma": "poem"}


@pytest.fixture(scope="module")
def sample():
    return drawn()


@pytest.fixture(scope="module")
def unsampled(sample):
    return sorted(set(OLD) - {work.id for work in sample.works})


@pytest.fixture(scope="module")
def usual(sample):
    return certified(sample)


def having(rows, question, source="certified"):
    return {work_id for work_id, row in rows.items() if row[f"{question}_source"] == source}


def words(certificate, question, answer=None):
    [finding] = [each for each in certificate.findings if (each.question, each.answer) == (question, answer)]
    return evidence_of(finding, certificate), outlook_of(finding, certificate)


def test_the_certified_labels_keep_the_bound_and_the_findings_count_them(usual, unsampled):
    certificate, rows, _ = usual
    genre, yeses, noes = certificate.findings
    labelled = having(rows, "genre")
    wrong = sum(rows[each]["genre"] != truth(each)["genre"] for each in labelled)
    assert wrong <= genre.errors <= 0.05 * len(labelled)
    assert genre.certified == len(labelled) > 0.7 * len(unsampled) == 0.7 * genre.candidates
    assert len(having(rows, "genre", "agreed")) == 400
    assert having(rows, HEAD) == {each for each in unsampled if not truth(each)[HEAD]}
    assert (yeses.certified, noes.certified) == (0, len(having(rows, HEAD)))


def test_it_says_how_many_yeses_may_be_missed_and_what_would_certify_the_yeses(usual):
    certificate, *_ = usual
    _, yeses, noes = certificate.findings
    assert words(certificate, HEAD, False)[0].endswith(f"true yeses among them number at most {noes.errors}.")
    why, outlook = words(certificate, HEAD, True)
    assert why.endswith(f"since the sample has {yeses.results.total()}, too few to show 5%.")
    assert outlook == f"To get more yeses, draw with --strata category:{HEAD} --allocation equal."


def test_a_sample_that_is_rich_in_yeses_certifies_them_even_where_the_teachers_differ():
    _, rows, _ = certified(drawn(220, strata=f"category:{HEAD}", allocation=Allocation.EQUAL), max_error=0.1)
    yeses = [each for each in having(rows, HEAD) if rows[each][HEAD]]
    assert {RECORDS[each]["prediction"][f"{HEAD}_consensus"] for each in yeses} == {True, False}


def test_saying_no_to_everything_does_not_certify_wrong_yeses(sample):
    answers = {work.id: {"r1": {HEAD: False}} for work in sample.works}
    _, rows, _ = certified(sample, answers=answers)
    assert {rows[each][HEAD] for each in having(rows, HEAD)} == {False}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"r1": {"genre": "dataset"}, "r2": {"genre": "empirical"}}, "in conflict"),
        ({"r1": {"genre": "unsure"}}, "judged unsure"),
        ({"r1": {HEAD: False}}, "without an answer"),
    ],
)
def test_what_is_not_settled_counts_against_the_machine(sample, given, cause):
    answers = true_answers(sample) | {work.id: given for work in sample.works[::8]}
    certificate, rows, _ = certified(sample, answers=answers)
    why, outlook = words(certificate, "genre")
    assert not having(rows, "genre")
    assert cause in why
    assert outlook.startswith("Answers or rulings on the sample's next ") == (cause != "judged unsure")


def test_a_lone_answer_counts_with_a_caution_unless_it_is_passed_over(sample):
    answers = {work.id: {"r1": truth(work.id)} for work in sample.works}
    certificate, rows, _ = certified(sample, answers=answers)
    assert having(rows, "genre")
    assert "on 400 sampled works" in next(cautions_of(certificate, ASKED))
    certificate, rows, _ = certified(sample, answers=answers, min_reviewers=2)
    assert not having(rows, "genre")
    assert words(certificate, "genre")[0].endswith("since the sampled ones have no answer that counts.")


def test_a_question_that_the_sample_did_not_ask_stays_open(sample):
    certificate, rows, _ = certified(sample, questions=["sts", "replication"])
    assert len(having(rows, "sts", "open")) == len(OLD)
    assert [*cautions_of(certificate, ["sts", "replication"])] == [
        "No label is certified on sts, which the sample did not ask.",
        "The machine has no label to certify on replication.",
    ]


def test_only_works_that_pass_the_sample_s_filters_are_certified():
    certificate, rows, _ = certified(drawn(300, Wanted(Filters(year=["2012-"]))))
    assert min(rows[each]["year"] for each in having(rows, HEAD)) == 2012
    assert certificate.outside == sum((row["year"] or 0) < 2012 for row in rows.values())


def test_a_sample_of_unreviewed_works_still_certifies_once_they_are_reviewed():
    _, rows, _ = certified(drawn(300, Wanted(Filters(status=["unreviewed"]))))
    assert len(having(rows, HEAD)) > 700


def test_a_sample_of_a_list_needs_that_list_again():
    listed = Wanted(Filters(), {*OLD[:600]})
    sample = drawn(250, listed)
    assert len(having(certified(sample, wanted=listed)[1], HEAD)) > 250
    with pytest.raises(Failure, match="--include and a list of 600"):
        certified(sample)
    with pytest.raises(Failure, match="were added or relabelled"):
        certified(sample, wanted=Wanted(Filters(), {*OLD[300:900]}))


def test_the_bound_is_true_of_the_works_that_the_filters_keep(sample):
    wanted = Wanted(Filters(type=["book-chapter"]))
    answers = true_answers(sample)
    chapters = [each for each in answers if RECORDS[each]["type"] == "book-chapter"][:5]
    answers |= {each: {"judge": {HEAD: True}} for each in chapters}
    assert having(certified(sample, answers=answers)[1], HEAD)
    assert not having(certified(sample, answers=answers, wanted=wanted)[1], HEAD)


def test_leaving_out_the_sampled_works_that_are_wrong_gains_nothing(sample):
    wrong = {work.id for work in sample.works[::8]}
    answers = true_answers(sample) | {each: {"judge": {"genre": "software"}} for each in wrong}
    certificate, rows, _ = certified(sample, answers=answers, wanted=Wanted(Filters(), None, wrong))
    assert not having(rows, "genre")
    assert "leaves out 50 works" in next(cautions_of(certificate, ASKED))


def test_a_small_sample_is_told_to_grow_unless_it_is_closed():
    certificate, *_ = certified(drawn(50))
    assert words(certificate, HEAD, False)[1].startswith("Answers on about 100 more works, with the sample")
    closed = dataclasses.replace(certificate.answered.sample, closed=True)
    certificate = dataclasses.replace(certificate, answered=certificate.answered._replace(sample=closed))
    assert words(certificate, HEAD, False)[1].startswith("The sample is closed. A new one with about 150 ")


def added(ids, **changes):
    return [changed(each, since=LATER, labelled=LATER, **changes) for each in ids]


def relabelled(ids, prediction=POEM, labelled=LATER):
    return [changed(each, labelled=labelled, prediction=prediction) for each in ids]


def test_a_few_newcomers_and_relabelled_works_stay_open(sample, unsampled):
    works = [*added(NEW[:30]), *relabelled(unsampled[:30])]
    certificate, rows, _ = certified(sample, works)
    assert certificate.later == 60
    assert len(having(rows, HEAD)) > 600
    assert having(rows, HEAD).isdisjoint(work.id for work in works)


def test_works_of_a_model_version_that_the_sample_did_not_see_stay_open_however_many(sample):
    certificate, rows, _ = certified(sample, relabelled(OLD[:400], POEM | {"model_version": "next"}))
    assert certificate.outside == 400
    assert {rows[each]["model_version"] for each in having(rows, HEAD)} == {"metacan-v3-hybrid-synthetic"}
    certificate, *_ = certified(sample, relabelled(OLD, {"model_version": "next"}))
    assert "none is left among the works that the sample can speak for" in words(certificate, "genre")[0]


@pytest.mark.parametrize(
    "works",
    [
        lambda _: added(NEW[:65]),
        lambda unsampled: relabelled(unsampled[:61]),
        lambda _: relabelled(OLD[:120], labelled=1),
        lambda _: added([*OLD, *NEW[:70]]),
        lambda unsampled: [*added(NEW[:40]), *relabelled(unsampled[:40])],
    ],
    ids=["added", "relabelled outside the sample", "relabelled with no date", "added with no date", "both"],
)
def test_it_refuses_after_more_than_5_percent_have_changed(sample, unsampled, works):
    with pytest.raises(Failure, match=r"added or relabelled since it was drawn on 2027-01-12.*a new sample"):
        certified(sample, works(unsampled))


def test_newcomers_that_no_date_shows_all_count_as_errors(sample, usual):
    certificate, rows, _ = certified(sample, map(changed, NEW[:10]))
    assert certificate.findings[2].errors >= usual[0].findings[2].errors + 10
    assert "Nothing shows which 10 works came" in next(cautions_of(certificate, ASKED))
    certificate, rows, _ = certified(sample, map(changed, NEW[:50]))
    assert not having(rows, HEAD)


@pytest.mark.parametrize(
    "works",
    [
        lambda: added(OLD),
        lambda: [changed(each, since=LATER) for each in OLD[:300]],
        lambda: [changed(each, cited_by=99) for each in OLD],
    ],
    ids=["starting anew", "moves", "new metadata"],
)
def test_changes_that_leave_the_labels_alone_change_nothing(sample, usual, works):
    assert certified(sample, works())[1] == usual[1]


def test_works_that_moved_into_a_sample_s_route_are_newcomers():
    sample = drawn(200, Wanted(Filters(route=["review"])))
    arrivals = [each for each in NEW if original(each).fields.triage.route is Route.REVIEW][:10]
    certificate, *_ = certified(sample, [changed(each, since=LATER) for each in arrivals])
    assert (certificate.later, certificate.strangers) == (10, 0)


def test_right_works_that_leave_a_sample_of_unreviewed_works_do_not_narrow_the_bound():
    sample = drawn(200, Wanted(Filters(status=["unreviewed"])))
    answers = true_answers(sample)
    others = [each for each in OLD if each not in answers]
    assert having(certified(sample, answers=answers)[1], HEAD)
    answers |= {each: {"r1": truth(each)} for each in others[:800]}
    assert not having(certified(sample, answers=answers)[1], HEAD)
