import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.records.names import institution_names, venue_name
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal
from stream_app.records.spelling import composed, folded
from tests.support.records import encoded, work


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Tides &amp; Currents", "Tides & Currents"),
        ("Tides &amp;amp; Currents", "Tides & Currents"),
        ("Tides &amp Currents", "Tides & Currents"),
        ("L&#x27;&Eacute;cho &amp;#233;", "L'Écho é"),
        ("R&D Letters", "R&D Letters"),
        ("R&ampD in volts&amperes", "R&D in volts&amperes"),
        ("Urban&regional notes&copy", "Urban&regional notes&copy"),
        ("Cafe\u0301 Studies", "Caf\u00e9 Studies"),
        ("  Two\u00a0 \n words\t", "Two words"),
        ("&#55357;", "\ufffd"),
        ("MiXed Case", "MiXed Case"),
        ("", None),
        (" &nbsp; ", None),
        (None, None),
    ],
)
def test_venue_names(written, name):
    assert venue_name(written) == name


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("Science &amp; Technology; Inuvik College", ("Science & Technology", "Inuvik College")),
        ("Science &amp;amp; Technology", ("Science & Technology",)),
        ("Lab of R&D; Texas A&M; North", ("Lab of R&D", "Texas A&M", "North")),
        ("A, Okanagan Campus; A", ("A, Okanagan Campus", "A")),
        ("Universite\u0301; B;  Universit\u00e9 ", ("Universit\u00e9", "B")),
        ("A ; ; B; ", ("A", "B")),
        ("UniversitÃ© Laval; B; Université Laval; UNIVERSITÉ LAVAL", ("Université Laval", "B")),
        ("A;B", ("A;B",)),
        ("; ", ()),
        (None, ()),
    ],
)
def test_institution_names(written, names):
    assert institution_names(written) == names


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "McGill University",
            "MCGILL UNIVERSITY",
            "McGill\u200b Uni\u00adversity",
            "\ufeffMcGill University",
        ),
        ("Queen's", "Queen’s", "Queenʼs", "Queen`s", "Queen´s", "Queenâ€™s"),
        ('The "Lab"', "The “Lab”", "The «Lab»"),
        ("Trois-Rivières", "Trois–Rivières", "Trois‑Rivières", "Trois-RiviÃ¨res", "Trois-RiviÃƒÂ¨res"),
        ("Università", "UniversitÃ\u00a0"),
        ("Québec à Montréal", "QuÃ©bec Ã\u00a0 MontrÃ©al", "Québec à MontrÃ©al"),
        ("Le Devoir", "\x98Le \x9cDevoir"),
        ("Straße", "STRASSE"),
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_name(spellings):
    assert len({folded(venue_name(each)) for each in spellings}) == 1


@pytest.mark.parametrize(
    "pair", [("Pêche", "Péché"), ("A-B", "A B"), ("Sao Paulo", "SÃO PAULO"), ("C", "C++")]
)
def test_names_that_stay_apart(pair):
    assert folded(pair[0]) != folded(pair[1])


def test_a_name_that_would_take_ftfy_a_pass_for_each_character_is_not_mended():
    assert folded("Ã" + "\x83" * 900 + "©") == "ã©"


MARKS = "\u0308\u0323\u0301\u0f73\u0344\u05b0\u034f\u1161"


@given(st.lists(st.text(MARKS, min_size=20, max_size=90) | st.sampled_from("eé\u1100 ’"), max_size=5))
def test_composing_gives_what_python_gives(parts):
    assert composed("".join(parts)) == unicodedata.normalize("NFC", "".join(parts))


@pytest.mark.parametrize("field", ["venue", "ca_institutions"])
@pytest.mark.parametrize("marks", [("\u0308", "\u0323"), ("&#776;", "&#803;")], ids=["plain", "entities"])
def test_a_flood_of_marks_is_too_large_and_python_never_has_to_sort_it(field, marks, monkeypatch):
    normalize = unicodedata.normalize

    def only_if_sorted(form, text):
        assert "\u0308\u0323" not in text
        return normalize(form, text)

    value = encoded(work(**{field: "e" + marks[0] * 40_000 + marks[1] * 40_000}))
    monkeypatch.setattr(unicodedata, "normalize", only_if_sorted)
    with pytest.raises(Refusal, match=f"{field}: a name is over the limit"):
        parse_record(value)
