import json
import re
import subprocess

import pytest

from stream_app.policy.file import parse_policy
from stream_app.policy.model import Policy
from tests.support.commands import PROGRAM, environment, run
from tests.support.records import BOTH_DIFFER, ROOT, SAMPLE_LINES, SAMPLES_FILE, encoded, work


def test_triage_prints_each_record_as_it_came_plus_triage():
    lines = run("triage", SAMPLES_FILE).out.encode().splitlines()
    assert [line.partition(b',"triage":')[0] + b"}" for line in lines] == SAMPLE_LINES
    routes = [json.loads(line)["triage"]["route"] for line in lines]
    assert routes == ["auto_accept", "review", "review", "review", "insufficient_payload"]


@pytest.fixture
def with_a_lane(tmp_path):
    policy = tmp_path / "lanes.toml"
    policy.write_text("[lanes.genre]\nreason = 'genre_differs'\n")
    return "--policy", policy


def test_the_summary_counts_lanes(with_a_lane):
    assert re.search(r"genre +2\b", run("triage", SAMPLES_FILE, "--summary", *with_a_lane).out)


def test_triage_takes_the_filters(with_a_lane):
    filters = ("--lane", "genre", "--reason", "study_design_differs")
    [line] = run("triage", SAMPLES_FILE, *with_a_lane, *filters).lines()
    assert (line["id"], line["triage"]["lanes"]) == (BOTH_DIFFER, ["genre"])


def test_a_label_on_which_codex_has_no_vote_points_at_the_category():
    lone, voted = (run("triage", SAMPLES_FILE, "--label", f"{head}=no") for head in ("sts", "metaresearch"))
    assert (len(lone.lines()), len(voted.lines())) == (0, 5)
    assert "--category sts" in lone.err
    assert not voted.err


def test_a_lane_can_have_a_label(tmp_path):
    (policy := tmp_path / "lanes.toml").write_text("[lanes.plain]\nlabel = 'metaresearch=no'\n")
    assert len(run("triage", SAMPLES_FILE, "--policy", policy, "--lane", "plain").lines()) == 3


def test_the_summary_says_how_many_pass_the_filters():
    assert "3 within the filters" in run("triage", SAMPLES_FILE, "--summary", "--route", "review").out


def test_a_command_starts_without_the_libraries_of_workers_and_servers():
    imported = run("--version", env={"PYTHONPROFILEIMPORTTIME": "1"}).err.split()
    assert "typer" in imported
    assert not {"faust", "aiohttp", "rocksdict", "numpy", "scipy", "openpyxl"}.intersection(imported)


def test_a_bad_line_is_reported_by_file_and_line_and_the_rest_goes_on(tmp_path):
    path = tmp_path / "works.jsonl"
    path.write_bytes(b"\n".join([SAMPLE_LINES[0], b"", b'{"id":"W1","year":"\\u001b[2J"}', SAMPLE_LINES[1]]))
    result = run("triage", path, status=1)
    assert len(result.lines()) == 2
    assert f"{path}:3: invalid_field: year:" in result.err
    assert "\x1b" not in result.err


def test_the_summary_follows_a_policy(tmp_path):
    (policy := tmp_path / "at 9:30.toml").write_text("[rules]\ngenre_differs = false\n")
    result = run("triage", "-", "--summary", "--policy", policy, stdin=SAMPLES_FILE.read_bytes())
    assert re.search(r"^review +2 +40.0%\nauto_accept +2 ", result.out, re.MULTILINE)
    assert "genre_differs" not in result.out
    assert "unvalidated machine labels" in result.out


def test_two_policies_are_compared(tmp_path):
    mine = tmp_path / "my policy.toml"
    mine.write_text("rules.genre_differs = false\nrules.flagged_insufficient = false")
    out = run("triage", SAMPLES_FILE, "--summary", "--policy", "default", "--policy", mine).out
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert {
        "review 3 3 0",
        "auto_accept 1 2 +1",
        "insufficient_payload 1 0 -1",
        "review auto_accept no longer genre_differs 1",
        "insufficient_payload review no longer flagged_insufficient 1",
        "Reason Works A Works B Review A Review B Alone A Alone B",
        "head_contested 1 1 0 1 0 0",
        "study_design_differs 2 2 2 2 1 2",
        "genre_differs 2 0 2 0 1 0",
    } <= set(rows)


