"""Only settings have a variable, so a stray one cannot change what a command does."""

from tests.support.commands import every_command, run
from tests.support.records import SAMPLES_FILE

CONNECTION = ("--broker", "--prefix", "--compression", "--tls", "--sasl-", "--oauth-")
LOCAL = ("--data-dir", "--cache-dir", "--maven-repository", "--log-")
NEW_TOPICS = ("--partitions", "--replication")
SERVING = ("--web-", "--public-url", "--no-auth", "--no-catalog", "--review-only", "--workers")
SETTINGS = (*CONNECTION, *LOCAL, *NEW_TOPICS, *SERVING, "--openalex-")


def test_the_settings_and_nothing_else_have_a_variable():
    for words, command in every_command():
        for parameter in command.params:
            flag = parameter.opts[0]
            is_setting = flag.startswith(SETTINGS) or (words, flag) == ("run", "--policy")
            variable = f"METACAN_{flag[2:].upper().replace('-', '_')}"
            assert parameter.envvar == (variable if is_setting else None), f"{words} {flag}"


def test_stray_variables_change_no_result():
    stray = {"METACAN_YEAR": "1900", "METACAN_SUMMARY": "1", "METACAN_POLICY": "/nonexistent.toml"}
    assert len(run("triage", SAMPLES_FILE, env=stray).lines()) == 5
