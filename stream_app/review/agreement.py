"""How often reviewers give the same answer, and who stands clearly apart from the others.

A reviewer is compared with the others through her partners. Each partner's agreement with her is set against
that partner's agreement with everybody else, on the same question and with as many reviewers to the work. So
she is not blamed for a careless partner, for a hard question, or for being called in where two others differ.
"""

import itertools
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_app.records.vocabulary import Answer

MIN_WORKS: Final = 20

_MIN_GAP: Final = 0.1  # In the share of equal answers.
_MIN_Z: Final = 3.0

WorkAnswers = Mapping[str, Mapping[str, Answer]]
"""One work's answers, by question and by reviewer."""

_Flags = NDArray[np.bool_]


class Agreement(NamedTuple):
    """The share of equal answers in some pairings, and the number of works that they are about."""

    share: float
    works: int


class Gap(NamedTuple):
    """How far a reviewer's agreement with her partners falls short of theirs with others."""

    hers: float
    theirs: float
    works: int
    size: float
    """The difference, with Mantel and Haenszel's weights, which favour the comparisons with most data."""
    z: float
    """The statistic of a score test in which the works are the independent units."""


class Pairings:
    """Every two answers to the same question about the same work. Nobody is compared with the `excluded`."""

    def __init__(
        self, works: Iterable[WorkAnswers], reviewers: Sequence[str], excluded: Collection[str]
    ) -> None:
        self._reviewers = reviewers
        self._numbers = {reviewer: number for number, reviewer in enumerate(reviewers)}
        self._counts = np.array([reviewer not in excluded for reviewer in reviewers], bool)
        strata: dict[tuple[int, str, int], int] = {}
        cells = array("i")
        for work, questions in enumerate(works):
            for question, answers in questions.items():
                given = [(self._numbers[reviewer], answer) for reviewer, answer in answers.items()]
                for (one, hers), (partner, theirs) in itertools.permutations(given, 2):
                    stratum = strata.setdefault((partner, question, len(given)), len(strata))
                    cells.extend((work, one, partner, stratum, hers == theirs))
        self._work, self._one, self._partner, self._stratum, self._equal = np.array(cells).reshape(-1, 5).T

    def overall(self, reviewer: str) -> float | None:
        """The share of equal answers over all her pairings, or None if she has none."""
        rows = self._hers(self._numbers[reviewer], self._counts)
        return float(self._equal[rows].mean()) if rows.any() else None

    def by_partner(self, reviewer: str) -> dict[str, Agreement]:
        """Her agreement with each reviewer with whom she shares a work."""
        rows = np.flatnonzero(self._hers(self._numbers[reviewer], self._counts))
        found = {}
        for partner in np.unique(self._partner[rows]):
            both = rows[self._partner[rows] == partner]
            works = len(np.unique(self._work[both]))
            found[self._reviewers[partner]] = Agreement(float(self._equal[both].mean()), works)
        return found

    def apart(self) -> dict[str, Gap]:
        """Find who stands clearly apart. Each who does is set aside in turn, since she could hide another."""
        found: dict[int, Gap] = {}
        peers = self._counts.copy()
        while True:
            left = (number for number in range(len(peers)) if number not in found)
            gaps = {number: gap for number in left if (gap := self._clear_gap(number, peers))}
            if not gaps:
                return {self._reviewers[number]: gap for number, gap in found.items()}
            worst = max(gaps, key=lambda number: gaps[number].size)
            found[worst] = gaps[worst]
            peers[worst] = False

    def _hers(self, one: int, partners: _Flags) -> _Flags:
        rows: _Flags = (self._one == one) & partners[self._partner]
        return rows

    def _clear_gap(self, one: int, peers: _Flags) -> Gap | None:
        gap = self._gap(one, peers, peers)
        if not gap or gap.works < MIN_WORKS or gap.size < _MIN_GAP or gap.z < _MIN_Z:
            return None
        # Where a third person breaks ties, the first two are compared only on the works on which they differ.
        others = peers[self._one] & peers[self._partner] & (self._one != one) & (self._partner != one)
        if not others.any() or self._equal[self._hers(one, peers)].mean() >= self._equal[others].mean():
            return None
        # A gap that rests on one partner may be that partner's, or that of the works which the two shared.
        for partner in np.unique(self._partner[self._hers(one, peers)]):
            rest = self._gap(one, peers & (np.arange(len(peers)) != partner), peers)
            if not rest or rest.size < _MIN_GAP:
                return None
        return gap

    def _gap(self, one: int, partners: _Flags, peers: _Flags) -> Gap | None:
        """Compare these partners' agreement with her and with their peers, where they have both."""
        rows = partners[self._partner] & (self._partner != one) & (peers[self._one] | (self._one == one))
        is_hers = self._one[rows] == one
        stratum = self._stratum[rows]
        equal = self._equal[rows]
        work = self._work[rows]
        sizes = np.bincount(stratum)
        hers = np.bincount(stratum, is_hers)
        compared = is_hers & (hers < sizes)[stratum]
        if not compared.any():
            return None
        weights = (hers / sizes.clip(1))[stratum] - is_hers
        scores = weights * (equal - (np.bincount(stratum, equal) / sizes.clip(1))[stratum])
        spread = np.linalg.norm(np.bincount(work, scores))
        theirs = np.bincount(stratum, equal * ~is_hers) / (sizes - hers).clip(1)
        return Gap(
            hers=float(equal[compared].mean()),
            theirs=float(theirs[stratum[compared]].mean()),
            works=len(np.unique(work[compared])),
            size=float(scores.sum() / (weights @ weights)),
            z=float(scores.sum() / spread) if spread else 0.0,
        )
