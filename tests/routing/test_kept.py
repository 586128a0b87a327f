"""The members that a work keeps when a record leaves them out, in whatever order its messages arrive."""

import json
from datetime import UTC, datetime
from random import Random

import pytest

from stream_app.messages import Message, partition_of, size_of
from stream_app.policy.model import Policy, Rules
from stream_app.policy.rerouting import resubmission
from stream_app.records.refusal import MAX_RECORD_BYTES
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.stamps import Stamp, placed_after, stamped
from tests.support import recount
from tests.support.records import GENRE_DIFFERS, encoded, work
from tests.support.reports import reports_of
from tests.support.shapes import cohort_row, export_row
from tests.support.stages import PARTITIONS, Deployment, named

OWNER = partition_of(b"W1", PARTITIONS)
NOTICE = {"nature": "Retraction", "reason": "Duplicate", "date": "2021", "openalex_flagged": False}
SCREEN = {"n_in": 2, "stratum": "a", "opus": {"tier": "A", "reason": "Fits"}, "gpt": {"tier": "B"}}
KEPT = {"retraction": NOTICE, "screen": SCREEN, "abstract": "Résumé.", "abstract_source": "publisher"}
FULL = work("W1", **KEPT)
ROW = {name: value for name, value in FULL.items() if name not in KEPT}
WHOLE = [("metacan.whole", b"")]


@pytest.fixture
def deployment():
    return Deployment()


def kept_in(record):
    return {name: record[name] for name in KEPT if record.get(name) is not None}


def but(*names):
    return {name: value for name, value in KEPT.items() if name not in names}


def refusals(deployment):
    return [read_dead_letter(letter).code for letter in deployment.topics["dead_letter"]]


@pytest.mark.parametrize("row", [ROW, export_row(FULL), cohort_row(FULL)], ids=["record", "export", "cohort"])
def test_a_row_leaves_a_work_its_members_and_its_route_and_is_unchanged_when_sent_again(deployment, row):
    deployment.send(FULL)
    deployment.send(row | {"cited_by": 99}, headers=named("first"))
    assert (kept_in(deployment.work()), deployment.work()["cited_by"]) == (KEPT, 99)
    assert deployment.totals.all_works.review == 1
    assert deployment.counts("first") == {"revised": 1}

    deployment.send(row | {"cited_by": 99}, headers=named("again"))
    deployment.send(deployment.latest[b"W1"].value, headers=named("again"))
    assert deployment.counts("again") == {"unchanged": 2}
    assert (deployment.header("harvest"), deployment.header("revision")) == ("first", "2")


@pytest.mark.parametrize(
    ("news", "kept"),
    [
        ({"retraction": None}, but("retraction")),
        ({"screen": None}, but("screen")),
        ({"abstract": None}, but("abstract", "abstract_source")),
        ({"abstract": "Other."}, but("abstract_source") | {"abstract": "Other."}),
        (
            {"abstract": "Other.", "abstract_source": "x"},
            KEPT | {"abstract": "Other.", "abstract_source": "x"},
        ),
        ({"abstract_source": "x"}, KEPT),
        ({"screen": {"n_in": 3}}, KEPT | {"screen": SCREEN | {"n_in": 3}}),
        ({"screen": {"n_in": 3, "stratum": "b"}}, KEPT | {"screen": {"n_in": 3, "stratum": "b"}}),
        (
            {"retraction": {"openalex_flagged": True}},
            KEPT | {"retraction": NOTICE | {"openalex_flagged": True}},
        ),
        ({"retraction": {"nature": "Correction"}}, KEPT | {"retraction": {"nature": "Correction"}}),
    ],
    ids=str,
)
def test_what_a_record_says_of_one_member_lasts_and_leaves_the_others(deployment, news, kept):
    deployment.send(FULL)
    deployment.send(ROW | news)
    assert kept_in(deployment.work()) == kept
    deployment.send(ROW | {"year": 1999})
    assert kept_in(deployment.work()) == kept


def test_a_kept_abstract_does_not_get_the_source_of_another(deployment):
    deployment.send(ROW | {"abstract": "Of unknown origin."})
    deployment.send(ROW | {"abstract_source": "publisher"})
    assert kept_in(deployment.work()) == {"abstract": "Of unknown origin."}


