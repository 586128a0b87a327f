"""The harvest that each message counts in, what its report says, and the limit on names."""

import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.messages import Message, partition_of
from stream_app.policy.model import Policy, Rules
from stream_app.routing import harvests
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.stamps import LOWEST_STAMP, Stamp, stamped
from tests.support import records, recount
from tests.support.model import Model
from tests.support.records import GENRE_DIFFERS, encoded, with_codex_score, work
from tests.support.stages import PARTITIONS, Deployment, named

DAY_MS = 86_400_000
OWNER = partition_of(b"W1", PARTITIONS)


@pytest.fixture
def deployment():
    return Deployment()


def messages_in(deployment):
    return {name: report["messages"] for name, report in deployment.reports.items()}


def send_all(deployment, harvest, records, timestamp=0):
    batch = [deployment.fetched(each, headers=named(harvest), timestamp=timestamp) for each in records]
    deployment.commit(0, batch)


VERSIONS = [None, *({"like": sample} for sample in records.SAMPLES), {"year": 1999}, {"prediction": None}]
EVENTS = st.tuples(
    st.sampled_from(["W1", "W2", "W3"]),
    st.sampled_from([*VERSIONS, {"year": "soon"}]),
    st.sampled_from([0, 1, DAY_MS]),
    st.sampled_from(["a", "b", None]),
)


@given(st.lists(st.tuples(st.integers(0, PARTITIONS - 1), st.lists(EVENTS, max_size=6)), max_size=6))
def test_every_harvest_s_report_is_a_recount_however_its_messages_were_forwarded(batches):
    deployment = Deployment()
    model = Model()
    for partition, events in batches:
        batch = []
        for work_id, version, timestamp, name in events:
            record = version and work(work_id, **version)
            options = {"partition": partition, "timestamp": timestamp, "headers": named(name) if name else []}
            batch.append(deployment.fetched(record, work_id.encode(), **options))
            harvest = name or ("1970-01-02" if timestamp == DAY_MS else "1970-01-01")
            if version == {"year": "soon"}:
                model.harvests[harvest] += recount.refusal("invalid_field")
            else:
                model.apply(work_id, record, timestamp, partition, batch[-1].offset, harvest)
        deployment.commit(partition, batch)

    assert {name: recount.counts_in(report) for name, report in deployment.reports.items()} == model.harvests
    for work_id, record in model.works.items():
        before = [None, *model.history[work_id]][-2]
        assert deployment.header("harvest", work_id) == model.brought_by[work_id][-1]
        assert deployment.header("change", work_id) == recount.change_kind(before, record)


@pytest.mark.parametrize(
    ("prediction", "changes"),
    [
        ({"model_version": "metacan-v3-hybrid-next"}, {}),
        ({"model_version": "a model that nobody knows"}, {}),
        ({"category_scores_codex": with_codex_score(0, 0.1)}, {}),
        ({"genre_gemma": "review"}, {"genre": 1}),
        ({"domain_codex": "methods", "genre_codex": "review"}, {"domain": 1, "genre": 1}),
        ({"candidate_categories": ["sts"]}, {"sts": 1}),
        ({"about_ca_topic_candidate": True}, {"about_ca_topic": 1}),
    ],
    ids=str,
)
def test_only_another_label_or_vote_is_a_relabelling(deployment, prediction, changes):
    deployment.send(work("W1"))
    deployment.send(work("W1", prediction=prediction), headers=named("next"))
    report = deployment.reports["next"]
    assert (report["revised"], report["relabelled"], report["changes"]) == (1, bool(changes), changes)
    assert deployment.header("change") == ("relabelled" if changes else "metadata")


def test_a_yes_that_passes_from_one_teacher_to_the_other_is_a_relabelling(deployment):
    for score in (0.1, 0.9):
        scores = {
            "candidate_categories": ["metaresearch"],
            "category_scores_codex": with_codex_score(0, score),
        }
        deployment.send(work("W1", prediction=scores), headers=named(str(score)))
    assert deployment.counts("0.9") == {"revised": 1, "relabelled": 1, ("changes", "metaresearch"): 1}


def test_a_repeat_that_a_new_policy_moves_is_unchanged(deployment):
    deployment.send(work("W1", like=GENRE_DIFFERS), headers=named("first"))
    deployment.policy = Policy(rules=Rules(genre_differs=False))
    deployment.send(work("W1", like=GENRE_DIFFERS), headers=named("again"))
    assert deployment.counts("again") == {"unchanged": 1}
    assert (deployment.header("change"), deployment.header("harvest")) == ("policy", "first")


@pytest.mark.parametrize(
    "name", [None, b"", b"two words", b".dot", b"x" * 61, b"\xff", "é".encode(), b"a\nb"]
)
def test_a_message_with_a_bad_name_belongs_to_its_day(deployment, name):
    deployment.send(work("W1"), headers=[("metacan.harvest", name)], timestamp=2 * DAY_MS - 1)
    assert messages_in(deployment) == {"1970-01-02": 1}
    assert deployment.header("harvest") == "1970-01-02"


@pytest.mark.parametrize("partition", range(PARTITIONS))
@pytest.mark.parametrize("timestamp", [-1, -(2**63), 2**48, 2**63 - 1])
def test_a_message_with_no_believable_time_belongs_to_today(deployment, timestamp, partition):
    before = datetime.fromtimestamp(int(time.time()), UTC)
    deployment.send(work("W1"), timestamp=timestamp, partition=partition)
    [(name, report)] = deployment.reports.items()
    assert before <= report["first"] == report["last"] <= datetime.now(UTC)
    assert (name, report["new"]) == (f"{report['first']:%Y-%m-%d}", 1)


