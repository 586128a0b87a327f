"""What an import sends, given what the topic holds. The topic is a list here, and the files are real."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import msgspec
import pytest

from stream_app.messages import KafkaRecord, Message
from stream_app.review.imports.entries import Defaults
from stream_app.review.imports.history import History
from stream_app.review.imports.importing import AnswerOutcome, plan_import
from stream_app.review.imports.reading import read_returned
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.log import Logged
from stream_app.verdicts.resolution import resolve
from stream_app.verdicts.verdict import MAX_REVIEWERS, Verdict, date_of, read_verdict
from tests.support.verdicts import verdict


class Desk:
    """Saves r1's files and imports them. Each step takes a second."""

    def __init__(self, folder):
        self.folder, self.topic = folder, []
        self.now = int(datetime(2026, 6, 1, tzinfo=UTC).timestamp() * 1000)

    def save(self, name, content):
        (self.folder / name).write_text(content)
        self.now += 1000
        return name

    def sheet(self, name, **cells):
        return self.save(name, "key,sts\n" + "".join(f"{key},{cell}\n" for key, cell in cells.items()))

    def lines(self, name, *verdicts):
        return self.save(name, "\n".join(map(json.dumps, verdicts)))

    def send(self, *messages):
        self.now += 1000
        for each in messages:
            each = each if isinstance(each, Message) else Message(None, json.dumps(each).encode())
            self.topic.append(KafkaRecord("t", 0, 0, self.now, each.key, each.value, each.headers))

    def imports(self, *names, final=False, **options):
        """The outcomes other than `already known`."""
        files = [
            read_returned(str(self.folder / n), Defaults("r1", "sts", final), None, print) for n in names
        ]
        history = History(files, self.now)
        for record in reversed(self.topic):  # Partitions can be read in any order.
            history.read(Logged(read_verdict(record.message(), record.timestamp, self.now), record))
        self.plan = plan_import(files, history, **options)
        self.send(*(message for _, message in self.plan.messages))
        return {
            str(outcome): n
            for outcome, n in self.plan.answers.items()
            if n and outcome != AnswerOutcome.KNOWN
        }

    def page(self, *, ago=0, **members):
        """Sends what the review page would, of an answer that was given some seconds ago."""
        self.send(verdict(**members) | {"time": date_of(1000 * (self.now - 1000 * ago)).isoformat()})

    def ballot(self, work_id="W1"):
        return self.ballots(work_id).of("r1", final=False)

    def ballots(self, work_id):
        rows = defaultdict(Ballots)
        for record in self.topic:
            found = read_verdict(record.message(), record.timestamp, self.now)
            rows[found.id].cast(found)
        return rows[work_id]

    @property
    def answer(self):
        return self.ballot().standing.get("sts")


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    assert desk.imports(desk.sheet("a", W1="yes", W2="", W3="")) == {"new": 1}
    return desk


def test_a_file_again_sends_nothing_and_a_message_names_its_source(desk):
    assert (desk.imports("a"), desk.plan.answers[AnswerOutcome.KNOWN], len(desk.topic)) == ({}, 1, 1)
    assert desk.topic[0].headers == [("metacan.source", b"a:2")]
    assert json.loads(desk.topic[0].value)["time"] == "2026-06-01T00:00:01Z"


CORRECTIONS = {
    "a copy of the sheet": lambda desk: desk.imports(desk.sheet("b", W1="no", W2="", W3="")),
    "another sheet": lambda desk: desk.imports(desk.sheet("b", W1="no", W2="yes")),
    "the sheet itself": lambda desk: desk.imports(desk.sheet("a", W1="no", W2="", W3="")),
    "another sheet under the same name": lambda desk: desk.imports(desk.sheet("a", W1="no")),
    "JSON Lines": lambda desk: desk.imports(desk.lines("b", verdict(at=None, sts=False))),
    "the topic": lambda desk: desk.send(verdict(reviewer="R1", at=None, sts=False)),
    "taking back": lambda desk: desk.send(verdict(at=None, sts=None)),
}


