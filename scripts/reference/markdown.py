"""The little Markdown that the reference needs. A page is a sequence of blocks, such as paragraphs."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay rows out as a table. With no rows, the result is empty."""
    lines = [_row(cells) for cells in rows]
    return "\n".join([_row(header), _row(["---"] * len(header)), *lines]) if lines else ""


def code(*names: object) -> str:
    """List names as code, with commas between them."""
    return ", ".join(f"`{name}`" for name in names)


def listing(language: str, text: str) -> str:
    """Make a block of code."""
    return f"```{language}\n{text.strip()}\n```"


def _row(cells: Sequence[str]) -> str:
    one_line = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(one_line)} |"
