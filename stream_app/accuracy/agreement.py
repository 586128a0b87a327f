"""The reviewers' agreement beyond chance, weighted like every other figure of a survey."""

import numpy as np

from stream_app.accuracy.survey import Estimate, Group, Interval, Survey
from stream_app.accuracy.weighting import Indexes, Numbers


class Undefined(Exception):
    """A figure has no value, whatever the population is like. The message says why."""


def kappa(survey: Survey, domain: Group, disagreement: Numbers, first: Numbers, second: Numbers) -> Estimate:
    """Estimate kappa. Raises `Undefined`.

    `disagreement` is the share of each work's pairs of answers that differ. For Cohen's kappa, `first`
    and `second` have a row for each work, with a 1 for that reviewer's answer. For Fleiss's, both have
    the share of the work's reviewers who gave each answer.
    """
    works, shares = _paired(survey, domain)
    first = first[works]
    second = second[works]
    if np.count_nonzero((first + second).any(axis=0)) == 1:
        raise Undefined("Every answer is the same, so kappa is not defined.")
    by_first = shares @ first
    by_second = shares @ second
    slopes = first @ by_second + second @ by_first
    return _beyond_chance(survey, domain, disagreement[works], 1 - float(by_first @ by_second), -slopes)


def ac1(survey: Survey, domain: Group, disagreement: Numbers, answers: Numbers) -> Estimate:
    """Estimate Gwet's AC1. The arguments are those of Fleiss's `kappa`. Raises `Undefined`."""
    works, shares = _paired(survey, domain)
    uses = shares @ answers[works]
    others = answers.shape[1] - 1
    if not others:
        raise Undefined("Only one label is known, so AC1 is not defined.")
    slopes = 2 * answers[works] @ uses / others
    return _beyond_chance(survey, domain, disagreement[works], 1 - (1 - float(uses @ uses)) / others, slopes)


def _paired(survey: Survey, domain: Group) -> tuple[Indexes, Numbers]:
    """A domain's counted works, and their weights scaled to add up to 1. Raises `Undefined`."""
    works = domain.indexes[survey.counted[domain.indexes]]
    if not len(works):
        raise Undefined("No work has sure answers from two reviewers.")
    weights = survey.weights.by_stratum[survey.strata[works]]
    return works, weights / float(weights.sum())


def _beyond_chance(
    survey: Survey, domain: Group, each: Numbers, by_chance: float, slopes: Numbers
) -> Estimate:
    """Estimate 1 - disagreement / `by_chance`. `slopes` has each work's influence on `by_chance`.

    Both ends have the variance of the whole ratio. The lower allows for one more disagreement. The upper
    allows for one more agreement on a rare answer, which adds twice its weight to those by chance.
    """
    works, shares = _paired(survey, domain)
    strata = survey.strata[works]
    observed = min(float(shares @ each), 1.0)
    residuals = each - observed - observed / by_chance * (slopes - shares @ slopes)
    base = float(survey.weights.by_stratum[strata].sum())
    share = survey.weights.linearised(observed, base, strata, residuals)
    value = 1 - observed / by_chance
    low = min(value, max(-1.0, 1 - survey.weights.high(share, domain.strata) / by_chance))
    of_chance = survey.weights.linearised(min(1 - value, 1), base * by_chance / 2, strata, residuals / 2)
    high = 1 - survey.weights.low(of_chance, domain.strata)
    return Estimate(value, share.se / by_chance, Interval(low, value, value, high), len(works))
