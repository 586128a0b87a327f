"""Generating `docs/reference/` from the code. `make reference` runs it, after it has written `schemas/`."""

from pathlib import Path
from typing import Final

from scripts.reference.commands import commands_page, filters_page
from scripts.reference.deployment import metrics_page, policy_page, topics_page
from scripts.reference.interfaces import http_page, labels_page, messages_page

FOLDER: Final = Path(__file__).parents[2] / "docs" / "reference"
_NOTICE: Final = "<!-- Generated from the code by `make reference`. Do not edit. -->"


def pages() -> dict[str, str]:
    """Return the text of each page, by the name of its file."""
    blocks = {
        "commands.md": commands_page(),
        "filters.md": filters_page(),
        "policy.md": policy_page(),
        "labels.md": labels_page(),
        "topics.md": topics_page(),
        "messages.md": messages_page(),
        "http.md": http_page(),
        "metrics.md": metrics_page(),
    }
    return {name: "\n\n".join(filter(None, [_NOTICE, *page])) + "\n" for name, page in blocks.items()}
