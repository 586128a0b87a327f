"""The datasheet, as a reader of Markdown sees it."""

import dataclasses
from collections import Counter

import pytest
from markdown_it import MarkdownIt

from stream_app.guide.model import Guide, Question, Text
from stream_app.labels.datasheet import Datasheet
from stream_app.labels.rows import Labeller
from stream_app.policy.file import parse_policy
from stream_app.policy.model import Policy
from tests.accuracy.made_up import NOW, answered, ballots_of
from tests.labels.made_up import ASKED, HEAD, OLD, RECORDS, certified, drawn, original, true_answers
from tests.support.guides import TEAMS_GUIDE
from tests.support.routed import routed

MARKUP = "<img src=x> | **a** _b_ [c](d) `e` &amp;\n# f \\"


def sheet_of(works, questions=ASKED, **members):
    labeller = Labeller(questions, 1)
    for work in works:
        labeller.row(work)
    sheet = Datasheet(NOW, "csv", {}, 1, TEAMS_GUIDE, Policy(), labeller.contents, [], None, [])
    return dataclasses.replace(sheet, **members)


def tokens_of(sheet):
    return MarkdownIt().enable("table").parse(sheet.markdown())


def table_rows(sheet):
    rows = []
    tokens = tokens_of(sheet)
    for before, token in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        rows += [[]] * (token.type == "tr_open")
        if before.type in ("td_open", "th_open"):
            rows[-1].append("".join(child.content for child in token.children))
    return rows


@pytest.fixture(scope="module")
def sample():
    return drawn()


def test_it_has_the_origin_every_column_and_the_counts_by_source():
    sheet = sheet_of(map(original, OLD), filters={"lang": ["fr"], "exclude": ["3"]})
    text = sheet.markdown()
    for fact in ("2027-01-12", "CC BY 4.0", "Ahmad Sofi-Mahmudi", "French (fr). 3 works were excluded"):
        assert fact in text
    assert f"{Policy().id} (1,200 works)" in text
    assert "metacan-v3-hybrid-synthetic (1,200 works)" in text
    rows = table_rows(sheet)
    assert {*Labeller(ASKED, 1).row(routed())} <= {row[0] for row in rows}
    genres = Counter(RECORDS[each]["prediction"]["genre_consensus"] for each in OLD)
    assert ["genre", *"00000", f"{1200 - genres[None]:,}", "0", str(genres[None])] in rows
    assert ["genre", "review", *"000", str(genres["review"]), "0"] in rows


def test_it_says_what_nobody_validated_and_marks_only_synthetic_data():
    real = sheet_of([routed()], ["sts", HEAD]).markdown()
    assert "**Nobody has validated the 2 labels from" in real
    assert "No sample has measured" in real
    assert "ynthetic" not in real
    assert (
        "**Synthetic data.** A program made up the records of 1 work"
        in sheet_of([original(OLD[0])]).markdown()
    )


def test_it_gives_the_error_of_each_source_from_a_sample_of_the_same_model(sample):
    answers = true_answers(sample)
    agreed = [each for each in answers if RECORDS[each]["prediction"]["genre_consensus"]]
    answers |= {each: {"judge": {"genre": "poem"}} for each in agreed[::10]}
    samples = [answered(sample, ballots_of(answers))]
    rows = table_rows(sheet_of([original(OLD[0])], samples=samples))
    [(wrong, works)] = [row[3:] for row in rows if row[:3] == ["genre", "teachers", "any"]]
    assert (wrong[:5], works) == ("10% (", str(len(agreed)))
    assert "No sample has measured" in sheet_of([routed()], samples=samples).markdown()


def test_it_states_the_bound_and_its_evidence(sample):
    certificate, _, contents = certified(sample)
    sheet = sheet_of([], contents=contents, certificate=certificate, samples=[certificate.answered])
    assert "with 95% confidence, that at most 5%" in sheet.markdown()
    assert "Nobody has checked the " in sheet.markdown()
    assert "teachers" not in {cell for row in table_rows(sheet) for cell in row}
    assert f"{certificate.findings[0].threshold:.4f}" in sheet.markdown()


def test_users_text_stays_text():
    guide = Guide(2, {**TEAMS_GUIDE.questions, "own": Question(Text(MARKUP))})
    prediction = {"model_version": MARKUP, "genre_codex": MARKUP, "genre_gemma": MARKUP}
    policy = parse_policy('[lanes.a]\nvenue = "``` <b>x</b>"', "a policy")
    works = [routed(prediction=prediction)]
    sheet = sheet_of(works, ["genre", "own"], guide=guide, filters={"venue": [MARKUP]}, policy=policy)
    assert ["genre", " ".join(MARKUP.split()), *"00010"] in table_rows(sheet)

    def markup(sheet):
        return Counter(each.type for token in tokens_of(sheet) for each in (token, *(token.children or ())))

    plain = sheet_of([routed(prediction={"genre_codex": "other", "genre_gemma": "other"})], ["genre", "sts"])
    assert markup(sheet).keys() == markup(plain).keys()
    assert all(
        markup(sheet)[kind] == markup(plain)[kind] for kind in ("strong_open", "link_open", "code_inline")
    )
