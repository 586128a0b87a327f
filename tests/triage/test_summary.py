from stream_app.devkit.synthetic import synthetic_works
from stream_app.policy.file import parse_policy
from stream_app.records.parsing import parse_record
from stream_app.triage.rules import triage_record
from stream_app.triage.summary import Changes, TriageCounts
from tests.support import recount
from tests.support.records import encoded, triage_of


def test_what_a_rule_sends_alone_is_what_turning_it_off_frees():
    works = list(synthetic_works(300, 1))
    default, lenient = (parse_policy(text, "test") for text in ("# Defaults.", "rules.genre_differs = false"))
    strict_counts = TriageCounts()
    lenient_counts = TriageCounts()
    there = Changes()
    back = Changes()
    for each in works:
        record = parse_record(encoded(each))
        strictly = triage_record(record, default)
        leniently = triage_record(record, lenient)
        strict_counts.add(strictly)
        lenient_counts.add(leniently)
        there.add(strictly, leniently)
        back.add(leniently, strictly)

    alone = sum(recount.reasons_of(each) == ["genre_differs"] for each in works)
    assert strict_counts.alone["genre_differs"] == alone > 0
    assert strict_counts.reasons == recount.totals(works)["reasons"]
    assert lenient_counts.routes["review"] == sum(
        triage_of(each, lenient)["route"] == "review" for each in works
    )
    assert there.moves == {("review", "auto_accept", "no longer genre_differs"): alone}
    assert back.moves == {("auto_accept", "review", "now genre_differs"): alone}
