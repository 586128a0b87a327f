"""Assigning works to reviewers, with a clock that the test sets."""

import dataclasses
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.review.page.answers import Answers
from stream_app.review.page.assignments import HOLD_SECONDS, Assignments, Task
from stream_app.verdicts.exclusions import Exclusion
from stream_app.verdicts.verdict import Verdict
from tests.support.verdicts import resolutions_of, verdict

IDS = [f"W{number}" for number in range(1, 11)]


class Team:
    def __init__(self, reviewers=2, ids=IDS):
        self.answers, self.now = Answers(), 0
        self.assignments = Assignments(self.answers)
        self.task = Task("sample/a", ["sts", "genre"], reviewers, len(ids), ids, {*ids})

    def assign(self, who, **options):
        return self.assignments.assign(self.task, who, self.now, **options)

    def counts(self, who):
        progress = self.assignments.progress(self.task, who)
        return progress.finished, progress.yours, progress.left

    def answer(self, who, work_id, **answers):
        self.now += 1
        given = verdict(work_id, who, self.now, **answers or {"sts": True, "genre": "review"})
        self.answers.cast(msgspec.convert(given, Verdict))

    def exclude(self, who, *, excluded=True):
        self.now += 1
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=self.now)
        self.answers.exclude(Exclusion(who, excluded, time))


@given(st.integers(1, 3), st.integers(3, 5), st.randoms(use_true_random=True))
def test_each_work_gets_exactly_its_reviewers_however_people_take_turns(asked, people, random):
    team, names = Team(asked), [f"r{number}" for number in range(people)]
    held = {who: team.assign(who) for who in names}
    while busy := [who for who in names if held[who] or held.update({who: team.assign(who)}) or held[who]]:
        who = random.choice(busy)
        team.answer(who, held[who].pop(0))
        held[who] = team.assign(who, shown=held[who])
    assert [len(team.answers.answered[each]) for each in IDS] == [asked] * len(IDS)
    assert {team.counts(who)[::2] for who in names} == {(len(IDS), 0)}


def test_her_own_unfinished_works_come_first_and_then_those_that_have_a_reviewer():
    team = Team()
    team.answer("r1", "W7")
    team.answer("r2", "W9", sts=True)
    assert team.assign("r2") == ["W9", "W7", "W1"]
    assert team.counts("r1") == (0, 1, 9)


def test_a_work_that_was_opened_and_left_goes_to_someone_else_after_a_while():
    team = Team(reviewers=1, ids=IDS[:3])
    assert team.assign("r1") == IDS[:3]
    team.now += HOLD_SECONDS - 1
    assert team.assign("r2") == []
    team.now += 2
    assert team.assign("r2") == IDS[:3]
    assert team.assign("r1", shown=IDS[:3]) == []


def test_a_work_stays_held_while_its_answers_are_on_their_way_unless_it_was_skipped():
    team = Team(reviewers=1)
    team.assign("r1")
    team.assignments.skipped(team.task, "r1").add("W2")
    assert team.assign("r1", shown=["W3", "W99"], passed=["W1", "W2"]) == ["W3", "W4", "W5"]
    assert team.assign("r2") == ["W2", "W6", "W7"]


def test_leaving_frees_all_but_the_works_whose_answers_are_on_their_way():
    team = Team(reviewers=1)
    team.assign("r1")
    assert team.assign("r1", passed=["W1"], leave=True) == []
    assert team.assign("r2") == ["W2", "W3", "W4"]


@pytest.mark.parametrize(
    ("later", "challenged"),
    [
        ([("r2", True, 5)], True),
        ([("r2", True, 2)], True),  # It was given before the ruling, and sent after it.
        ([("r2", True, 5), ("a1", False, 6)], False),
        ([("r2", True, 5), ("a1", True, 6)], False),
        ([("r2", True, 5), ("r1", False, 6)], False),
        ([("r2", None, 5)], False),
        ([("r1", "unsure", 5), ("r2", "unsure", 6)], False),
    ],
)
def test_a_ruling_goes_back_while_the_reviewers_have_since_agreed_against_it(later, challenged):
    answers = Answers()
    for who, answer, at in [("r1", True, 0), ("r2", False, 1), ("a1", False, 3), *later]:
        answers.cast(msgspec.convert(verdict("W1", who, at, final=who == "a1", sts=answer), Verdict))
    assert answers.to_rule("W1", "a1") == ({"sts"} if challenged else set())


def test_an_answer_that_is_taken_back_opens_the_work_again():
    team = Team(reviewers=1, ids=IDS[:1])
    team.answer("r1", "W1")
    assert team.assign("r2") == []
    team.answer("R1", "W1", sts=None)
    assert team.assign("r2") == ["W1"]