def test_a_list_page_s_part_leaves_the_rest_at_any_depth(deployment):
    deployment.send(FULL)
    deployment.send({"id": "W1", "screen": {"stratum": "b", "opus": {"tier": "C"}}})
    screen = SCREEN | {"stratum": "b", "opus": {"tier": "C", "reason": "Fits"}}
    assert deployment.work() == {"id": "W1", **KEPT, "screen": screen}


def test_a_withdrawal_clears_the_members(deployment):
    for record in (FULL, None, ROW):
        deployment.send(record, b"W1")
    assert deployment.work() == ROW


def test_a_new_policy_reroutes_the_merged_record_in_its_own_harvest(deployment):
    deployment.send(FULL | {"screen": None})
    deployment.send(ROW | {"year": 1999}, headers=named("rows"))
    before = deployment.work(), deployment.reports
    deployment.policy = Policy(rules=Rules(retracted=False))
    routed = deployment.latest[b"W1"]
    again = resubmission(routed.value, routed.headers)
    deployment.send(again.value, headers=again.headers, topic="forwarding", partition=OWNER)
    assert (deployment.work(), deployment.reports) == before
    assert deployment.totals.all_works.auto_accept == 1
    assert (deployment.header("change"), deployment.header("harvest")) == ("policy", "rows")

    deployment.send(ROW | {"year": 1999}, headers=named("later"))
    assert deployment.counts("later") == {"unchanged": 1}
    deployment.send(ROW)
    assert kept_in(deployment.work()) == but("screen")


def _absent_or(name, *values):
    return [{}, {}, {}, *({name: value} for value in values)]


# A member's parts all have one shape, since the ledger holds only the latest part that a row gave.
NOTICE_PARTS = [{"nature": "Retraction", "openalex_flagged": flagged} for flagged in (False, True)]
CHOICES = [
    _absent_or("prediction", work(like=GENRE_DIFFERS)["prediction"]),
    _absent_or("retraction", None, NOTICE, {"nature": "Correction", "reason": "Typo"}, *NOTICE_PARTS),
    _absent_or("screen", None, SCREEN, {"n_in": 1, "grok": {"tier": "A"}}, {"n_in": 3}, {"n_in": 0}),
    [*_absent_or("abstract", None, "One.", "Two."), {"abstract": "One.", "abstract_source": "x"}],
]


def random_message(random):
    """A record, a row or a withdrawal, and its headers."""
    if random.random() < 0.15:
        return None, []
    record = ROW.copy()
    for choices in CHOICES:
        record |= random.choice(choices)
    return record, WHOLE if random.random() < 0.15 else []


def test_any_order_of_arrival_gives_the_work_that_the_order_of_the_stamps_gives():
    for seed in range(400):
        random = Random(seed)
        messages = [random_message(random) for _ in range(random.randint(2, 5))]
        deployment = Deployment()
        expected = None
        sent = []
        for time, (record, headers) in enumerate(messages):
            expected = record and recount.merged(None if headers else expected, record)
            options = {"timestamp": time, "headers": [*headers, *named(f"h{time}")]}
            sent.append(deployment.fetched(record, b"W1", partition=random.randrange(PARTITIONS), **options))
        random.shuffle(sent)
        forwarded = [stamped(each.message(), Stamp.of(each)) for each in sent]
        while some := forwarded[: random.randint(1, 3)]:
            del forwarded[: len(some)]
            options = {"partition": OWNER, "topic": "forwarding"}
            deployment.commit(
                OWNER, [deployment.fetched(m.value, m.key, headers=m.headers, **options) for m in some]
            )

        assert deployment.work() == expected, seed
        assert deployment.named_rows("venues") == recount.table("venues", [expected] if expected else []), (
            seed
        )
        assert [report["messages"] for report in deployment.reports.values()] == [1] * len(sent), seed
        assert deployment.totals.outcomes.total() == len(sent), seed

        last, headers = messages[-1]
        deployment.send(last, b"W1", timestamp=10, headers=[*headers, *named("again")])
        assert deployment.counts("again") == {"unchanged": 1}, seed
        deployment.send(ROW, timestamp=11)
        assert deployment.work() == recount.merged(expected, ROW), seed


def test_an_overtaken_fuller_version_is_a_revision_that_leaves_the_work_in_the_row_s_harvest(deployment):
    deployment.send(ROW | {"year": 1999}, partition=0, timestamp=20, headers=named("rows"))
    deployment.send(FULL, partition=1, timestamp=10, headers=named("full"))
    assert deployment.work() == FULL | {"year": 1999}
    assert deployment.counts("full") == {"revised": 1, "moved": 1, ("moves", "auto_accept", "review"): 1}
    assert (deployment.header("harvest"), deployment.header("change")) == ("rows", "metadata")


