import json
import re
import subprocess

import pytest

from tests.support.commands import PROGRAM, environment, run
from tests.support.records import SAMPLE_LINES, SAMPLES_FILE


def test_triage_prints_each_record_as_it_came_plus_triage():
    lines = run("triage", SAMPLES_FILE).out.encode().splitlines()
    assert [line.partition(b',"triage":')[0] + b"}" for line in lines] == SAMPLE_LINES
    routes = [json.loads(line)["triage"]["route"] for line in lines]
    assert routes == ["auto_accept", "review", "review", "review", "insufficient_payload"]


def test_a_bad_line_is_reported_by_file_and_line_and_the_rest_goes_on(tmp_path):
    path = tmp_path / "works.jsonl"
    path.write_bytes(b"\n".join([SAMPLE_LINES[0], b"", b'{"id":"W1","year":"\\u001b[2J"}', SAMPLE_LINES[1]]))
    result = run("triage", path, status=1)
    assert len(result.lines()) == 2
    assert f"{path}:3: invalid_field: year:" in result.err
    assert "\x1b" not in result.err


def test_the_summary_follows_a_policy_from_the_environment(tmp_path):
    (tmp_path / "policy.toml").write_text("[rules]\ngenre_differs = false\n")
    result = run(
        "triage",
        "-",
        "--summary",
        stdin=SAMPLES_FILE.read_bytes(),
        env={"METACAN_POLICY": str(tmp_path / "policy.toml")},
    )
    assert re.search(r"^review +2 +40.0%\nauto_accept +2 ", result.out, re.MULTILINE)
    assert "genre_differs" not in result.out
    assert "unvalidated machine labels" in result.out


def test_generate_is_seeded_and_valid():
    first = run("generate", 30, "--seed", 4).out
    assert first == run("generate", 30, env={"METACAN_SEED": "4"}).out != run("generate", 30).out
    assert len(run("triage", "-", stdin=first.encode()).lines()) == 30


def test_a_closed_pipe_ends_the_command_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "generate", "10000000"], env=environment(), **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_missing_file_stops_the_command_before_any_output(tmp_path):
    result = run("triage", SAMPLES_FILE, tmp_path / "absent.json", status=1)
    assert (result.out, result.err) == (
        "",
        f"Cannot read {tmp_path / 'absent.json'}: no such file or directory.\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "included"], "should be one of review, auto_accept"),
        (["stats", "--broker", "kafka://me:secret@127.0.0.1"], "--broker should be HOST:PORT"),
        (["stats", "--prefix", "../up"], "--prefix should be"),
        (["stats", "--tls"], "need --broker"),
        (["stats", "--broker", "127.0.0.1:1", "--sasl-password", "secret"], "SASL needs all of"),
        (["stats", "--broker", "127.0.0.1:1", "--tls-ca", SAMPLES_FILE], "is not a readable PEM certificate"),
        (["run", "--partitions", "0"], "--partitions"),
    ],
)
def test_a_wrong_call_is_status_2_and_says_why(arguments, message):
    said = run(*arguments, status=2).err
    assert message in said
    assert "secret" not in said
