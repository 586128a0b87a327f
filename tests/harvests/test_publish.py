"""Harvesters' files, through `publish` and `run`."""

import gzip
import json

from stream_app.records.refusal import MAX_RECORD_BYTES
from tests.support.records import ACCEPTED, DESIGN_DIFFERS, SAMPLES, encoded, work
from tests.support.shapes import cohort_row, csv_row, list_row, page, table


async def test_exports_are_routed_and_their_bad_rows_become_dead_letters(site, tmp_path):
    works = list(SAMPLES.values())
    rows = [csv_row(works[0]), csv_row(work("W1")) | {"year": "soon"}, csv_row(works[1])]
    (tmp_path / "in").mkdir()
    export = table(rows, delimiter=";") + "W2;cut\n# TRUNCATED: more\n"
    (tmp_path / "in" / "export").write_bytes(gzip.compress(export.encode("cp1252")))
    cohort = page([*map(cohort_row, works[2:]), {"title": "No id"}])

    result = await site.run_once(tmp_path / "in", "-", stdin=cohort.encode("utf-16"), status=1)
    for said in (
        "export: this export is truncated",
        "export is a CSV export, which lacks abstract, retraction and screen",
        "export:3: invalid_field: year: should be a number, not 'soon'",
        "export:5: not_json: row: has 2 cells",
        "standard input:1 (record 4): missing_id",
    ):
        assert said in result.err
    totals, _, institutions = await site.figures()
    assert [totals[route] for route in ("auto_accept", "review", "insufficient_payload")] == [1, 3, 1]
    assert institutions["Polytechnique Montréal"]["works"] == 1
    letters = sorted(await site.dead_letters(), key=lambda letter: letter.value)
    assert [letter.header("metacan.source").removeprefix(f"{tmp_path}/in/") for letter in letters] == [
        f"export:5: row: has 2 cells, but the header has {len(rows[0])}",
        "export:3: year: should be a number, not 'soon'",
        "standard input:1 (record 4): id: missing",
    ]
    cut, bad_year, no_id = (letter.value for letter in letters)
    assert (json.loads(bad_year)["year"], cut, json.loads(no_id)) == ("soon", b"W2;cut", {"title": "No id"})


async def test_publish_and_run_send_a_named_encoding_as_utf8(site, tmp_path):
    lines = [f'{{"id":"W{number}","title":"Santé à Montréal"}}' for number in (1, 2)]
    (tmp_path / "dos").write_text(lines[0], encoding="cp850")
    (tmp_path / "mac").write_text(lines[1], encoding="mac-roman")
    await site.command("publish", tmp_path / "dos", "--encoding", "cp850")
    await site.run_once(tmp_path / "mac", "--encoding", "mac-roman")
    assert sorted(message.value.decode() for message in await site.read_input()) == lines


async def test_a_list_page_is_published_only_when_allowed(site, tmp_path):
    (tmp_path / "list.json").write_text(page(map(list_row, SAMPLES.values())))
    refused = await site.command("publish", tmp_path / "list.json", status=1)
    assert refused.err.count("--allow-partial") == 1
    assert await site.read_input() == []
    await site.run_once(tmp_path / "list.json", "--again", "--allow-partial")
    assert (await site.stats())["insufficient_payload"] == len(SAMPLES)


async def test_versions_of_a_work_arrive_in_the_order_of_the_file(site, tmp_path):
    versions = [json.dumps({"id": ACCEPTED, "year": year, "note": "x" * 50_000}) for year in range(300)]
    (tmp_path / "versions.jsonl").write_text("\n".join(versions))
    assert "Published 300 records" in (await site.command("publish", tmp_path / "versions.jsonl")).err
    assert [json.loads(message.value)["year"] for message in await site.read_input()] == list(range(300))


async def test_the_status_says_whether_the_worker_refused_a_record_of_the_files(site, tmp_path):
    site.admin.create(
        site.topic("review"), site.partitions, cleanup_policy="compact", max_message_bytes=20_000
    )
    await site.send({"value": b"another harvester's"})
    at_the_limit = work(abstract="x" * (MAX_RECORD_BYTES - len(encoded(work(abstract="")))))
    (tmp_path / "fits").write_bytes(encoded(at_the_limit))
    (tmp_path / "too large").write_bytes(encoded(work(like=DESIGN_DIFFERS, abstract="x" * 30_000)))
    assert "1 new, 0 known, 0 revised, 1 refused" in (await site.run_once(tmp_path / "fits")).out
    await site.run_once(tmp_path / "too large", status=1)
    await site.assert_holds([at_the_limit])


async def test_a_blind_export_costs_no_work_its_prediction_unless_that_is_allowed(site, tmp_path):
    known = [work("W1", like=DESIGN_DIFFERS), work("W2", like=DESIGN_DIFFERS)]
    blind = tmp_path / "blind.jsonl"
    await site.send(*known)
    await site.run_once()
    blind.write_text(
        (await site.command("export", "review", "--blind", "--format", "jsonl")).out + '{"id":"W3"}'
    )

    result = await site.run_once(blind, status=1)
    assert "3 records had no prediction" in result.err
    feeds = await site.assert_holds([*known, {"id": "W3"}])
    assert "metacan.partial" not in dict(feeds["insufficient_payload"][0].headers)
    letters = await site.dead_letters()
    assert {(each.header("metacan.error.code"), each.header("metacan.partial")) for each in letters} == {
        ("partial_record", f"{blind}:{line}") for line in (1, 2)
    }
    assert "2 still refused.\nNothing was sent." in (await site.command("replay")).err

    await site.run_once(blind, "--again", "--allow-partial")
    stats = await site.stats()
    assert (stats["insufficient_payload"], stats["warnings"]) == (3, {"prediction_lost": 2})