def test_a_harvest_that_lasts_for_days_has_one_report_and_the_newest_comes_first(deployment):
    for name, day in (("long", 0), ("short", 1), ("long", 2)):
        deployment.send(work("W1"), headers=named(name), timestamp=day * DAY_MS)
    assert [*messages_in(deployment).items()] == [("long", 2), ("short", 1)]
    assert (deployment.reports["long"]["first"].day, deployment.reports["long"]["last"].day) == (1, 3)


def test_a_dead_letter_names_the_harvest_in_which_it_counts(deployment):
    deployment.send(b"{", headers=named("march"))
    deployment.send(b"{")
    letters = [*map(read_dead_letter, deployment.topics["dead_letter"])]
    assert [letter.harvest for letter in letters] == ["march", "1970-01-01"]
    assert deployment.counts("march") == deployment.counts("1970-01-01") == recount.refusal("not_json")


@pytest.mark.parametrize("record", [work("W1"), work("W1", year="soon")], ids=["valid", "invalid"])
@pytest.mark.parametrize("how", ["replayed", "resubmitted", "restored"])
def test_what_our_own_commands_send_again_counts_in_no_harvest(deployment, how, record):
    message = Message(b"W1", encoded(record), named("march"))
    topic, message = {
        "replayed": ("forwarding", stamped(message, Stamp(0, 0, 0), replayed=True)),
        "resubmitted": ("forwarding", stamped(message, LOWEST_STAMP)),
        "restored": ("input", Message(b"W1", message.value, [*message.headers, ("metacan.restored", b"")])),
    }[how]
    deployment.send(message.value, message.key, headers=message.headers, topic=topic, partition=OWNER)
    assert (deployment.totals.outcomes.total(), deployment.reports) == (1, {})
    if record["year"] == "soon":
        assert read_dead_letter(*deployment.topics["dead_letter"]).harvest is None
    else:
        assert deployment.header("harvest") == "march"


class TestTheLimitOnNames:
    @pytest.fixture(autouse=True)
    def small_limits(self, monkeypatch):
        for name, limit in {"NAMES_A_DAY": 3, "MANY_NAMES": 5, "NAMES_A_DAY_AFTER_MANY": 1}.items():
            monkeypatch.setattr(harvests, name, limit)

    def send(self, deployment, names, day, *, in_one_batch=True):
        options = {"partition": OWNER, "timestamp": day * DAY_MS}
        batch = [deployment.fetched(work("W1", note=name), headers=named(name), **options) for name in names]
        for some in [batch] if in_one_batch else [[each] for each in batch]:
            deployment.commit(OWNER, some)

    @pytest.mark.parametrize("in_one_batch", [False, True])
    def test_the_rest_count_under_the_day_and_a_known_name_goes_on(self, deployment, in_one_batch):
        self.send(deployment, "abcdaed", 0, in_one_batch=in_one_batch)
        assert messages_in(deployment) == {"a": 2, "b": 1, "c": 1, "1970-01-01": 3}
        assert deployment.header("harvest") == "1970-01-01"

    def test_after_a_flood_there_is_room_for_a_few_whatever_their_days(self, deployment):
        for day, names in enumerate(["abcd", "efgh", "ijkl"]):
            self.send(deployment, names, day)
        days = {"1970-01-01": 1, "1970-01-02": 1, "1970-01-03": 4}
        assert messages_in(deployment) == dict.fromkeys("abcefg", 1) | days

    def test_a_flood_adds_no_more_rows(self, deployment):
        self.send(deployment, "abcd", 0)
        keys = {*deployment.rows["harvests", OWNER]}
        self.send(deployment, map(str, range(50)), 0)
        assert {*deployment.rows["harvests", OWNER]} == keys


@pytest.mark.parametrize(
    ("some", "messages", "is_flagged"), [(9, 9, False), (10, 10, True), (10, 200, True), (10, 201, False)]
)
@pytest.mark.parametrize(("flag", "change"), [("many_refused", {"year": "?"}), ("many_moved", {"title": ""})])
def test_a_flag_needs_ten_messages_and_a_twentieth(deployment, flag, change, some, messages, is_flagged):
    send_all(deployment, "first", [work(f"W{number}") for number in range(some)])
    changed = [work(f"W{number}", **change) for number in range(some)]
    send_all(deployment, "next", [*changed, *[{"id": "W999"}] * (messages - some)])
    assert deployment.reports["first"]["flags"] == []
    assert deployment.reports["next"]["flags"] == [flag] * is_flagged


def test_only_the_first_harvest_to_bring_another_model_version_is_flagged(deployment):
    brought = {"none": [None], "first": ["m1", "m2"], "same": ["m1"], "new": ["m3", "m1"], "later": ["m3"]}
    for timestamp, (name, models) in enumerate(brought.items()):
        predictions = [model and {"model_version": model} for model in models]
        works = [work(f"W{number}", prediction=each, note=name) for number, each in enumerate(predictions)]
        send_all(deployment, name, works, timestamp)
    flagged = {name: each["new_model_versions"] for name, each in deployment.reports.items() if each["flags"]}
    assert flagged == {"new": ["m3"]}
    assert deployment.reports["new"]["flags"] == ["new_model"]


def test_many_model_versions_cannot_make_a_harvest_s_row_too_large():
    deployment = Deployment(harvests=300)
    send_all(deployment, "many", [work("W1", prediction={"model_version": f"model-{n}"}) for n in range(40)])
    assert max(map(len, deployment.rows["harvests", OWNER].values())) <= 300
    assert messages_in(deployment) == {"many": 40}
