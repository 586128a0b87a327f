"""The layout of one section of a help page."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from typer._click import HelpFormatter

_MAX_TERM_WIDTH: Final = 28


def write_section(formatter: "HelpFormatter", title: str, rows: Sequence[tuple[str, str]]) -> None:
    """Write terms and their texts in two columns. Typer's own list would break `--min-priority` in two."""
    column = 4 + max((len(term) for term, _ in rows if len(term) <= _MAX_TERM_WIDTH), default=_MAX_TERM_WIDTH)
    formatter.write(f"\n{title}:\n")
    for term, text in rows:
        lines = textwrap.wrap(text, formatter.width - column, break_on_hyphens=False)
        start = f"  {term}  ".ljust(column) if len(term) <= _MAX_TERM_WIDTH else f"  {term}\n{'':{column}}"
        formatter.write(start + f"\n{'':{column}}".join(lines) + "\n")
