"""The characters that have no place in a cell or on one line of a file."""

import re
from typing import Final

UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def without_controls(text: str) -> str:
    """Replace control characters and line breaks with spaces, and collapse the white space."""
    return " ".join(UNPRINTABLE.sub(" ", text).split())