def test_an_overtaken_version_is_stale_if_the_row_has_expired_from_the_input(deployment):
    deployment.send(ROW | {"year": 1999}, partition=0, timestamp=20)
    deployment.inputs.clear()
    deployment.send(FULL, partition=1, timestamp=10, headers=named("full"))
    assert (deployment.work(), deployment.counts("full")) == (ROW | {"year": 1999}, {"stale": 1})


async def test_a_keyed_row_overtakes_the_forwarded_full_record(site):
    elsewhere = (OWNER + 1) % PARTITIONS
    row = export_row(FULL | {"year": 1999})
    before_the_row = int(datetime.now(UTC).timestamp() * 1000) - 1
    await site.send({"key": "W1", "value": encoded(row), "partition": OWNER, "headers": named("rows")})
    await site.run_once()
    late = {"value": encoded(FULL), "partition": elsewhere, "timestamp": before_the_row}
    await site.send(late | {"headers": named("full")})
    await site.run_once()

    feeds = await site.read(*recount.ROUTES)
    assert [message.header("metacan.moved-to") for message in feeds["auto_accept"]] == [None, "review"]
    [merged] = feeds["review"]
    record = json.loads(merged.value)
    assert (kept_in(record), record["year"], merged.header("metacan.harvest")) == (KEPT, 1999, "rows")
    assert {name: recount.counts_in(report) for name, report in (await reports_of(site)).items()} == {
        "rows": {"new": 1},
        "full": {"revised": 1, "moved": 1, ("moves", "auto_accept", "review"): 1},
    }


