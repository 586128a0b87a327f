"""The part of an unfinished sample that is still a random one."""

from typing import Final

import numpy as np
from scipy.special import xlog1py, xlogy

from stream_app.accuracy.weighting import Flags, Indexes, Numbers

_CLEAR_DROP: Final = 6  # A log-likelihood ratio, which chance gives in about one sample of a hundred.


def random_part(strata: Indexes, answered: Flags) -> Flags:
    """Mark the works as far as people have got in the sample's order, whether or not each has an answer.

    That order is random, so they are a random sample too. The answered works may not be, if people took them
    from a queue or passed over the hard ones. A stratum keeps its first work, and all if all are answered.
    """
    end = len(answered)
    while stop := _last_before_a_drop(answered[:end]):
        end = stop
    part: Flags = (np.arange(len(answered)) < end) | (np.bincount(strata, ~answered) == 0)[strata]
    part[np.unique(strata, return_index=True)[1]] = True
    return part


def _last_before_a_drop(answered: Flags) -> int | None:
    """Count the works after which the rate of answers falls by more than chance explains, if it does.

    Stopping wherever gaps happen to be few would pick a part that has too few of the hard works.
    """
    size = len(answered)
    total = int(answered.sum())
    first = np.arange(1, size)
    before = np.cumsum(answered, dtype=np.intp)[:-1]

    def fit(answers: Indexes | int, works: Indexes | int) -> Numbers:
        likelihood: Numbers = xlogy(answers, answers / works) + xlog1py(works - answers, -answers / works)
        return likelihood

    gains = fit(before, first) + fit(total - before, size - first) - fit(total, size)
    gains *= before * size > total * first
    return int(gains.argmax()) + 1 if gains.max(initial=0) > _CLEAR_DROP else None
