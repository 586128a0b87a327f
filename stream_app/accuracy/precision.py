"""The intervals that a sample is likely to give, before anyone has answered."""

from collections.abc import Sequence

import numpy as np

from stream_app.accuracy.sample import Stratum
from stream_app.accuracy.weighting import Weights


def likely_interval(
    strata: Sequence[Stratum], works: Sequence[int], chances: Sequence[float]
) -> tuple[float, float]:
    """Predict the interval of a share of `works`, which have these `chances`. Both are by stratum."""
    weights = Weights(
        np.array([each.population for each in strata]), np.array([each.size for each in strata])
    )
    share = weights.expected(np.array(works, float), np.array(chances))
    possible = np.array(works) > 0
    return weights.low(share, possible), weights.high(share, possible)


def plain_interval(strata: Sequence[Stratum], share: float) -> tuple[float, float]:
    """Predict the interval of a simple random sample of as many works."""
    whole = Stratum("", sum(each.population for each in strata), sum(each.size for each in strata))
    return likely_interval([whole], [whole.population], [share])