LONG = "x" * (MAX_RECORD_BYTES * 2 // 3)


@pytest.mark.parametrize("row_comes_first", [False, True])
def test_of_two_records_that_are_too_large_together_the_later_arrival_is_refused(deployment, row_comes_first):
    messages = [(ROW | {"abstract": LONG}, 0, 10), (ROW | {"note": LONG}, 1, 20)]
    first, second = messages[::-1] if row_comes_first else messages
    for name, (record, partition, time) in zip("ab", (first, second), strict=True):
        deployment.send(record, partition=partition, timestamp=time, headers=named(name))
    assert deployment.work() == first[0]
    assert (refusals(deployment), deployment.counts("b")) == (["too_large"], recount.refusal("too_large"))


def test_an_old_record_is_stale_even_if_today_s_members_would_make_it_too_large(deployment):
    deployment.send(ROW | {"abstract": LONG}, partition=0, timestamp=20)
    deployment.send(ROW | {"note": LONG}, partition=1, timestamp=10)
    assert deployment.totals.outcomes == {"new": 1, "stale": 1}


@pytest.mark.parametrize("timestamp", [10, 30], ids=["stale", "repeat"])
def test_a_message_that_routes_nothing_cannot_make_a_ledger_row_too_large(timestamp):
    """The changelog would refuse the row, and the partition would stand still."""
    deployment = Deployment(ledger=9000)
    screen = {"stratum": "x" * 5000}
    deployment.send(ROW | {"screen": screen}, partition=0, timestamp=0)
    deployment.send({"id": "W1"}, partition=0, timestamp=20)
    deployment.send({"id": "W1", "screen": screen}, partition=1, timestamp=timestamp)
    assert len(deployment.rows["ledger", OWNER][b"W1"]) < 9000
    assert deployment.work() == {"id": "W1", "screen": screen}
    assert deployment.totals.outcomes.total() == 3


@pytest.mark.parametrize("partition", range(PARTITIONS))
@pytest.mark.parametrize(("excess", "outcome"), [(0, "new"), (1, "refused")])
def test_our_own_headers_do_not_count_towards_the_size_limit(deployment, partition, excess, outcome):
    room = MAX_RECORD_BYTES - size_of(Message(b"W1", encoded(ROW | {"abstract": ""})))
    record = ROW | {"abstract": "x" * (room + excess)}
    name = "n" * 60
    message = placed_after(Message(b"W1", encoded(record), [*named(name), *WHOLE]), Stamp(2**41, 999, 2**40))
    deployment.send(message.value, message.key, headers=message.headers, partition=partition)
    assert deployment.reports[name][outcome] == 1


def test_a_whole_record_keeps_nothing_of_the_version_before_it(deployment):
    deployment.send(FULL, partition=0, timestamp=10)
    deployment.send(ROW | {"screen": {"n_in": 1}}, partition=0, timestamp=30, headers=WHOLE)
    deployment.send(FULL, partition=1, timestamp=20)
    assert deployment.work() == ROW | {"screen": {"n_in": 1}}
    assert "metacan.whole" not in dict(deployment.latest[b"W1"].headers)


def test_an_overtaken_whole_record_still_clears_what_it_lacks(deployment):
    deployment.send(FULL, partition=0, timestamp=10)
    deployment.send(ROW, partition=0, timestamp=30)
    deployment.send(ROW | {"screen": {"n_in": 1}}, partition=1, timestamp=20, headers=WHOLE)
    assert deployment.work() == ROW | {"screen": {"n_in": 1}}


class TestAMessageThatIsPlacedAfterAnother:
    BAD = ROW | {"year": 1999}

    def send_after(self, deployment, record, held, partition=None):
        message = placed_after(Message(b"W1", record and encoded(record), [*named("undo"), *WHOLE]), held)
        partition = held.partition if partition is None else partition
        deployment.send(message.value, b"W1", headers=message.headers, partition=partition, timestamp=1000)

    @pytest.mark.parametrize("partition", range(PARTITIONS))
    @pytest.mark.parametrize(("record", "outcome"), [(FULL, "revised"), (None, "withdrawn")])
    def test_it_replaces_that_one_once_and_gives_way_to_the_next(
        self, deployment, partition, record, outcome
    ):
        deployment.send(self.BAD, partition=partition, timestamp=10)
        for _ in range(2):
            self.send_after(deployment, record, Stamp(10, partition, 0))
        assert (deployment.work(), deployment.header("harvest")) == (record, "undo")
        assert deployment.counts("undo").items() >= {outcome: 1, "unchanged": 1}.items()
        assert deployment.reports["undo"]["first"].timestamp() == 1  # Its own time, and not its place's.

        deployment.send(FULL | {"year": 2001}, partition=(partition + 1) % PARTITIONS, timestamp=11)
        assert deployment.work() == FULL | {"year": 2001}

    @pytest.mark.parametrize("record", [FULL, None], ids=["record", "withdrawal"])
    @pytest.mark.parametrize(
        ("held_time", "partition", "time"),
        [(10, 0, 5), (10, 1, 11), (10, 1, 10), (-1, 1, 11), (10, 1, 2**62)],
        ids=["same partition", "later", "same millisecond", "it had no time", "the change has no time"],
    )
    def test_it_leaves_a_work_that_has_changed_since(self, deployment, record, held_time, partition, time):
        deployment.send(self.BAD, partition=0, timestamp=held_time)
        deployment.send(ROW, partition=partition, timestamp=time)
        self.send_after(deployment, record, Stamp(held_time, 0, 0))
        assert (deployment.work(), deployment.counts("undo")) == (ROW, {"stale": 1})

    @pytest.mark.parametrize("undos", [[FULL], [None], [FULL, ROW]], ids=["record", "withdrawal", "two"])
    @pytest.mark.parametrize("row_comes_first", [False, True])
    def test_a_later_row_keeps_its_members_even_if_it_comes_first(self, deployment, undos, row_comes_first):
        """As it may when the deployment starts anew."""
        row = deployment.fetched(ROW, partition=1, timestamp=2000)
        deployment.commit(1, [row] * row_comes_first)
        deployment.send(self.BAD | {"abstract": "Junk.", "screen": {"n_in": 9}}, partition=0, timestamp=10)
        for record in undos:
            self.send_after(deployment, record, Stamp(10, 0, 0))
        deployment.commit(1, [row] * (not row_comes_first))
        assert deployment.work() == (undos[-1] or ROW)

    def test_overtaken_it_still_gives_way_to_the_members_of_a_change_before_it(self, deployment):
        deployment.send(ROW, partition=1, timestamp=2000)
        deployment.send(self.BAD, partition=0, timestamp=10)
        deployment.send(FULL, partition=0, timestamp=20)
        self.send_after(deployment, None, Stamp(10, 0, 0))
        assert deployment.work() == FULL

    @pytest.mark.parametrize("held", [Stamp(2**40, 1, 0), Stamp(2**40, 0, 7)])
    def test_it_cannot_take_a_place_on_another_partition_or_ahead_of_its_own(self, deployment, held):
        self.send_after(deployment, self.BAD, held, partition=0)
        deployment.send(ROW, partition=2, timestamp=1001)
        assert deployment.work() == ROW
