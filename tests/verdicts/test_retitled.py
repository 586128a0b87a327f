"""Telling from the two headers whether a work was judged under another title."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.records.text import plain_text
from stream_app.records.titles import MAX_TITLE_LENGTH, Titles, read_titles, title_digest
from stream_app.verdicts.retitled import JUDGED_HEADER, is_retitled, readings_in
from tests.support.verdict_agent import Agent
from tests.support.verdicts import verdict

START = 1_767_225_600_000  # The time of a verdict whose `at` is 0.


def titles(first, **later):
    """Each later title comes with the second at which the work got it."""
    found = Titles(title_digest(first))
    for title, at in later.items():
        found = found.followed_by(title_digest(title.rstrip("_")), START + 1000 * at)
    return found


def is_marked(history, *verdicts):
    message = Agent(*verdicts).reviewed[-1]
    return is_retitled(history, readings_in(dict(message.headers)[JUDGED_HEADER], 0))


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([verdict(at=5, sts=True)], True),
        ([verdict(at=15, sts=True)], False),
        ([verdict(at=15, sts=True) | {"title": "Old"}], True),
        ([verdict(at=5, sts=True) | {"title": "NEW."}], False),
        ([verdict(at=15, sts=True) | {"title": "N?w"}], False),
        ([verdict(at=5, sts=True), verdict(at=15, genre="review")], True),
        ([verdict(at=5, sts=True), verdict(at=15, sts=False)], False),
        ([verdict(at=5, sts=True), verdict(at=15, sts=True) | {"title": "New"}], False),
        ([verdict(at=5, sts=True), verdict("W1", "a1", 15, final=True, sts=True)], False),
    ],
)
def test_a_work_is_marked_while_an_answer_from_under_its_old_title_decides(verdicts, expected):
    assert is_marked(titles("Old", New=10), *verdicts) is expected


@pytest.mark.parametrize("other", ["v2", 0, 2**70, True, {"a": 1}])
def test_a_guide_or_a_title_of_another_kind_costs_no_answer(other):
    [ballot] = Agent(verdict(sts=True) | {"guide": other, "title": [other]}).ballots["W1"]
    assert (ballot.standing, ballot.answers["sts"].guide, ballot.answers["sts"].title) == (
        {"sts": True},
        None,
        None,
    )


def test_a_title_that_was_changed_back_marks_only_the_answers_from_between():
    history = titles("Old", New=10, Old_=20)
    assert [is_marked(history, verdict(at=at, sts=True)) for at in (5, 15, 25)] == [False, True, False]


def test_a_resolution_of_an_earlier_release_goes_by_its_timestamp():
    marks = [is_retitled(titles("Old", New=10), readings_in(None, START + ms)) for ms in (9999, 10_000)]
    assert marks == [True, False]


@pytest.mark.parametrize(
    "mended", ["L’été des saumons", "l'ete  des <i>SAUMONS</i>.", "L&#39;été des\nsaumons"]
)
def test_mending_a_titles_form_is_no_change(mended):
    assert title_digest(mended) == title_digest("L'ete des saumons") != title_digest("L'ete des truites")


def test_titles_in_other_scripts_differ():
    assert len({*map(title_digest, ["Лосось", "Форель", "鮭", "鱒", None])}) == 5


@given(
    st.text(st.characters(max_codepoint=0x17F, exclude_characters="&<\\"), max_size=40),
    st.sampled_from([1, 60]),
)
def test_the_title_that_a_reviewer_is_shown_has_its_records_digest(text, times):
    assert title_digest(plain_text(text * times)[:MAX_TITLE_LENGTH]) == title_digest(text * times)


@pytest.mark.parametrize("header", [None, b"", b"[]", b"{", b'[1,[["a",2]]]', b"\xff"])
def test_a_header_that_is_not_ours_gives_no_titles(header):
    assert read_titles(header) is None
