"""What an import sends, given what the topic holds. The topic is a list here, and the files are real."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import msgspec
import pytest

from stream_app.messages import KafkaRecord, Message
from stream_app.records.titles import title_digest
from stream_app.review.challenges import challenged_rulings
from stream_app.review.imports.entries import Defaults
from stream_app.review.imports.history import AnswerHistory
from stream_app.review.imports.importing import AnswerOutcome, plan_import
from stream_app.review.imports.returned_files import read_returned
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.exclusions import Exclusion
from stream_app.verdicts.log import Logged
from stream_app.verdicts.resolution import resolve
from stream_app.verdicts.verdict import MAX_REVIEWERS, Verdict, date_of, read_verdict
from tests.support.verdicts import verdict


class Lead:
    """Saves r1's files and imports them. Each step takes a second."""

    def __init__(self, folder):
        self.folder, self.topic = folder, []
        self.exclusions = []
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
        history = AnswerHistory(files, self.now)
        for record in reversed(self.topic):  # Partitions can be read in any order.
            history.read(Logged(read_verdict(record.message(), record.timestamp, self.now, None), record))
        for exclusion in reversed(self.exclusions):
            history.read(Logged(None, self.topic[0], exclusion))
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

    def exclude(self, reviewer, excluded=True):
        self.now += 1000
        self.exclusions.append(Exclusion(reviewer, excluded, date_of(1000 * self.now)))

    def ballot(self, work_id="W1"):
        return self.ballots(work_id).of("r1", final=False)

    def ballots(self, work_id):
        rows = defaultdict(Ballots)
        for record in self.topic:
            found = read_verdict(record.message(), record.timestamp, self.now, None)
            rows[found.id].cast(found)
        return rows[work_id]

    @property
    def answer(self):
        return self.ballot().standing.get("sts")


@pytest.fixture
def lead(tmp_path):
    lead = Lead(tmp_path)
    assert lead.imports(lead.sheet("a", W1="yes", W2="", W3="")) == {"new": 1}
    return lead


def test_a_file_again_sends_nothing_and_a_message_names_its_source(lead):
    assert (lead.imports("a"), lead.plan.answers[AnswerOutcome.KNOWN], len(lead.topic)) == ({}, 1, 1)
    assert lead.topic[0].headers == [("metacan.source", b"a:2")]
    assert json.loads(lead.topic[0].value)["time"] == "2026-06-01T00:00:01Z"


CORRECTIONS = {
    "a copy of the sheet": lambda lead: lead.imports(lead.sheet("b", W1="no", W2="", W3="")),
    "another sheet": lambda lead: lead.imports(lead.sheet("b", W1="no", W2="yes")),
    "the sheet itself": lambda lead: lead.imports(lead.sheet("a", W1="no", W2="", W3="")),
    "another sheet under the same name": lambda lead: lead.imports(lead.sheet("a", W1="no")),
    "JSON Lines": lambda lead: lead.imports(lead.lines("b", verdict(at=None, sts=False))),
    "the topic": lambda lead: lead.send(verdict(reviewer="R1", at=None, sts=False)),
    "taking back": lambda lead: lead.send(verdict(at=None, sts=None)),
}


@pytest.mark.parametrize("by", CORRECTIONS)
def test_an_old_sheet_undoes_no_correction(lead, by):
    CORRECTIONS[by](lead)
    assert (corrected := lead.answer) is not True
    assert lead.imports(lead.sheet("a", W1="yes", W2="", W3="")) == {"outdated": 1}
    assert lead.imports(lead.sheet("renamed", W3="", W2="", W1="Y")) == {"outdated": 1}
    assert lead.imports(lead.sheet("a", W1="yes", W2="yes", W3="no"))["outdated"] == 1
    assert (lead.answer, lead.ballot("W3").standing) == (corrected, {"sts": False})
    assert (lead.imports("a", overwrite=True), lead.answer) == ({"changed": 1}, True)


def test_a_file_that_is_put_back_over_its_correction_is_outdated_until_overwritten(lead):
    """Its first import sent nothing, so the topic has no trace of it."""
    assert lead.imports(lead.sheet("b", W1="Y", W2="")) == {}
    assert lead.imports(lead.sheet("b", W1="no", W2="")) == {"changed": 1}
    assert (lead.imports(lead.sheet("b", W1="Y", W2="")), lead.answer) == ({"outdated": 1}, False)
    assert (lead.imports("b", overwrite=True), lead.imports("b"), lead.answer) == ({"changed": 1}, {}, True)


def test_a_correction_wins_over_an_answer_from_a_fast_clock(lead):
    lead.send(verdict(sts="unsure") | {"time": "2026-06-01T00:30:00Z"})
    assert (lead.imports(lead.sheet("b", W1="no"), overwrite=True), lead.answer) == ({"changed": 1}, False)


