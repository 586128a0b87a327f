from stream_app.devkit.synthetic import synthetic_works
from stream_app.policy.file import parse_policy
from stream_app.records.parsing import parse_record
from stream_app.triage.summary import Summary
from tests.support import recount
from tests.support.records import encoded, triage_of


def test_what_a_rule_sends_alone_is_what_turning_it_off_frees():
    works = list(synthetic_works(300, 1))
    default, lenient = (parse_policy(text, "test") for text in ("# Defaults.", "rules.genre_differs = false"))
    there, back = Summary([default, lenient]), Summary([lenient, default])
    for each in works:
        there.add(parse_record(encoded(each)))
        back.add(parse_record(encoded(each)))

    alone = sum(recount.reasons_of(each) == ["genre_differs"] for each in works)
    assert there.counts[0].alone["genre_differs"] == alone > 0
    assert there.counts[0].reasons == recount.totals(works)["reasons"]
    assert there.counts[1].routes["review"] == sum(
        triage_of(each, lenient)["route"] == "review" for each in works
    )
    assert there.moves == {("review", "auto_accept", "no longer genre_differs"): alone}
    assert back.moves == {("auto_accept", "review", "now genre_differs"): alone}