@pytest.mark.parametrize("by", CORRECTIONS)
def test_an_old_sheet_undoes_no_correction(desk, by):
    CORRECTIONS[by](desk)
    assert (corrected := desk.answer) is not True
    assert desk.imports(desk.sheet("a", W1="yes", W2="", W3="")) == {"outdated": 1}
    assert desk.imports(desk.sheet("renamed", W3="", W2="", W1="Y")) == {"outdated": 1}
    assert desk.imports(desk.sheet("a", W1="yes", W2="yes", W3="no"))["outdated"] == 1
    assert (desk.answer, desk.ballot("W3").standing) == (corrected, {"sts": False})
    assert (desk.imports("a", overwrite=True), desk.answer) == ({"changed": 1}, True)


def test_a_file_that_is_put_back_over_its_correction_is_outdated_until_overwritten(desk):
    """Its first import sent nothing, so the topic has no trace of it."""
    assert desk.imports(desk.sheet("b", W1="Y", W2="")) == {}
    assert desk.imports(desk.sheet("b", W1="no", W2="")) == {"changed": 1}
    assert (desk.imports(desk.sheet("b", W1="Y", W2="")), desk.answer) == ({"outdated": 1}, False)
    assert (desk.imports("b", overwrite=True), desk.imports("b"), desk.answer) == ({"changed": 1}, {}, True)


def test_a_correction_wins_over_an_answer_from_a_fast_clock(desk):
    desk.send(verdict(sts="unsure") | {"time": "2026-06-01T00:30:00Z"})
    assert (desk.imports(desk.sheet("b", W1="no"), overwrite=True), desk.answer) == ({"changed": 1}, False)


@pytest.mark.parametrize(
    "by",
    [
        lambda desk: desk.page(work_id="W2", sts=False),
        lambda desk: desk.page(work_id="W2", sts=None),
        lambda desk: desk.send(verdict("W2", at=None, sts=False)),
        lambda desk: desk.imports(desk.lines("b", verdict("W2", sts=False) | {"time": "2026-06-01T00:00Z"})),
        lambda desk: desk.imports(desk.save("b", "key,asreview_label,asreview_time\nW2,0,2026-06-01")),
    ],
    ids=["the page", "taken back", "a program", "JSON Lines", "ASReview"],
)
def test_only_overwriting_replaces_an_answer_that_has_its_own_time(desk, by):
    by(desk)
    for old in (desk.sheet("old", W2="yes"), desk.lines("old.jsonl", verdict("W2", at=None, sts=True))):
        assert (desk.imports(old), desk.plan.messages, desk.plan.needs_a_decision) == (
            {"outdated": 1},
            [],
            True,
        )
    assert (desk.imports("old", overwrite=True), desk.imports("old")) == ({"changed": 1}, {})
    assert not desk.plan.needs_a_decision
    assert desk.imports(desk.sheet("corrected", W2="?")) == {"changed": 1}
    assert desk.ballot("W2").standing == {"sts": "unsure"}


def test_an_old_sheet_replaces_no_note_and_no_ruling_from_the_page(desk):
    desk.page(note="mine")
    desk.imports(desk.save("b", "key,sts,note\nW1,yes,old\n"))
    assert (desk.plan.needs_a_decision, desk.ballot().note_text) == (True, "mine")

    def ruling():
        return resolve("W1", desk.ballots("W1")).answers["sts"].answer

    desk.page(reviewer="a1", final=True, sts=False)
    assert (desk.imports("a", final=True), ruling()) == ({"outdated": 1}, False)
    assert (desk.imports("a", final=True, overwrite=True), ruling()) == ({"changed": 1}, True)
    assert (desk.imports(desk.sheet("c", W1="?"), final=True), ruling()) == ({"changed": 1}, None)


def test_an_answer_that_waited_offline_wins_over_a_sheet_that_was_imported_meanwhile(desk):
    desk.page(ago=600, sts=False)
    assert (desk.answer, desk.imports("a")) == (False, {"outdated": 1})


