"""A work's row: its facts, the source of each label, the machine's confidence, and Parquet."""

import io

import msgspec
import pyarrow
import pyarrow.parquet
import pytest

from stream_app.errors import Failure
from stream_app.files.parquet import parquet_writer
from stream_app.guide.model import Guide, Question
from stream_app.labels.rows import BITS, Labeller, column_types
from stream_app.records.vocabulary import QUESTIONS
from stream_app.review.imports.columns import column_clash
from stream_app.triage.likelihood import axis_scores
from stream_app.verdicts.resolution import resolve
from tests.accuracy.made_up import ballots_of, with_triage
from tests.support.guides import TEAMS_GUIDE
from tests.support.records import ACCEPTED, SAMPLES
from tests.support.routed import read_routed, routed

AS_IT_IS = {"candidate_categories": []}
YES_FROM_ONE = {"candidate_categories": ["metaresearch", "sts"]}
COLUMNS = column_types(TEAMS_GUIDE, ["metaresearch", "genre", "replication", "setting"])


def label(question, work, answers=None, min_reviewers=1, certified=None):
    if answers:
        work.resolution = msgspec.json.encode(resolve(work.id, ballots_of({work.id: answers})[work.id]))
    row = Labeller([question], min_reviewers).row(work, certified)
    return row[question], row[f"{question}_source"]


def test_a_row_has_the_facts_and_then_each_question_with_its_source():
    row = Labeller(["genre", "sts"], 1).row(routed("W7", like=ACCEPTED, year=2015.0, doi="", funders=None))
    assert [*row.items()] == [
        ("id", "W7"),
        ("doi", None),
        ("title", "On optimizing machine learning workloads via kernel fusion"),
        ("year", 2015),
        ("lang", "en"),
        ("type", "article"),
        ("field", "Computer Science"),
        ("venue", "ACM SIGPLAN Notices"),
        ("ca_institutions", "IBM (Canada)"),
        ("funders", None),
        ("route", "auto_accept"),
        ("model_version", "metacan-v3-hybrid-931329e0061c"),
        *[("genre", "methods"), ("genre_source", "teachers"), ("sts", False), ("sts_source", "gemma")],
    ]
    assert type(row["year"]) is int


@pytest.mark.parametrize(
    ("answers", "min_reviewers", "expected"),
    [
        ({"r1": "review", "r2": "other", "judge": "dataset"}, 3, ("dataset", "adjudicated")),
        ({"r1": "review", "r2": "review"}, 2, ("review", "agreed")),
        ({"r1": "review", "r2": "review"}, 3, ("methods", "teachers")),
        ({"r1": "review"}, 1, ("review", "single")),
        ({"r1": "review"}, 2, ("methods", "teachers")),
        ({"r1": "review", "r2": "methods"}, 3, (None, "conflict")),
        ({"r1": "unsure"}, 2, (None, "unresolved")),
    ],
)
def test_people_come_first(answers, min_reviewers, expected):
    given = {reviewer: {"genre": answer} for reviewer, answer in answers.items()}
    assert label("genre", routed(like=ACCEPTED), given, min_reviewers) == expected


@pytest.mark.parametrize(
    ("question", "prediction", "plain", "certified"),
    [
        ("metaresearch", AS_IT_IS, (False, "teachers"), False),
        ("metaresearch", YES_FROM_ONE | {"consensus_categories": ["metaresearch"]}, (True, "teachers"), True),
        ("metaresearch", YES_FROM_ONE, (None, "open"), True),
        ("metaresearch", YES_FROM_ONE | {"category_scores_codex": [0.9] + [0] * 8}, (None, "open"), True),
        ("metaresearch", YES_FROM_ONE | {"threshold_uncertainty_score": 0}, (True, "gemma"), True),
        ("sts", YES_FROM_ONE, (True, "gemma"), True),
        ("sts", YES_FROM_ONE | {"model_version": "metacan-v2-a"}, (None, "open"), True),
        ("sts", {"model_version": "metacan-v2-a"}, (False, "teachers"), False),
        ("domain", AS_IT_IS, ("not_metaresearch", "teachers"), "not_metaresearch"),
        ("genre", {"genre_codex": "review"}, (None, "open"), "methods"),
    ],
)
def test_the_machine_s_label(question, prediction, plain, certified):
    work = routed(like=ACCEPTED, prediction=prediction)
    assert label(question, work) == plain
    assert label(question, work, certified=BITS[question]) == (certified, "certified")
    assert label(question, work, certified=sum(BITS.values()) - BITS[question]) == (None, "open")