def test_a_conflict_goes_to_one_adjudicator_until_it_has_a_ruling():
    team = Team()
    team.answer("r1", "W1")
    team.answer("r2", "W1", sts=False, genre="review")
    assert team.answers.disputed == {"W1": ["sts"]}
    team.task = Task("conflicts", (), 1, 1, ["W1"], {"W1"}, final=True)
    assert (team.assign("a1"), team.assign("a2")) == (["W1"], [])
    team.answer("a1", "W1", final=True, sts=False)
    assert (team.assign("a1"), team.counts("a1")) == ([], (1, 1, 0))


def test_a_ruling_settles_a_work_that_has_too_few_reviewers():
    team = Team(ids=IDS[:1])
    team.answer("r1", "W1")
    team.answer("a1", "W1", final=True, sts="unsure", genre="review")
    assert (team.assign("r2"), team.counts("r2")) == ([], (1, 0, 0))
    team.answer("a1", "W1", final=True, sts=None)
    assert team.assign("r2") == ["W1"]


def test_an_adjudicator_is_not_asked_to_review_a_work_whose_conflict_she_could_see():
    team = Team(reviewers=3, ids=IDS[:2])
    team.task = dataclasses.replace(team.task, for_adjudicator=True)
    for who, work_id, answer in [
        *(("r1", "W1", True), ("r2", "W1", False), ("r2", "W1", True)),
        *(("r1", "W2", True), ("a1", "W2", False), ("a1", "W2", None)),  # She has seen nothing of this one.
    ]:
        team.answer(who, work_id, sts=answer)
    assert (team.assign("a1"), team.counts("a1")[-1]) == (["W2"], 1)
    team.task = dataclasses.replace(team.task, questions=["genre"])  # Nobody differed on that.
    assert sorted(team.assign("a1")) == ["W1", "W2"]


def test_an_excluded_reviewers_works_and_holds_go_to_others_until_she_is_included():
    team = Team(reviewers=1, ids=IDS[:2])
    team.answer("r1", "W1")
    assert (team.assign("r1"), team.assign("r2")) == (["W2"], [])
    team.exclude("R1")
    assert (team.assign("r2"), team.counts("r2")) == (["W1", "W2"], (0, 0, 2))
    team.exclude("r1", excluded=False)
    assert (team.counts("r1"), team.counts("r2")) == ((1, 1, 1), (1, 0, 1))


def test_a_late_challenge_goes_with_its_reviewer_and_comes_back_with_her():
    team = Team()
    for who, answer, at in [("r1", True, 0), ("a1", False, 3), ("r2", True, 2)]:
        team.answers.cast(msgspec.convert(verdict("W1", who, at, final=who == "a1", sts=answer), Verdict))
    team.exclude("r2")
    assert team.answers.to_rule("W1", "a1") == set()
    team.exclude("r2", excluded=False)
    assert team.answers.to_rule("W1", "a1") == {"sts"}


PEOPLE = st.sampled_from(["r1", "r2", "r3", "a1"])
ANSWERS = st.tuples(PEOPLE, st.sampled_from(IDS[:2]), st.sampled_from([True, False, "unsure", None]))


@given(st.lists(ANSWERS | st.tuples(PEOPLE, st.none(), st.booleans()), max_size=20))
def test_the_indexes_are_as_if_the_excluded_had_never_answered(steps):
    team, given, is_excluded = Team(), [], {}
    for at, (who, work_id, value) in enumerate(steps):
        if work_id:
            given.append(verdict(work_id, who, at, final=who == "a1", sts=value))
            team.answers.cast(msgspec.convert(given[-1], Verdict))
        else:
            is_excluded[who] = value
            team.exclude(who, excluded=value)
    counted = [each for each in given if not is_excluded.get(each["reviewer"])]
    without = Answers()
    for each in counted:
        without.cast(msgspec.convert(each, Verdict))

    def indexes(answers):
        finished = [[answers.is_finished(each, {"sts"}, n) for n in (1, 2, 3)] for each in IDS[:2]]
        return (
            answers.disputed,
            answers.challenged,
            finished,
            [answers.to_rule(each, "a2") for each in IDS[:2]],
        )

    assert indexes(team.answers) == indexes(without)
    assert team.answers.settled == {
        work_id: {"sts": each["answers"]["sts"]["answer"]}
        for work_id, each in resolutions_of(counted).items()
        if each["status"] in ("agreed", "adjudicated")
    }
