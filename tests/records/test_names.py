import pytest

from stream_app.records.names import institution_names, venue_name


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
        ("A;B", ("A;B",)),
        ("; ", ()),
        (None, ()),
    ],
)
def test_institution_names(written, names):
    assert institution_names(written) == names
