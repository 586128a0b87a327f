import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.errors import Failure
from stream_app.files.text import read_text
from stream_app.policy.file import as_toml, parse_policy
from stream_app.policy.model import Policy, Rules, Weights


def policy(text):
    return parse_policy(text, "policy.toml")


def test_the_printed_default_policy_names_every_setting():
    assert policy(as_toml(Policy())).model_dump(exclude_unset=True) == Policy().model_dump(exclude={"lanes"})


SHARES = st.floats(0, 1)
POLICIES = st.fixed_dictionaries(
    {
        "rules": st.dictionaries(st.sampled_from([*Rules.model_fields]), st.booleans()),
        "thresholds": st.fixed_dictionaries(
            {"title_too_short": st.integers(0), "near_threshold": SHARES | st.just(1)}
        ),
        "audit": st.fixed_dictionaries({"rate": SHARES, "seed": st.integers(0, 2**64 - 1)}),
        "weights": st.dictionaries(st.sampled_from([*Weights.model_fields]), SHARES),
        "lanes": st.dictionaries(
            st.from_regex("[a-z0-9-]{1,40}", fullmatch=True),
            st.fixed_dictionaries(
                {"venue": st.lists(st.text(), min_size=1, max_size=3)},
                optional={"min_priority": SHARES, "year": st.integers(1000, 9999)},
            ),
            max_size=3,
        ),
    }
).map(Policy.model_validate)


@given(POLICIES)
def test_a_policy_reads_back_from_its_file_and_from_kafka_as_the_same(original):
    for copy in (policy(as_toml(original)), Policy.model_validate_json(original.model_dump_json())):
        assert (copy, copy.id) == (original, original.id)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[rules]\ngenre_difers = false",
            "'rules.genre_difers' is not a setting (did you mean rules.genre_differs?)",
        ),
        ("near_threshold = 0.7", "did you mean thresholds.near_threshold?"),
        ("[weights]\nnear_treshold = 0.7", "did you mean weights.near_threshold?"),
        ("rate = 0.1", "did you mean audit.rate?"),
        ("[treshold]", "'treshold' is not a setting (did you mean thresholds?)"),
        ("[rules]\nretracted = 'no'", "rules.retracted should be a valid boolean, not the quoted text 'no'"),
        ("[rules]\nGENRE_DIFFERS = 'no'", "did you mean rules.genre_differs?"),
        ("[audit]\nrate = 0,05\n", "(at line 2, column 9), in 'rate = 0,05'. Write a section as"),
        ("[rules]\nretracted = FALSE\n", "in 'retracted = FALSE'"),
        ("```toml\n[audit]\n```\n", "in '```toml'"),
        ("[audit]\nrate =", "in 'rate ='"),
        ("[audit]\nrate = 0\nrate = 1\n", "'rate = 1' repeats an earlier line (at line 3)."),
        ("[audit]\n[rules]\n[audit]\n", "'[audit]' repeats an earlier line (at line 3)."),
        pytest.param(f"audit.seed = {'9' * 5000}", "over the limit of 100 characters", id="a huge number"),
        pytest.param("a" + ".a" * 20_000 + " = 1", "over the limit of 3000", id="a long dotted key"),
        pytest.param("[" + '"a".' * 10_000 + "a]", "over the limit of 3000", id="a long quoted section"),
        pytest.param("a = " + "[" * 5000, "over the limit of 3000", id="deep lists"),
        pytest.param("a = " + "{a=" * 5000, "over the limit of 3000", id="deep tables"),
        (" \n", "policy.toml is empty"),
        (
            "thresholds.near_threshold = 80",
            "thresholds.near_threshold should be less than or equal to 1, not 80",
        ),
        ("audit.rate = nan", "audit.rate should be a finite number"),
        ("rules = true", "rules should be a section, [rules]"),
        ("[lanes.french]", "lanes.french has no filter"),
        ("[lanes.french]\nlang = []", "lanes.french.lang has no value"),
        ("[lanes]\nlang = ['fr']", "should be a section, [lanes.NAME]"),
        ("[lanes.a]\nlanguage = 'fr'", "did you mean lang?"),
        ("[lanes.a]\nsearch = 'fraud'", "the filter search is not for lanes"),
        *(
            (f"[lanes.a]\n{name} = 'x'", f"the filter {name} is not for lanes")
            for name in ("route", "has", "q")
        ),
        (
            "[lanes.a]\ncategory = 'integrity'",
            "lanes.a.category: 'integrity' is not a head. Did you mean rese",
        ),
        ("[lanes.a]\nyear = '2020-2010'", "Did you mean 2010-2020?"),
        ("[lanes.a]\nmin_priority = 50", "less than or equal to 1"),
        *(
            (f"[lanes.'{name}']\nlang = 'fr'", "1 to 40 lower-case")
            for name in ("A", "a_b", "a.b", "", "a" * 41)
        ),
        pytest.param(
            "".join(f"[lanes.n{n}]\nlang = 'fr'\n" for n in range(51)), "limit of 50", id="51 lanes"
        ),
        ("[rules\n", "policy.toml is not valid TOML"),
    ],
)
def test_a_bad_file_names_its_mistake(text, message):
    with pytest.raises(Failure, match=re.escape(message)):
        policy(text)


def test_a_policy_without_lanes_keeps_its_id_whether_or_not_it_was_stored_with_that_member():
    stored = (Policy().model_dump_json(), Policy().model_dump_json(exclude={"lanes"}))
    assert {policy("[lanes]").id, *(Policy.model_validate_json(each).id for each in stored)} == {"dce5d808"}


def test_a_policy_with_every_filter_in_a_lane_keeps_its_id():
    lanes = """
        [lanes.all]
        min_priority = 0.25
        pair = "genre:other:review"
        category = "sts"
        field = "Medicine"
        type = "article"
        lang = ["fr", "en"]
        funder = "NSERC"
        year = [2020, "-2010"]
        institution = "Université A"
        venue = "Nature"
        reason = "retracted"
        [lanes.b]
        min_priority = 1
    """
    assert policy(lanes).id == "377beb2f"


def test_the_order_of_lanes_and_values_changes_no_id():
    one = policy("[lanes.a]\nlang = ['fr', 'en']\n[lanes.b]\nyear = 2020")
    assert one.id == policy("[lanes.b]\nyear = ['2020']\n[lanes.a]\nlang = ['en', 'fr']").id != Policy().id


def test_comments_do_not_count_against_the_limits():
    assert policy(f"# {'x' * 200}, it's a.b = [c]\n" * 500 + "audit.rate = 0.5").audit.rate == 0.5


def test_a_file_that_was_copied_from_a_web_page():
    assert policy("[audit]\u200b\n\u00a0rate\u202f=\u00a00.5").audit.rate == 0.5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "policy.toml"
    path.write_bytes("# Révisé\r\n[audit]\r\nrate = 0.5\r\n".encode(encoding))
    assert policy(read_text(path)).audit.rate == 0.5
