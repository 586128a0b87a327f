"""How the teachers' votes and scores guide a draw that is to count some heads.

They decide only the strata and their sizes. So they change how precise an estimate is, but cannot bias it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Final

import numpy as np

from stream_app.accuracy.weighting import Indexes, Numbers
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT

# Where the mean of the two teachers' scores is cut into bands.
_CUTS: Final = {"0 yes votes": (0.005, 0.03, 0.15, 0.5), "1 yes vote": (0.5,), "2 yes votes": (0.85, 0.97)}
_BANDS: Final = [
    f"{votes}, score {low} to {high}"
    for votes, cuts in _CUTS.items()
    for low, high in pairwise((0, *cuts, 1))
]
_FIRST_WITH_A_YES: Final = len(_CUTS["0 yes votes"]) + 1
_CHANCE_OF_A_YES: Final = 0.3  # Gemma's vote comes from another model than its score, which can be near 0.
_CHANCES: Final = (0.001, 0.97)  # A score beyond these is not believed.
# With less, a useless score costs more, and a good one gains nothing: its interval is then set by the few
# works of the lowest band.
_IN_PROPORTION: Final = 0.5


def bands_of(heads: Sequence[str], scores: Numbers) -> tuple[Indexes, list[str]]:
    """Put works into bands. Returns each work's number, and the bands' names.

    `scores` has a row of `head_scores` for each head. A work goes by the first head for which it has a yes,
    or else by the one for which it scores highest.
    """
    yeses, means = _parts_of(scores)
    bands = np.zeros(scores.shape, np.intp)
    first = 0
    for count, cuts in enumerate(_CUTS.values()):
        bands[yeses == count] = first + np.digitize(means[yeses == count], cuts)
        first += len(cuts) + 1
    leading = bands.clip(max=_FIRST_WITH_A_YES).argmax(axis=0)
    numbers = leading * len(_BANDS) + bands[leading, np.arange(len(leading))]
    return numbers, [f"{head}: {band}" for head in heads for band in _BANDS]


def has_a_yes(band: str) -> bool:
    """Whether a band that `bands_of` named is of works with a yes. Any other has none for any head."""
    return _BANDS.index(band.partition(": ")[2]) >= _FIRST_WITH_A_YES


def chances_of(scores: Numbers) -> Numbers:
    """Guess from `head_scores` the chance that people will say yes."""
    yeses, means = _parts_of(scores)
    chances: Numbers = np.maximum(means, _CHANCE_OF_A_YES * yeses)
    return chances.clip(*_CHANCES)


def quotas_for(populations: Indexes, chances: Numbers) -> Numbers:
    """Give each stratum its share of a sample: half in proportion to its size, and half by Neyman's rule.

    `chances` has a row for each head, with each stratum's mean chance. Every head counts alike, however rare.
    """
    deviations = np.sqrt(chances * (1 - chances))
    neyman = populations * np.linalg.norm(deviations / (deviations @ populations)[:, None], axis=0)
    quotas: Numbers = (
        _IN_PROPORTION * populations / populations.sum() + (1 - _IN_PROPORTION) * neyman / neyman.sum()
    )
    return quotas


def _parts_of(scores: Numbers) -> tuple[Indexes, Numbers]:
    """Take `head_scores` apart into the number of yeses and the mean of the teachers' scores."""
    gap = VOTE_WEIGHT - 2 * SCORE_WEIGHT  # No score falls in it, so rounding cannot change the count.
    yeses = ((scores + gap / 2) // VOTE_WEIGHT).astype(np.intp)
    return yeses, (scores - VOTE_WEIGHT * yeses) / (2 * SCORE_WEIGHT)
