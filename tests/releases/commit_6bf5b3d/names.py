"""The names that the script which makes the fixture shares with the tests that read it.

All of these works are synthetic. The comments say what the first release saw of each.
"""

from pathlib import Path

from tests.support.recount import ROUTES

FIXTURE = Path(__file__).parent / "fixture"
PREFIX = "format-1"

# These four were there before the policy was applied, which gave each its second revision.
STAYED = "W101"  # Revised, and still accepted.
MOVED = "W102"  # Revised as retracted, which moved it to review.
WITHDRAWN = "W103"
RETURNED = "W104"  # Withdrawn, and then sent again.

NEVER_SEEN = "W105"  # Withdrawn, though no version of it had come.
RESENT = "W106"  # Sent twice with the same bytes.
OUTDATED = "W107"  # An older version came after a newer one, and was dropped as stale.

# Both were too large for their route's topic, and became dead letters.
REPLAYED = "W108"  # The limit was raised and the letter replayed, but no worker has read the replay.
TOO_LARGE = "W109"  # The limit still stands, and the letter lacks its value, which only the input has.

# What no worker had dealt with when the fixture was saved.
UNREAD_NEW = "W110"
UNREAD_REVISED = "W111"  # Its first version is accepted, and its second, unread, is retracted.
IN_TRANSIT = ("W112", "W113", "W114", "W115")  # Some wait on forwarding, since their owner had died.

# The arguments of each command, by the name of the file that keeps its output.
COMMANDS = {
    **{
        f"export-{route}.{form}": ("export", route, "--format", form)
        for route in ROUTES
        for form in ("jsonl", "csv", "ris")
    },
    **{
        f"export-review-blind.{form}": ("export", "review", "--blind", "--format", form)
        for form in ("jsonl", "csv", "ris")
    },
    **{
        f"export-dead_letter.{form}": ("export", "dead_letter", "--format", form) for form in ("jsonl", "csv")
    },
    **{
        "-".join(["stats", *table]) + f".{form}": ("stats", *table, "--format", form)
        for table in ([], ["venues"], ["institutions"], ["agreement"])
        for form in ("jsonl", "csv")
    },
    "policy-show.toml": ("policy", "show"),
}
