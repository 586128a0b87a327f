"""The ROUTE argument of `export` and `tail`."""

from typing import Annotated, Final

import typer

from stream_app.pipeline.messages import DEAD_LETTER
from stream_app.triage.result import Route

_NAMES: Final = (*Route, DEAD_LETTER)


def _destination(text: str) -> str:
    """Topics spell these with dashes, so both spellings are taken."""
    if (name := text.lower().replace("-", "_")) not in _NAMES:
        raise typer.BadParameter(f"should be one of {', '.join(_NAMES)}")
    return name


Destination = Annotated[
    str, typer.Argument(help=f"{', '.join(_NAMES)}.", metavar="ROUTE", callback=_destination)
]
