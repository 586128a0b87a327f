"""What the script that makes the fixture shares with the tests that read it.

The reviewers, their verdicts and the abstracts are synthetic. So are all works but the five samples.
"""

from pathlib import Path

from tests.support.lanes import Lane
from tests.support.recount import reasons_of
from tests.support.verdicts import verdict

FIXTURE = Path(__file__).parent / "fixture"
BACKUP = FIXTURE / "deployment.backup"
TOKENS = FIXTURE / "tokens.json"  # By reviewer. They open nothing but this fixture.
PREFIX = "commit-b068194"

LANES = {
    "genre": Lane('reason = ["genre_differs"]', lambda work: "genre_differs" in reasons_of(work)),
    "recent": Lane('year = ["2015-"]', lambda work: work["year"] >= 2015),
}

REVIEWER = "r1"
ADJUDICATOR = "r3"
REVOKED_REVIEWER = "r4"

# Works, by what became of their verdicts.
AGREED = "W1"
IN_CONFLICT = "W2"
ADJUDICATED = "W3"
TAKEN_BACK = "W4"  # Its only answer was taken back.
FORWARDED = "W5"  # Its verdict came to another partition than its own.
REFUSED = "W6"  # Its only verdict has an unknown label.
FROM_A_SHEET = "W7"  # A sheet gave its answer, which so has neither a time nor the mark `synthetic`.
FROM_THE_PAGE = "W8"
WITHDRAWN = "W9"  # The work was withdrawn after its verdict.

# Works, by what the local stand-in for OpenAlex had of them. It had no abstract of the other samples.
WITH_ABSTRACT = "W3148573243"
MERGED = "W2914931648"

# The arguments of each command, by the name of the file that keeps its output.
COMMANDS = {
    name: tuple(arguments.split())
    for name, arguments in {
        "policy.toml": "policy show",
        "works.jsonl": "export all --format jsonl",
        "works.csv": "export all --format csv",
        "works.ris": "export all --year -2015 --format ris",
        "lane-genre.csv": "export review --lane genre --format csv",
        "lane-recent.csv": "export review --lane recent --format csv",
        "totals.jsonl": "stats --format jsonl",
        "venues.jsonl": "stats venues --format jsonl",
        "statuses.jsonl": "stats --by status --format jsonl",
        "adjudicated-work.jsonl": f"show {ADJUDICATED} --format jsonl",
        "merged-work.jsonl": f"show {MERGED} --format jsonl",
        "resolutions.jsonl": "verdicts export --format jsonl",
        "ballots.jsonl": "verdicts export --each --format jsonl",
        "conflicts.csv": "verdicts conflicts --format csv",
        "refused-verdicts.jsonl": "export dead_letter --verdicts --format jsonl",
        "samples.jsonl": "sample list --format jsonl",
        "sample-simple.jsonl": "sample show simple --format jsonl",
        "sample-stratified.jsonl": "sample show stratified --format jsonl",
        "sample-sheet.csv": "export all --sample stratified --blind --format csv",
        "accuracy-simple.jsonl": "accuracy simple --format jsonl",
        "accuracy-stratified.jsonl": "accuracy stratified --format jsonl",
        "queues.jsonl": "queue list --format jsonl",
        "reviewers.jsonl": "reviewers list --format jsonl",
    }.items()
}
SAMPLE_PATHS = ("/api/samples", "/api/samples/stratified/accuracy")
REVIEW_PATHS = ("/api/review", "/api/review/answers")  # These need a token.


def synthetic_verdict(*arguments, **answers):
    return verdict(*arguments, **answers) | {"synthetic": True}