@pytest.mark.parametrize(
    "by",
    [
        lambda lead: lead.page(work_id="W2", sts=False),
        lambda lead: lead.page(work_id="W2", sts=None),
        lambda lead: lead.send(verdict("W2", at=None, sts=False)),
        lambda lead: lead.imports(lead.lines("b", verdict("W2", sts=False) | {"time": "2026-06-01T00:00Z"})),
        lambda lead: lead.imports(lead.save("b", "key,asreview_label,asreview_time\nW2,0,2026-06-01")),
    ],
    ids=["the page", "taken back", "a program", "JSON Lines", "ASReview"],
)
def test_only_overwriting_replaces_an_answer_that_has_its_own_time(lead, by):
    by(lead)
    for old in (lead.sheet("old", W2="yes"), lead.lines("old.jsonl", verdict("W2", at=None, sts=True))):
        assert (lead.imports(old), lead.plan.messages, lead.plan.needs_a_decision) == (
            {"outdated": 1},
            [],
            True,
        )
    assert (lead.imports("old", overwrite=True), lead.imports("old")) == ({"changed": 1}, {})
    assert not lead.plan.needs_a_decision
    assert lead.imports(lead.sheet("corrected", W2="?")) == {"changed": 1}
    assert lead.ballot("W2").standing == {"sts": "unsure"}


def test_an_old_sheet_replaces_no_note_and_no_ruling_from_the_page(lead):
    lead.page(note="mine")
    lead.imports(lead.save("b", "key,sts,note\nW1,yes,old\n"))
    assert (lead.plan.needs_a_decision, lead.ballot().note_text) == (True, "mine")

    def ruling():
        return resolve("W1", lead.ballots("W1")).answers["sts"].answer

    lead.page(reviewer="a1", final=True, sts=False)
    assert (lead.imports("a", final=True), ruling()) == ({"outdated": 1}, False)
    assert (lead.imports("a", final=True, overwrite=True), ruling()) == ({"changed": 1}, True)
    assert (lead.imports(lead.sheet("c", W1="?"), final=True), ruling()) == ({"changed": 1}, None)


def test_a_sheet_confirms_a_challenged_ruling_only_if_it_overwrites(lead):
    lead.page(reviewer="r2", sts=False)
    assert lead.imports("a", final=True) == {"new": 1}
    assert lead.imports("a", final=True) == {}
    lead.send()
    lead.page(sts=False)
    assert lead.imports("a", final=True) == {"outdated": 1}
    assert challenged_rulings(lead.ballots("W1")) == {"sts": True}
    lead.imports("a", final=True, overwrite=True)
    assert (challenged_rulings(lead.ballots("W1")), lead.imports("a", final=True)) == ({}, {})


def test_a_ruling_keeps_a_sheet_out_only_while_its_adjudicator_counts(lead):
    lead.page(reviewer="a1", final=True, sts=False)
    lead.exclude("A1")
    lead.exclude("a1", excluded=False)
    assert lead.imports("a", final=True) == {"outdated": 1}
    lead.exclude("A1")
    assert lead.imports("a", final=True) == {"new": 1}


@pytest.mark.parametrize("excluded", ["r1", "r3"], ids=["the adjudicator", "a reviewer"])
def test_a_challenge_needs_people_who_count(lead, excluded):
    lead.imports(lead.sheet("b", W2="yes"), final=True)
    lead.page(work_id="W2", reviewer="r2", sts=False)
    lead.page(work_id="W2", reviewer="r3", sts=False)
    assert lead.imports("b", final=True) == {"outdated": 1}
    lead.exclude(excluded)
    assert lead.imports("b", final=True) == {}


def test_the_same_answer_under_a_new_title_is_sent_only_if_it_overwrites(lead):
    def title():
        return lead.ballot("W2").answers["sts"].title

    old, new = (lead.save(name, f"key,title,sts,note\nW2,{name},yes,Hm\n") for name in ("Old", "New"))
    assert (lead.imports(old), len(lead.plan.messages), title()) == ({"new": 1}, 1, title_digest("Old"))
    assert (lead.imports(new), lead.plan.messages, lead.plan.under_other_title) == ({}, [], 1)
    assert (lead.imports(new, overwrite=True), lead.plan.renewed, title()) == ({}, 1, title_digest("New"))
    assert (lead.imports(old, new, overwrite=True), lead.plan.messages) == ({}, [])


def test_an_answer_that_was_stored_with_no_title_is_known_from_a_row_with_one(lead):
    lead.imports(lead.save("b", "key,title,sts\nW1,A title,yes\n"))
    assert (lead.plan.messages, lead.plan.under_other_title) == ([], 0)


