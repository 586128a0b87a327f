"""Excel's limits. It calls a workbook that passes one of them damaged."""

from typing import Final

from stream_app.errors import Failure

MAX_ROWS: Final = 2**20 - 1  # Below the header.
MAX_ROW_POINTS: Final = 409  # Of height.
MAX_LINKS: Final = 65_530  # On one sheet.
MAX_LINK_LENGTH: Final = 2_000
MAX_CELL_UNITS: Final = 32_767  # Of UTF-16.


def check_rows(count: int) -> None:
    """Raise `Failure` if a sheet cannot hold this many rows."""
    if count > MAX_ROWS:
        raise Failure(f"A workbook holds at most {MAX_ROWS:,} rows. Use --format csv, or choose fewer works.")