def test_with_no_prediction_or_on_a_question_of_the_team_s_own_only_people_give_a_label():
    assert label("genre", routed(prediction=None)) == (None, "open")
    assert label("replication", routed(), certified=sum(BITS.values())) == (None, "open")
    assert label("replication", routed(), {"r1": {"replication": False}}) == (False, "single")
    assert label("genre", routed(like=ACCEPTED), {"r1": {"sts": True}}) == ("methods", "teachers")


def test_a_record_that_was_routed_without_votes_gets_the_same_row():
    work = routed(prediction=YES_FROM_ONE)
    earlier = read_routed(with_triage(work, lambda triage: triage.pop("votes")).value)
    assert Labeller([*QUESTIONS], 1).row(earlier) == Labeller([*QUESTIONS], 1).row(work)


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        (AS_IT_IS, 0.7 + 0.15 * (0.8526396 + 0.2366837)),
        ({"genre_gemma": "empirical"}, 0.35 + 0.15 * (0.1378842 + 0.7601757)),
        ({"genre_gemma": "poem"}, 0.35),
        ({"model_version": "next"}, 1),
        ({"model_version": "next", "genre_codex": "review"}, 0.5),
    ],
)
def test_the_confidence_in_an_axis_s_label(prediction, expected):
    assert SAMPLES[ACCEPTED]["prediction"]["genre_gemma"] == "methods"
    fields = routed(like=ACCEPTED, prediction=prediction).fields
    assert axis_scores(fields.prediction, fields.triage)[2] == pytest.approx(expected)


def test_no_question_takes_the_place_of_another_column():
    assert (
        column_clash("funders")
        == column_clash("genre_source")
        == "tables of results have a column of that name"
    )
    guide = Guide(2, {"data": Question(), "data_source": Question()})
    assert "data_source_source" in column_types(guide, ["data_source"])
    with pytest.raises(Failure, match="data_source has the name of another column"):
        column_types(guide, ["data", "data_source"])


def parquet_of(rows):
    out = io.BytesIO()
    with parquet_writer(out, COLUMNS) as write:
        for row in rows:
            write(row)
    return pyarrow.parquet.read_table(out)


def test_parquet_keeps_the_types_even_of_empty_columns_and_over_several_row_groups():
    labeller = Labeller(["metaresearch", "genre", "replication", "setting"], 1)
    works = [routed(prediction=None, title="=1\n\x00é"), routed(like=ACCEPTED)]
    first, last = map(labeller.row, works)
    rows = [first] * 17_000 + [last]
    table = parquet_of(rows)
    assert table.to_pylist() == rows
    assert table.schema == parquet_of([]).schema
    types = {field.name: field.type for field in table.schema}
    assert [types[name] for name in ("id", "year", "metaresearch", "replication")] == [
        *(pyarrow.string(), pyarrow.int64(), pyarrow.bool_(), pyarrow.bool_())
    ]
    assert all(pyarrow.types.is_dictionary(types[name]) for name in ("route", "setting", "genre_source"))


def test_parquet_that_was_cut_short_does_not_open():
    out = io.BytesIO()

    def interrupted():
        with parquet_writer(out, {"id": "text"}) as write:
            for number in range(17_000):
                write({"id": str(number)})
            raise Failure("Stopped.")

    with pytest.raises(Failure):
        interrupted()
    assert out.getvalue().startswith(b"PAR1")
    with pytest.raises(pyarrow.ArrowInvalid):
        pyarrow.parquet.read_table(out)
