"""Synthetic works. Their ids are longer than any real one, and each says `"synthetic": true`."""

from collections.abc import Iterator
from itertools import accumulate
from random import Random
from typing import Any, Final

from stream_app.records.synthetic.predictions import PredictionMaker

_VENUES: Final = 85_000
_INSTITUTIONS: Final = 4_000

_FIELDS: Final = (
    "Medicine",
    "Social Sciences",
    "Engineering",
    "Computer Science",
    "Environmental Science",
    "Arts and Humanities",
    "Physics and Astronomy",
    "Études nordiques",
    "Earth & Planetary Sciences",
    "Psychology",
    "Économie",
)
_WORD_LIST: Final = """
    adaptive aquifer archive Arctic bias bilingual boreal carbon catalysis citation climate cohort
    community corpus diagnosis dynamics ecology enquête equity estuary evidence fisheries genome glacier
    governance hydrology imaging inference lattice literacy migration mobilité network nursing outcomes
    peatland permafrost policy polymer prairie protein quantum recovery registry replication rural
    salmon sampling santé screening sediment sensor signal survey transit trial uncertainty urban
    vaccine watershed wildfire
"""
_WORDS: Final = _WORD_LIST.split()
_SHORT_TITLES: Final = ("Editorial", "Index", "Preface", "Erratum", "Résumés", "")
_NOTICES: Final = ("Retraction", "Expression of concern", "Correction", "Reinstatement")
_TIERS: Final = ("T1", "T2", "OUT")


def synthetic_works(count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """The same seed gives the same records, and another seed gives other works."""
    maker = _WorkMaker(Random(seed))
    return (maker.make(f"W9{seed}{number:010}") for number in range(count))


def _ranks(count: int, head_start: float) -> list[float]:
    """Cumulative Zipf weights. A larger `head_start` flattens the top."""
    return list(accumulate(1 / (rank + head_start) for rank in range(count)))


class _WorkMaker:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._predictions = PredictionMaker(random)
        self._venue_ranks = _ranks(_VENUES, 12)
        self._institution_ranks = _ranks(_INSTITUTIONS, 1.3)

    def make(self, work_id: str) -> dict[str, Any]:
        random, chance = self._random, self._chance
        short_title = chance(0.008)
        institutions = "" if chance(0.364) else self._institutions()
        notice = random.choices(_NOTICES, (70, 10, 19, 1))[0] if chance(0.0005) else None
        funded = chance(0.3)
        return {
            "id": work_id,
            "synthetic": True,
            "doi": f"10.5555/synthetic.{work_id[1:]}" if chance(0.85) else None,
            "title": random.choice(_SHORT_TITLES)
            if short_title
            else f"Synthetic study of {self._words(4, 10, ' ')}",
            "year": 2025 - min(int(random.expovariate(0.1)), 25),
            "lang": "fr" if chance(0.08) else "en",
            "type": "article" if chance(0.8) else random.choice(("dissertation", "book-chapter", "preprint")),
            "venue": random.choice(("", None)) if chance(0.092) else self._venue(),
            "topic": self._words(3, 5, " ").title(),
            "field": random.choice(_FIELDS),
            "cited_by": int(random.lognormvariate(1.2, 1.6)),
            "is_retracted": notice == "Retraction" and chance(0.9),
            "has_abstract": not chance(0.23),
            "ca_institutions": institutions,
            "funders": f"Synthetic Research Council {random.randrange(1, 40)}" if funded else "",
            "keywords": self._words(8, 16, "; "),
            "routes": {
                "ca_aff": bool(institutions),
                "ca_fund": funded,
                "ca_venue": chance(0.15),
                "about_ca": chance(0.12),
                "invisible_to_affiliation_only": not institutions,
            },
            "retraction": notice
            and {"nature": notice, "reason": None, "date": None, "openalex_flagged": False},
            "screen": self._screen() if chance(0.0003) else None,
            "direct_labels": self._direct_labels() if chance(0.0003) else [],
            "prediction": self._predictions.make(judged=not short_title and not chance(0.0015)),
            "machine_scores": self._machine_scores(),
        }

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _words(self, least: int, most: int, separator: str) -> str:
        return separator.join(self._random.choices(_WORDS, k=self._random.randint(least, most)))

    def _venue(self) -> str:
        [rank] = self._random.choices(range(_VENUES), cum_weights=self._venue_ranks)
        return f"Synthetic Journal of {_FIELDS[rank % len(_FIELDS)]} {rank + 1}"

    def _institutions(self) -> str:
        count = 1 + int(self._random.expovariate(0.15 if self._chance(0.02) else 1.0))
        ranks = self._random.choices(range(_INSTITUTIONS), cum_weights=self._institution_ranks, k=count)
        kinds = (
            "Synthetic University {}",
            "Université synthétique {}",
            "Synthetic Hospital {}, Research Wing",
        )
        return "; ".join(kinds[rank % 3].format(rank + 1) for rank in dict.fromkeys(ranks))

    def _screen(self) -> dict[str, Any]:
        tiers = dict(zip(("opus", "gpt", "grok"), self._random.choices(_TIERS, (1, 1, 10), k=3), strict=True))
        opinion = {"genre": None, "about_ca": False, "confidence": "high", "reason": "Synthetic."}
        return {
            "n_in": sum(tier != "OUT" for tier in tiers.values()),
            "stratum": "synthetic",
            "weight": 1.0,
            **{model: {"tier": tier, **opinion} for model, tier in tiers.items()},
        }

    def _direct_labels(self) -> list[dict[str, Any]]:
        designs = ("observational", "observational" if self._chance(0.67) else "qualitative")
        return [
            {
                "model": model,
                "categories": [],
                "study_design": design,
                "genre": "empirical",
                "confidence": "high",
            }
            for model, design in zip(("opus", "gpt"), designs, strict=True)
        ]

    def _machine_scores(self) -> dict[str, Any]:
        opus = min(self._random.expovariate(40), 0.3)
        spread = min(abs(self._random.gauss(0.24, 0.069)), 0.7)
        return {
            "provisional": True,
            "baseline": True,
            "maturity_gate_passed": False,
            "score_opus": opus,
            "score_gpt": opus + spread,
            "score_spread": spread,
            "validation_status": "score_only:v0-immature-baseline",
            "note": "Synthetic scores, drawn at random for tests. They say nothing of any real work.",
        }