def test_a_new_title_does_not_put_a_ruling_back_over_a_later_one(lead):
    lead.imports("a", final=True)
    lead.page(reviewer="a1", final=True, sts=False)
    lead.imports(lead.save("b", "key,title,sts\nW1,New,yes\n"), final=True, overwrite=True)
    assert lead.plan.messages == []


def test_an_answer_that_waited_offline_wins_over_a_sheet_that_was_imported_meanwhile(lead):
    lead.page(ago=600, sts=False)
    assert (lead.answer, lead.imports("a")) == (False, {"outdated": 1})


@pytest.mark.parametrize(("seconds_old", "outcome"), [(2, "changed"), (3600, "outdated")])
def test_an_answer_that_was_imported_without_not_before_is_told_by_its_time(lead, seconds_old, outcome):
    """A sheet's got the time of its import, and a line of JSON kept its own."""
    earlier = Verdict("W2", "r1", {"sts": True}, date_of(1000 * (lead.now - 1000 * seconds_old)))
    lead.send(Message(b"W2", msgspec.json.encode(earlier), [("metacan.source", b"a:2")]))
    assert lead.imports(lead.sheet("b", W2="no")) == {outcome: 1}
    assert lead.ballot("W2").standing == {"sts": outcome == "outdated"}


def test_an_id_that_no_work_has_is_refused_in_a_sheet_and_kept_in_json(lead):
    files = lead.sheet("b", W2="no", W9="no"), lead.lines("c", verdict("W8", sts=True))
    assert lead.imports(*files, unknown={"W8", "W9"}) == {"new": 2, "refused": 1}
    assert "b:3: W9: no work here has that id" in lead.plan.remarks[AnswerOutcome.REFUSED][0]


def test_answers_that_contradict_each_other_are_refused(lead):
    twice = lead.save("b", "key,sts\nW2,yes\nW2,no\nW3,yes\nW3,Y\nW4,no\n")
    assert lead.imports(twice, lead.sheet("c", W4="yes")) == {"new": 1, "refused": 4}
    assert "b:2: W2 sts: 'yes' here, but 'no' at " in lead.plan.remarks[AnswerOutcome.REFUSED][0]
    assert [lead.ballot(key) is not None for key in ("W2", "W3", "W4")] == [False, True, False]


def test_json_lines_go_by_their_times_or_else_by_their_order(tmp_path):
    lead = Lead(tmp_path)
    timed = lead.lines("a", verdict(at=9, sts=False), verdict(at=1, sts=True))
    assert (lead.imports(timed), lead.imports(timed), lead.answer) == ({"new": 1, "changed": 1}, {}, False)
    assert lead.imports(lead.lines("b", verdict(at=5, sts="unsure"))) == {"outdated": 1}
    assert (lead.imports(lead.lines("c", verdict(at=20, sts=False))), lead.plan.renewed) == ({}, 1)
    assert lead.imports(lead.lines("d", verdict(at=15, sts=True))) == {"outdated": 1}
    log = lead.lines("e", verdict(at=None, sts=None), verdict(at=None, sts="unsure"))
    assert (lead.imports(log, overwrite=True), lead.imports(log), lead.answer) == (
        {"changed": 1},
        {},
        "unsure",
    )
    assert lead.imports(timed) == {"outdated": 1}
    twice = [lead.imports(timed, overwrite=True) for _ in range(2)]
    assert (twice, lead.answer) == ([{"changed": 1}, {}], False)


def test_a_decision_that_was_edited_in_asreview_keeps_its_time_and_still_counts(tmp_path):
    def export(name, label, note):
        return lead.save(
            name, f"key,asreview_label,asreview_time,asreview_note\nW1,{label},2026-01-01,{note}"
        )

    lead = Lead(tmp_path)
    assert lead.imports(export("a", 1, "z")) == {"new": 1}
    assert lead.ballot().changed_at == datetime(2026, 1, 1, tzinfo=UTC)
    assert (lead.imports(export("b", 0, "a")), lead.imports("a")) == ({"changed": 1}, {"outdated": 1})
    assert (lead.answer, lead.ballot().note_text) == (False, "a")
    lead.page(note="from the page")
    lead.imports(export("c", 0, "edited again"))
    assert lead.ballot().note_text == "from the page"


def test_one_reviewer_too_many_is_refused_before_it_is_sent(lead):
    others = [verdict(reviewer=f"r{number + 2}", sts=True) for number in range(MAX_REVIEWERS)]
    assert lead.imports(lead.lines("b", *others)) == {"new": MAX_REVIEWERS - 1, "refused": 1}
    assert lead.answer is True