@pytest.mark.parametrize(("seconds_old", "outcome"), [(2, "changed"), (3600, "outdated")])
def test_an_answer_that_was_imported_without_not_before_is_told_by_its_time(desk, seconds_old, outcome):
    """A sheet's got the time of its import, and a line of JSON kept its own."""
    earlier = Verdict("W2", "r1", {"sts": True}, date_of(1000 * (desk.now - 1000 * seconds_old)))
    desk.send(Message(b"W2", msgspec.json.encode(earlier), [("metacan.source", b"a:2")]))
    assert desk.imports(desk.sheet("b", W2="no")) == {outcome: 1}
    assert desk.ballot("W2").standing == {"sts": outcome == "outdated"}


def test_an_id_that_no_work_has_is_refused_in_a_sheet_and_kept_in_json(desk):
    files = desk.sheet("b", W2="no", W9="no"), desk.lines("c", verdict("W8", sts=True))
    assert desk.imports(*files, unknown={"W8", "W9"}) == {"new": 2, "refused": 1}
    assert "b:3: W9: no work here has that id" in desk.plan.remarks[AnswerOutcome.REFUSED][0]


def test_answers_that_contradict_each_other_are_refused(desk):
    twice = desk.save("b", "key,sts\nW2,yes\nW2,no\nW3,yes\nW3,Y\nW4,no\n")
    assert desk.imports(twice, desk.sheet("c", W4="yes")) == {"new": 1, "refused": 4}
    assert "b:2: W2 sts: 'yes' here, but 'no' at " in desk.plan.remarks[AnswerOutcome.REFUSED][0]
    assert [desk.ballot(key) is not None for key in ("W2", "W3", "W4")] == [False, True, False]


def test_json_lines_go_by_their_times_or_else_by_their_order(tmp_path):
    desk = Desk(tmp_path)
    timed = desk.lines("a", verdict(at=9, sts=False), verdict(at=1, sts=True))
    assert (desk.imports(timed), desk.imports(timed), desk.answer) == ({"new": 1, "changed": 1}, {}, False)
    assert desk.imports(desk.lines("b", verdict(at=5, sts="unsure"))) == {"outdated": 1}
    assert (desk.imports(desk.lines("c", verdict(at=20, sts=False))), desk.plan.renewed) == ({}, 1)
    assert desk.imports(desk.lines("d", verdict(at=15, sts=True))) == {"outdated": 1}
    log = desk.lines("e", verdict(at=None, sts=None), verdict(at=None, sts="unsure"))
    assert (desk.imports(log, overwrite=True), desk.imports(log), desk.answer) == (
        {"changed": 1},
        {},
        "unsure",
    )
    assert desk.imports(timed) == {"outdated": 1}
    twice = [desk.imports(timed, overwrite=True) for _ in range(2)]
    assert (twice, desk.answer) == ([{"changed": 1}, {}], False)


def test_a_decision_that_was_edited_in_asreview_keeps_its_time_and_still_counts(tmp_path):
    def export(name, label, note):
        return desk.save(
            name, f"key,asreview_label,asreview_time,asreview_note\nW1,{label},2026-01-01,{note}"
        )

    desk = Desk(tmp_path)
    assert desk.imports(export("a", 1, "z")) == {"new": 1}
    assert desk.ballot().changed_at == datetime(2026, 1, 1, tzinfo=UTC)
    assert (desk.imports(export("b", 0, "a")), desk.imports("a")) == ({"changed": 1}, {"outdated": 1})
    assert (desk.answer, desk.ballot().note_text) == (False, "a")
    desk.page(note="from the page")
    desk.imports(export("c", 0, "edited again"))
    assert desk.ballot().note_text == "from the page"


def test_one_reviewer_too_many_is_refused_before_it_is_sent(desk):
    others = [verdict(reviewer=f"r{number + 2}", sts=True) for number in range(MAX_REVIEWERS)]
    assert desk.imports(desk.lines("b", *others)) == {"new": MAX_REVIEWERS - 1, "refused": 1}
    assert desk.answer is True
