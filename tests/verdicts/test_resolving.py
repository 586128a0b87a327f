"""What verdicts come to, through the agent's stages on topics and tables that are kept in memory."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import QUESTIONS
from stream_app.verdicts import ballots as ballots_module
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH, MAX_REVIEWERS, reviewer_key
from tests.support.stages import PARTITIONS
from tests.support.verdict_agent import NOW, Agent
from tests.support.verdicts import CHOICES, resolutions_in, resolutions_of, verdict

HOUR = 3_600_000

VERDICTS = st.builds(
    lambda answers, **members: verdict(**members, **answers),
    st.fixed_dictionaries(
        {}, optional={name: st.sampled_from(some) for name, some in CHOICES.items()}
    ).filter(bool),
    work_id=st.sampled_from(["W1", "W2", "W3"]),
    reviewer=st.sampled_from(["r1", "R1", "r2", "r3"]),
    at=st.integers(0, 3),  # Few, so that ties are common.
    note=st.sampled_from([None, "", "one", "two"]),
    final=st.sampled_from([False, False, False, True]),
)


@settings(max_examples=150)
@given(st.lists(VERDICTS, max_size=25), st.randoms(use_true_random=True))
def test_any_order_and_any_repeats_give_the_resolutions_of_the_model(verdicts, random):
    shuffled, agent = [*verdicts, *random.sample(verdicts, len(verdicts) // 2)], Agent()
    random.shuffle(shuffled)
    for each in shuffled:
        agent.send(each, random.randrange(PARTITIONS))

    expected = resolutions_of(verdicts)
    assert resolutions_in(agent.reviewed) == expected
    assert agent.ballots == Agent(*verdicts).ballots
    assert +agent.totals.statuses == Counter(each["status"] for each in expected.values())
    assert agent.totals.outcomes.total() == len(shuffled)
    for key in {message.key for message in agent.reviewed}:
        revisions = [
            int(dict(each.headers)["metacan.revision"]) for each in agent.reviewed if each.key == key
        ]
        assert revisions == [*range(1, len(revisions) + 1)]


@pytest.mark.parametrize(
    ("one", "other", "status"),
    [
        ("r'1", "R’1", "single"),
        ("r´1", "rʼ 1", "single"),
        ("r-1", "r – 1", "single"),
        ("r. 1", "r.1", "single"),
        ("ré 1", " re\u0301\u00a01", "single"),
        ("r 1", "r1", "agreed"),
        ("ré", "re", "agreed"),
    ],
)
def test_a_person_is_one_reviewer_however_her_name_is_typed(one, other, status):
    assert Agent(verdict("W1", one, sts=True), verdict("W1", other, sts=True)).answer()[1] == status


@given(st.text(" -–'’.aŉǰİß\u0301\u0345\u1fef", max_size=8))
def test_a_reviewers_key_is_its_own_key_and_ignores_case(name):
    assert reviewer_key(reviewer_key(name)) == reviewer_key(name.casefold()) == reviewer_key(name)


def test_two_stored_ballots_of_one_person_become_one_with_her_latest_answers(monkeypatch):
    first = verdict("W1", "r'1", note="mine", sts=True, metaresearch=True)
    second = verdict("W1", "r’1", at=1, sts=False, genre=None)
    ruling = verdict("W1", "r’1", final=True, metaresearch=True)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(ballots_module, "reviewer_key", str.casefold)
        agent = Agent(first, second, ruling)
    assert agent.answer() == (None, "conflict", 2)
    assert agent.ballots == Agent(first, second, ruling).ballots

    agent.send(first)
    assert agent.answer() == (False, "single", 1)
    assert agent.totals.statuses == Agent(first, second, ruling).totals.statuses


@pytest.mark.parametrize(
    ("answers", "ruling", "expected"),
    [
        ([True], None, (True, "single", 1)),
        ([False, False], None, (False, "agreed", 2)),
        ([True, True, False], None, (None, "conflict", 3)),
        ([True, "unsure"], None, (None, "conflict", 2)),
        (["unsure", "unsure"], None, (None, "unresolved", 2)),
        ([True, False], False, (False, "adjudicated", 2)),
        ([True, True], "unsure", (None, "unresolved", 2, True)),
        ([], True, (True, "adjudicated", 0)),
    ],
)
def test_the_statuses(answers, ruling, expected):
    votes = [verdict(reviewer=f"r{number}", sts=answer) for number, answer in enumerate(answers)]
    assert Agent(*votes, verdict(reviewer="r0", final=True, sts=ruling)).answer() == expected


def test_the_message_has_the_documented_shape_and_a_tombstone_follows_the_last_answer():
    agent = Agent(verdict("https://openalex.org/W1", note="private", sts=True), verdict(at=1, sts=None))
    first, tombstone = agent.reviewed
    answers = {"sts": {"answer": True, "status": "single", "reviewers": 1}}
    assert json.loads(first.value) == {"id": "W1", "revision": 1, "status": "single", "answers": answers}
    assert (tombstone.key, tombstone.value) == (b"W1", None)
    agent.send(verdict(sts=True))  # A late copy of the first.
    assert len(agent.reviewed) == 2


def test_with_no_time_the_timestamp_counts_even_after_forwarding():
    for partition in range(PARTITIONS):
        agent = Agent()
        agent.send(verdict(at=None, sts=True), partition, NOW - 1)
        agent.send(verdict(at=None, sts=False), partition, NOW - 2)
        assert agent.answer() == (True, "single", 1)


def test_times_are_compared_across_zones():
    times = {"2026-01-01T09:00:00-05:00": False, "2026-01-01T13:00:00Z": True}
    assert Agent(*(verdict(sts=said) | {"time": time} for time, said in times.items())).answer()[0] is False


def test_a_synthetic_answer_marks_the_resolution():
    agent = Agent(verdict(sts=True), verdict(reviewer="r2", sts=True) | {"synthetic": True})
    assert [json.loads(message.value).get("synthetic") for message in agent.reviewed] == [None, True]
    assert agent.totals.warnings == {"synthetic": 1}


@pytest.mark.parametrize(
    ("value", "code", "message"),
    [
        (None, "not_json", "the value is null"),
        (b"{", "not_json", "verdict: "),
        (b"[" * 5000, "not_json", "verdict: "),
        (b'{"id": "\xff"}', "not_json", "verdict: "),
        (b"[]", "not_json", "not an array"),
        (verdict("A1", sts=True), "missing_id", "such as W123"),
        (verdict(reviewer=" ", sts=True), "invalid_field", "reviewer: should be a name"),
        (verdict(reviewer="r\x1b1", sts=True), "invalid_field", "control character"),
        (verdict(reviewer="r" * 101, sts=True), "too_large", "limit of 100"),
        (verdict(), "invalid_field", "at least one question"),
        (verdict(metaresarch=True), "invalid_field", "Did you mean metaresearch?"),
        (verdict(genre="Empirical"), "invalid_field", "Did you mean empirical?"),
        (verdict(genre=True), "invalid_field", "answers.genre: true is not a label"),
        (verdict(sts=1), "invalid_field", 'should be true, false, "unsure" or null, not 1'),
        (verdict(sts=[True]), "invalid_field", "not an array"),
        (verdict(note="n" * 2001, sts=True), "too_large", "limit of 2,000"),
        (verdict(sts=True) | {"final": "yes"}, "invalid_field", "final: should be true or false"),
        (verdict(sts=True) | {"time": "2026-01-01T00:00"}, "invalid_field", "with a zone"),
        (verdict(sts=True) | {"time": "0001-01-01T00:00+05:00"}, "invalid_field", "with a zone"),
        (verdict(sts=True) | {"time": 5}, "invalid_field", "with a zone"),
        (verdict(sts=True) | {"time": "2027-01-15T09:00:01Z"}, "invalid_field", "over an hour after"),
        (verdict(sts=True) | {"time": "9999-12-31T23:59-12:00"}, "invalid_field", "over an hour after"),
        (verdict(sts=True) | {"more": "x" * 70_000}, "too_large", "limit of 65,536"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_verdict_is_a_dead_letter_that_says_why(value, code, message):
    agent = Agent(value)
    [letter] = agent.letters
    assert (letter.code, agent.ballots, agent.totals.dead_letter_codes) == (code, {}, {code: 1})
    assert message in letter.message


def test_a_clock_that_is_ahead_cannot_block_corrections():
    agent = Agent()
    agent.send(verdict(at=None, sts=True), timestamp=NOW + 2 * HOUR)
    agent.send(verdict(sts=True) | {"time": "2027-01-15T10:00:00Z"}, timestamp=NOW + 2 * HOUR)
    agent.send(verdict(sts=False), timestamp=NOW + 2 * HOUR)
    assert (len(agent.letters), agent.answer()[0]) == (2, False)


def test_the_largest_ballots_fit_a_message_and_one_reviewer_more_is_refused():
    answers = {
        question: max(known, key=lambda answer: len(str(answer))) for question, known in QUESTIONS.items()
    }
    names = [chr(0x20000 + number) * 100 for number in range(MAX_REVIEWERS)]
    note = "\U0001f600" * MAX_NOTE_LENGTH
    agent = Agent(
        *(verdict("W1", name, 0, note, final, **answers) for name in names for final in (False, True))
    )
    assert agent.letters == []
    agent.send(verdict(sts=True))
    assert [letter.message for letter in agent.letters] == [
        "reviewer: the work has reached its limit of 50 reviewers"
    ]


def test_every_question_has_its_wording_and_can_be_asked_for():
    assert [*QUESTIONS] == default_guide().named(["all"])
    assert default_guide().choices == QUESTIONS
    assert default_guide().named(["Genre, sts", "study design,sts"]) == ["genre", "sts", "study_design"]
    with pytest.raises(ValueError, match="Did you mean genre"):
        default_guide().named(["genres"])
