import pytest

from stream_app.cli.show import _find
from stream_app.records.references import parse_reference
from tests.support.catalogs import indexed, message_of
from tests.support.routed import routed


@pytest.mark.parametrize(
    ("sharing", "shown", "warning"),
    [
        (1, 1, ""),
        (2, 2, "That DOI belongs to 2 works.\n"),
        (25, 20, "That DOI belongs to 25 works. These are the first 20.\n"),
    ],
)
def test_the_warning_counts_every_work_that_shares_a_doi(sharing, shown, warning, capsys):
    works = [routed(f"W{number}", doi="10.1/a") for number in range(1, sharing + 1)]
    with indexed([*map(message_of, works)]) as snapshot:
        found = _find(parse_reference("10.1/a"), snapshot)
    assert [work.id for work in found] == [work.id for work in works[:shown]]
    assert capsys.readouterr().err == warning
