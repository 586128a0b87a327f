"""Reading a guide's file as a change, and writing the guide."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.errors import Failure
from stream_app.export.answers import label_clash
from stream_app.guide.file import GuideFile, as_toml
from stream_app.guide.model import Guide, Label, Question, Text, default_guide
from stream_app.records.vocabulary import QUESTIONS
from stream_app.review.guide_changes import GuideChange
from stream_app.review.imports.columns import column_clash
from tests.support.guides import TEAMS_GUIDE

DEFAULT = default_guide()


def applied(text, guide=TEAMS_GUIDE):
    return GuideFile(text, "g.toml", column_clash, label_clash).applied_to(guide.questions)


def test_the_default_has_every_question_and_label_in_both_languages():
    assert DEFAULT.choices == QUESTIONS
    worded = [
        each for question in DEFAULT.questions.values() for each in (question, *question.labels.values())
    ]
    assert all(text.en and text.fr for each in worded for text in (each.text, each.help))
    assert all(("Our reading" in each.help.en) == ("Notre lecture" in each.help.fr) for each in worded)


def test_what_a_file_does_not_name_stays():
    questions = applied('[questions.sts]\nhelp.fr = "Non."\n[questions.genre.labels.review]\nhelp = "Any."')
    sts = questions.pop("sts")
    assert sts == Question(DEFAULT.questions["sts"].text, Text(DEFAULT.questions["sts"].help.en, "Non."))
    labels = questions.pop("genre").labels
    assert ([*labels], labels["review"].help.en) == ([*DEFAULT.questions["genre"].labels], "Any.")
    assert questions == {
        name: TEAMS_GUIDE.questions[name] for name in TEAMS_GUIDE.questions.keys() - {"sts", "genre"}
    }


def test_a_list_names_every_label_and_a_section_only_adds():
    lab = TEAMS_GUIDE.questions["setting"].labels["lab"]
    assert applied('questions.setting.labels = ["home", "lab"]')["setting"].labels == {
        "home": Label(),
        "lab": lab,
    }
    added = applied('[questions.setting.labels]\nhome = { fr = "Maison" }\nsea = "At sea"')["setting"].labels
    assert [*added] == ["lab", "field_site", "home", "sea"]
    assert (added["home"].text, added["sea"].text) == (Text(fr="Maison"), Text("At sea"))


def test_text_keeps_its_french_spaces_and_lines_but_not_the_files_indents():
    text = '[questions.sts]\r\nhelp.fr\u00a0= """\r\n  Oui\u00a0:\r\n    - un\r\n"""\r\n'
    assert applied(text)["sts"].help.fr == "Oui\u00a0:\n  - un"


@given(st.text(st.sampled_from("a \"\\\n\t#=['é\u00a0\u202e😀"), max_size=12))
def test_what_is_shown_reads_back_as_the_same_guide(text):
    guide = Guide(2, {**TEAMS_GUIDE.questions, "own": Question(Text("Own?"), Text(text))})
    assert applied(as_toml(guide), guide) == guide.questions
    assert "\u202e" not in as_toml(guide)


def test_what_is_shown_gives_another_deployment_the_same_guide():
    assert applied(as_toml(TEAMS_GUIDE), DEFAULT) == TEAMS_GUIDE.questions


def test_the_largest_guide_can_be_shown_and_applied():
    text = Text("x", "y")
    labels = {f"l{number}": Label(text, text) for number in range(5)}
    largest = DEFAULT.questions | {f"q{number}": Question(text, text, labels) for number in range(30)}
    assert applied(as_toml(Guide(2, largest)), DEFAULT) == largest
    with pytest.raises(Failure, match=r"line 1: questions\.more: .* limit of 30 questions"):
        applied('questions.more.text = "More?"', Guide(2, largest))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('[questions.sts]\nhelp = {en = "a}', 2, "is not valid TOML"),
        ('[questions.sts]\nhelp = """a', 2, "Unterminated string"),
        ("[questions.sts]\n[questions.sts]", 2, "repeats an earlier line"),
        ("[questions.sts]\nhelp.en = “Hello”", 2, "not the curly ones"),
        ("[question.sts]", 1, "question: is not a setting here. Did you mean questions?"),
        ('[questions.sts]\nhelp = """\nhlep = 1\n"""\n\nhlep = "a"', 6, "Did you mean help?"),
        ('[questions.sts]\nhelp.en = "a"\nhelp.de = "b"', 3, "questions.sts.help.de: is not a setting here"),
        ("[questions.sts]\nhelp.en = 3", 2, "should be text in quotation marks, not 3"),
        ('[questions.sts]\nhelp = ["a"]', 2, "should be a section, with en or fr"),
        ('[questions.sts]\nhelp = "\\u001b[31m"', 2, "has the control character"),
        (f'[questions.sts]\ntext = "{"x" * 301}"', 2, "301 characters is over the limit of 300"),
        ('[questions.sts]\ntext = { en = "", fr = "" }', 1, "needs a `text`"),
        ('[questions.metaresarch]\nhelp = "a"', 1, "needs a `text`. Did you mean metaresearch?"),
        ('[questions.meta_research]\ntext = "a"', 1, "is too like metaresearch"),
        ('[questions."Is it?"]\ntext = "a"', 1, "should be up to 40 lower-case letters"),
        ('[questions.title]\ntext = "a"', 1, "'title' cannot be used"),
        ('[questions.all]\ntext = "a"', 1, "'all' cannot be used"),
        ('[questions.sts]\nlabels = ["a", "b"]', 2, "its labels are fixed"),
        ('[questions.genre.labels]\nother = "a"\nreveiw = "b"', 3, "Did you mean review?"),
        ('[questions.setting]\nlabels = [\n  "lab",\n]', 2, "should be 2 to 30 labels, not 1"),
        ('[questions.setting]\nlabels = ["lab", "lab"]', 2, "should name each label once"),
        ('[questions.setting]\nlabels = ["lab", {}]', 2, "should name each label once"),
        ('[questions.setting]\nlabels = ["lab", "unsure"]', 2, "'unsure' cannot be used"),
        ('[questions.setting]\nlabels = "lab"', 2, "should be a list of names"),
        ('[[questions]]\nname = "a"', 1, "should be a section"),
    ],
)
def test_a_fault_gets_its_line_and_its_cause(text, line, cause):
    with pytest.raises(Failure) as refused:
        applied(f"# The team's guide\n\n{text}")
    assert str(refused.value).startswith("g.toml")
    assert f"line {line + 2}" in str(refused.value)
    assert cause in str(refused.value)


def test_a_change_is_summed_up_and_a_language_that_was_left_behind_is_named():
    text = (
        'questions.sts.help = "New."\nquestions.setting.labels = ["lab", "sea"]\nquestions.own.text = "Own?"'
    )
    change = GuideChange(TEAMS_GUIDE, Guide(3, applied(text)))
    assert [*change.summary()] == [
        "Rewords sts.",
        "Removes the label setting.field_site.",
        "Adds the label setting.sea.",
        "Adds the question own.",
    ]
    [caution] = change.cautions()
    assert caution.startswith("The French help of sts is as it was.")


def test_a_new_question_that_is_nearly_an_old_one_gets_a_caution():
    change = GuideChange(TEAMS_GUIDE, Guide(3, applied('questions.metareserch.text = "Is it?"')))
    [caution] = change.cautions()
    assert "If you meant metaresearch" in caution
