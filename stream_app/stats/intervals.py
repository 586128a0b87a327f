"""How far a rate can be trusted."""

from math import sqrt
from typing import Final

_Z_SQUARED: Final = 1.959963984540054**2  # 95%


def wilson_low(part: float, whole: float) -> float:
    """The lower end of Wilson's 95% score interval for `part` out of `whole`, which is not 0."""
    # The usual form subtracts the root, and then misses 0 by a rounding error.
    root = sqrt(_Z_SQUARED * (part - part * part / whole + _Z_SQUARED / 4))
    return part * part / whole / (part + _Z_SQUARED / 2 + root)


def wilson_high(part: float, whole: float) -> float:
    return 1 - wilson_low(whole - part, whole)
