"""Ranking, search and paging."""

import random
from collections import defaultdict

import pytest

from stream_app.stats.rows import COLUMNS, SCALE, Sums, encode_share, name_key
from stream_app.stats.table import SummedTable


def share(**sums):
    return encode_share(sum(value << 64 * place for place, value in enumerate(Sums(**sums))))


def table_of(shares):
    table = SummedTable()
    table.update(0, {name_key(name): value for name, value in shares.items()})
    return table


def names(table, **query):
    return [row["name"] for row in table.page(**query)[1]]


def test_tiny_rows_do_not_top_a_rate_or_a_mean_in_either_order():
    def row(works, hits):
        return share(works=works, review=hits, predicted=works, domain_agrees=hits, disagreement=hits * SCALE)

    # Rates so lopsided that one contrary work would win on its interval alone.
    rare = table_of({"one": row(1, 1), "two": row(2, 2), "high": row(900, 45), "low": row(900, 9)})
    usual = table_of({"one": row(1, 0), "two": row(2, 0), "high": row(900, 891), "low": row(900, 855)})
    for column in (
        "review_rate",
        "review_rate_low",
        "review_rate_high",
        "domain_agreement",
        "mean_disagreement",
    ):
        assert names(rare, sort=column) == ["high", "low", "two", "one"]
        assert names(usual, sort=column, descending=False) == ["low", "high", "two", "one"]

    evidence = table_of({"5 of 5": row(5, 5), "90 of 100": row(100, 90), "unjudged": share(works=999)})
    assert names(evidence, sort="domain_agreement") == ["90 of 100", "5 of 5", "unjudged"]
    assert names(evidence, sort="domain_agreement", descending=False)[-1] == "unjudged"


def test_names_sort_and_match_whatever_their_case_and_accents():
    table = table_of(dict.fromkeys([None, "Zoo", "École", "ecology", "Ecology", "STRAẞE"], share(works=1)))
    in_order = ["École", "Ecology", "STRAẞE", "Zoo"]
    assert names(table, sort="name") == [*in_order, None]
    assert names(table, sort="name", descending=True) == [*in_order[::-1], None]
    assert names(table, search="ECOL") == names(table, search="écol") == ["Ecology", "École"]
    assert names(table, search="strasse") == ["STRAẞE"]


def test_spellings_are_one_row_under_the_commonest_whichever_partition_has_them():
    table = table_of({"St. Michael’s": share(works=2, review=1), "ST. MICHAEL'S": share(works=3)})
    table.update(
        1, {"St. Michael’s".encode(): share(works=2), "St. Mich\u00adael's".encode(): share(works=1)}
    )
    total, [row] = table.page()
    assert (total, row["name"], row["works"], row["review"]) == (1, "St. Michael’s", 8, 1)
    table.update(0, {"St. Michael’s".encode(): share()})
    assert [(row["name"], row["works"]) for row in table.page()[1]] == [("ST. MICHAEL'S", 6)]


def test_a_tie_goes_to_the_undamaged_spelling():
    assert names(table_of(dict.fromkeys(["MontrÃ©al", "Montréal"], share(works=1)))) == ["Montréal"]


PLACES = {
    "trois rivieres": "Université du Québec à Trois-Rivières",
    "st michael": "St. Michael’s Hospital",
    "michaels st": "St. Michael’s Hospital",
    "sacre-coeur": "Hôpital du Sacré-Cœur de Montréal",
    "SACRÉ CŒUR": "Hôpital du Sacré-Cœur de Montréal",
    "tromso": "Universitetet i Tromsø",
    "lodz": "Uniwersytet Łódzki",
    "montreal polytechnique": "Polytechnique Montréal",
    "Polytechnique MontrÃ©al": "Polytechnique Montréal",
    "laval, universite": "UniversitÃ© Laval",
    "quran": "Journal of Qurʾanic Studies",
    "mikmaq": "Mi’kmaq Review",
    "l'eau*": "Revue des sciences de l’eau",
    "nylon": "Nylon™ Letters",
    "한국": "한국의 도서관",
    "ภาษา": "วารสารภาษาไทย",
    "&": "Science & Society",
}


@pytest.mark.parametrize(("query", "name"), PLACES.items())
def test_a_search_takes_words_in_any_order_and_spelling(query, name):
    assert names(table_of(dict.fromkeys([None, *PLACES.values()], share(works=1))), search=query) == [name]


def test_loading_a_table_in_many_parts_sorts_the_names_only_for_the_first_page():
    table = SummedTable()
    for part in range(10):
        table.update(0, {b"%d.%d" % (number, part): share(works=1) for number in range(20)})
    assert not table._order
    assert names(table, sort="name", limit=2) == ["0.0", "0.1"]


def test_a_page_is_the_table_as_it_was_when_asked_for():
    table = table_of({"a": share(works=2), "b": share(works=1)})
    _, rows = table.page()
    table.update(0, {b"a": share(), b"b": share(works=9), b"c": share(works=5)})
    assert [(row["name"], row["works"]) for row in rows] == [("a", 2), ("b", 1)]


def test_deep_pages_of_a_large_table_join_up():
    works = {f"v{number * 7919 % 2500:04}": number % 9 + 1 for number in range(2500)}
    table = table_of({name: share(works=count) for name, count in works.items()})
    pages = [names(table, offset=offset, limit=500) for offset in range(0, 2500, 500)]
    assert [name for page in pages for name in page] == sorted(works, key=lambda name: (-works[name], name))


def test_when_every_leading_row_shrinks_the_next_ones_lead():
    table = table_of({str(count): share(works=count) for count in range(1, 1001)})
    assert names(table, limit=2) == ["1000", "999"]
    table.update(0, {b"%d" % count: share(works=1) for count in range(601, 1001)})
    assert names(table, limit=2) == ["600", "599"]


def test_a_table_that_is_sorted_as_it_changes_stays_in_order():
    rng, table, held, leading = random.Random(1), SummedTable(), defaultdict(dict), []
    for step in range(150):
        # Rows come, go and move, and those on the first page most of all.
        changing = [f"v{rng.randrange(1000 + 4 * step)}" for _ in range(60 if step else 900)] + leading[:25]
        partition, changed = (
            rng.randrange(2),
            {name: rng.choice([0, rng.randrange(400)]) for name in changing},
        )
        table.update(partition, {name.encode(): share(works=count) for name, count in changed.items()})
        for name, count in changed.items():
            held[name][partition] = count
        works = {name: count for name, shares in held.items() if (count := sum(shares.values()))}

        sign, offset = rng.choice([-1, -1, 1]), rng.choice([0, 0, 0, 200])
        expected = sorted(works, key=lambda name: (sign * works[name], name))[offset : offset + 50]
        total, rows = table.page(descending=sign < 0, offset=offset, limit=50)
        leading = [row["name"] for row in rows]
        assert (total, leading) == (len(works), expected)


@pytest.mark.parametrize("column", COLUMNS)
def test_an_empty_table_sorts_by_any_column(column):
    assert names(SummedTable(), sort=column, descending=True) == []