def test_explain_keeps_a_record_s_text_from_the_terminal():
    odd = work("W1", title="Two\nlines and an \x1b[2J escape", prediction={"genre_gemma": "\x1b[2J"})
    out = run("triage", "-", "--explain", stdin=encoded(odd)).out
    assert out.startswith("W1 Two lines and an \ufffd[2J escape\n  Goes to review, with priority 0.")
    assert "\n  - Genre differs: On genre, Codex says “methods” and Gemma says “\ufffd[2J”.\n" in out


def test_policy_show_needs_no_deployment_and_creates_nothing(tmp_path):
    result = run("policy", "show", "--data-dir", tmp_path / "data")
    assert parse_policy(result.out, "output") == Policy()
    assert "No deployment" in result.err
    assert list(tmp_path.iterdir()) == []


def test_generate_is_seeded_and_valid():
    first = run("generate", 30, "--seed", 4).out
    assert first == run("generate", 30, "--seed", 4).out != run("generate", 30).out
    assert len(run("triage", "-", stdin=first.encode()).lines()) == 30


def test_a_closed_pipe_ends_the_command_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "generate", "10000000"], env=environment(), **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_ctrl_c_during_the_imports_is_one_line(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    result = run("stats", env={"PYTHONPATH": f"{tmp_path}:{ROOT}"}, status=1)
    assert result.err == "Stopped before the end.\n"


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
        (["stats", "--prefix", "../up"], "a prefix should be"),
        (["stats", "--tls"], "need --broker"),
        (["stats", "--broker", "127.0.0.1:1", "--sasl-password", "secret"], "SASL needs all of"),
        (["stats", "--broker", "127.0.0.1:1", "--tls-ca", SAMPLES_FILE], "is not a readable PEM certificate"),
        (["triage", SAMPLES_FILE, "--lane", "genre"], "There is no lane genre"),
        (["triage", SAMPLES_FILE, "--category", "stss"], "Did you mean sts?"),
        (["triage", SAMPLES_FILE, "--moved-from", "review"], "--moved-from is for works that are on a route"),
        (["export", "all", "--harvest", "a b"], "--harvest should be up to 60 letters"),
        (["export", "dead_letter", "--harvest", "a", "--year", "2020"], "only filter is --harvest"),
        (["export", "dead_letter", "--sort", "priority"], "dead letters are not works"),
        (["export", "all", "--sort", "score:metareserch"], "Did you mean metaresearch?"),
        (["queue", "open", "q", "--sort", "year"], "should be priority or score:HEAD"),
        (["export", "all", "--sample", "s", "--blind", "--sort", "priority"], "takes no --sort"),
        (["triage", "-", "--answer", "sts=yes"], "is for works that are on a route"),
        (["tail", "dead_letter", "--harvest", "a", "--verdicts"], "verdicts are in no harvest"),
        (["tail", "auto_accept", "--lane", "a"], "only works in review"),
        (["accuracy", "a", "--confusion", "--by", "lang"], "one of --confusion and --by"),
        (["stats", "--year", "2020"], "--year needs --by"),
        (["stats", "--by", "yaer"], "--by 'yaer' is not a field to count by. Did you mean year?"),
        (["sample", "draw", "a", "--size", "9", "--ask", ","], "'--ask': should name at least one question"),
        (["run", "--partitions", "0"], "--partitions"),
        (["triage", "-", "--policy", "default", "--policy", "default"], "or twice with --summary"),
    ],
)
def test_a_wrong_call_is_status_2_and_says_why(arguments, message):
    said = run(*arguments, status=2).err
    assert message in said
    assert "secret" not in said
