"""Sharing works out among reviewers, with a clock that the test sets."""

import dataclasses

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from stream_app.review.page.sharing import HOLD_SECONDS, Sharing, Task

from stream_app.review.page.answers import Answers
from stream_app.verdicts.verdict import Verdict
from tests.support.verdicts import verdict

IDS = [f"W{number}" for number in range(1, 11)]


class Desk:
    def __init__(self, reviewers=2, ids=IDS):
        self.answers, self.now = Answers(), 0
        self.sharing = Sharing(self.answers)
        self.task = Task("sample/a", ["sts", "genre"], reviewers, len(ids), ids, {*ids})

    def deal(self, who, **options):
        return self.sharing.deal(self.task, who, self.now, **options)

    def answer(self, who, work_id, **answers):
        self.now += 1
        given = verdict(work_id, who, self.now, **answers or {"sts": True, "genre": "review"})
        self.answers.take(msgspec.convert(given, Verdict))


@given(st.integers(1, 3), st.integers(3, 5), st.randoms(use_true_random=True))
def test_each_work_gets_exactly_its_reviewers_however_people_take_turns(asked, people, random):
    desk, names = Desk(asked), [f"r{number}" for number in range(people)]
    hands = {who: desk.deal(who) for who in names}
    while busy := [who for who in names if hands[who] or hands.update({who: desk.deal(who)}) or hands[who]]:
        who = random.choice(busy)
        desk.answer(who, hands[who].pop(0))
        hands[who] = desk.deal(who, shown=hands[who])
    assert [len(desk.answers.answered[each]) for each in IDS] == [asked] * len(IDS)
    assert {desk.sharing.progress(desk.task, who)[::2] for who in names} == {(len(IDS), 0)}


def test_her_own_unfinished_works_come_first_and_then_those_that_have_a_reviewer():
    desk = Desk()
    desk.answer("r1", "W7")
    desk.answer("r2", "W9", sts=True)
    assert desk.deal("r2") == ["W9", "W7", "W1"]
    assert desk.sharing.progress(desk.task, "r1") == (0, 1, 9)


def test_a_work_that_was_opened_and_left_goes_to_someone_else_after_a_while():
    desk = Desk(reviewers=1, ids=IDS[:3])
    assert desk.deal("r1") == IDS[:3]
    desk.now += HOLD_SECONDS - 1
    assert desk.deal("r2") == []
    desk.now += 2
    assert desk.deal("r2") == IDS[:3]
    assert desk.deal("r1", shown=IDS[:3]) == []


def test_a_work_stays_held_while_its_answers_are_on_their_way_unless_it_was_skipped():
    desk = Desk(reviewers=1)
    desk.deal("r1")
    desk.sharing.skipped(desk.task, "r1").add("W2")
    assert desk.deal("r1", shown=["W3", "W99"], passed=["W1", "W2"]) == ["W3", "W4", "W5"]
    assert desk.deal("r2") == ["W2", "W6", "W7"]


def test_an_answer_that_is_taken_back_opens_the_work_again():
    desk = Desk(reviewers=1, ids=IDS[:1])
    desk.answer("r1", "W1")
    assert desk.deal("r2") == []
    desk.answer("R1", "W1", sts=None)
    assert desk.deal("r2") == ["W1"]


def test_a_conflict_goes_to_one_adjudicator_until_it_has_a_ruling():
    desk = Desk()
    desk.answer("r1", "W1")
    desk.answer("r2", "W1", sts=False, genre="review")
    assert desk.answers.disputed == {"W1": ["sts"]}
    desk.task = Task("conflicts", (), 1, 1, ["W1"], {"W1"}, final=True)
    assert (desk.deal("a1"), desk.deal("a2")) == (["W1"], [])
    desk.answer("a1", "W1", final=True, sts=False)
    assert (desk.deal("a1"), desk.sharing.progress(desk.task, "a1")) == ([], (1, 1, 0))


def test_a_ruling_settles_a_work_that_has_too_few_reviewers():
    desk = Desk(ids=IDS[:1])
    desk.answer("r1", "W1")
    desk.answer("a1", "W1", final=True, sts="unsure", genre="review")
    assert (desk.deal("r2"), desk.sharing.progress(desk.task, "r2")) == ([], (1, 0, 0))
    desk.answer("a1", "W1", final=True, sts=None)
    assert desk.deal("r2") == ["W1"]


def test_an_adjudicator_is_not_asked_to_review_a_work_whose_conflict_she_could_see():
    desk = Desk(reviewers=3, ids=IDS[:2])
    desk.task = dataclasses.replace(desk.task, for_adjudicator=True)
    for who, work_id, answer in [
        *(("r1", "W1", True), ("r2", "W1", False), ("r2", "W1", True)),
        *(("r1", "W2", True), ("a1", "W2", False), ("a1", "W2", None)),  # She has seen nothing of this one.
    ]:
        desk.answer(who, work_id, sts=answer)
    assert (desk.deal("a1"), desk.sharing.progress(desk.task, "a1").left) == (["W2"], 1)
    desk.task = dataclasses.replace(desk.task, questions=["genre"])  # Nobody differed on that.
    assert sorted(desk.deal("a1")) == ["W1", "W2"]
