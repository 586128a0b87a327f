"""Synthetic records, with the rates and the skew of the real corpus.

Their ids are longer than any real one, and each says `"synthetic": true`.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from random import Random
from typing import Any, Final, NamedTuple

from stream_app.records import vocabulary
from stream_app.records.vocabulary import AXES, CATEGORIES, CODEX_THRESHOLDS, HEADS, NOT_METARESEARCH
from stream_app.triage.scores import disagreement_scores, uncertainty_score

_MAX_CATCH_UP_SECONDS: Final = 0.25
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

_MODEL_VERSION: Final = "metacan-v3-hybrid-synthetic"
_LABEL_WEIGHTS: Final = {
    "domain": (0, 35, 15, 10, 30, 10),  # Of works that a teacher calls metaresearch.
    "study_design": (3, 2, 24, 2, 1, 2, 7, 12, 17, 9, 14, 7),
    "genre": (62, 8, 9, 4, 2, 1, 2, 1, 11),
}
# Study design differs on 33% of works and genre on 22%. Often it is the same works.
_DIFFERENCES: Final = {(): 58, ("study_design",): 20, ("genre",): 9, ("study_design", "genre"): 13}
_POOL_SIZE: Final = 256


class _YesRates(NamedTuple):
    """The shares of works on which a head gets a yes from both teachers, or from one alone."""

    both: float
    gemma: float
    codex: float


# The totals are the real corpus's. How each divides between the teachers is made up.
_YES_RATES: Final[Mapping[str, _YesRates]] = {
    **dict.fromkeys(HEADS, _YesRates(0, 0.013 / 7, 0)),
    vocabulary.METARESEARCH: _YesRates(0.0037, 0.0066, 0.0067),
    vocabulary.INSUFFICIENT_PAYLOAD: _YesRates(0.029, 0.023, 0.023),
    vocabulary.ABOUT_CA_SYSTEM: _YesRates(0.005, 0.006, 0.003),
    vocabulary.ABOUT_CA_TOPIC: _YesRates(0.096, 0.02, 0.015),
}


def synthetic_works(count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Generate `count` records. The same seed gives the same records, and another gives other works."""
    maker = _WorkMaker(Random(seed))
    return (maker.make(f"W9{seed}{number:010}") for number in range(count))


def paced(works: Iterable[dict[str, Any]], rate: int) -> Iterator[dict[str, Any]]:
    """Yield `rate` works a second. A short delay is made up for, but a long one causes no burst."""
    due = time.monotonic()
    for work in works:
        time.sleep(max(0, due - time.monotonic()))
        yield work
        due = max(due + 1 / rate, time.monotonic() - _MAX_CATCH_UP_SECONDS)


class _WorkMaker:
    """A source of synthetic works, which draws every value from one seeded generator."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._predictions = _PredictionMaker(random)
        self._venue_ranks = _zipf_weights(_VENUES, 12)
        self._institution_ranks = _zipf_weights(_INSTITUTIONS, 1.3)

    def make(self, work_id: str) -> dict[str, Any]:
        random = self._random
        chance = self._chance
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


class _PredictionMaker:
    """Makes predictions of the hybrid model, whose votes, labels and published scores fit their vectors."""

    def __init__(self, random: Random) -> None:
        self._random = random
        # Drawing a hundred fresh numbers for each record would make this slower than the worker.
        self._low_scores = [_rounded(10 ** random.gauss(-2.9, 0.4)) for _ in range(16 * _POOL_SIZE)]
        self._vectors: dict[tuple[str, str, int], list[float]] = {}

    def make(self, *, judged: bool) -> dict[str, Any]:
        """Make one prediction. Codex has no vote on a work that it has not `judged`."""
        random = self._random
        codex, gemma = (random.choices(self._low_scores, k=len(HEADS)) for _ in range(2))
        codex_yes = set()
        gemma_yes = set()
        for index, head in enumerate(HEADS):
            draw = random.random()
            rates = _YES_RATES[head]
            if draw >= sum(rates):
                continue
            threshold = CODEX_THRESHOLDS.get(head, 0.5)
            if draw < rates.both + rates.gemma:
                gemma_yes.add(head)
                gemma[index] = _rounded(random.uniform(0.2, 0.99))
                codex[index] = _rounded(threshold * random.uniform(0.02, 0.99))
            if judged and not rates.both <= draw < rates.both + rates.gemma:
                codex_yes.add(head)
                codex[index] = _rounded(threshold + (1 - threshold) * random.uniform(0.01, 0.99))

        candidates = codex_yes | gemma_yes
        agreed = codex_yes & gemma_yes
        prediction: dict[str, Any] = {
            "model_version": _MODEL_VERSION,
            "candidate_categories": [head for head in CATEGORIES if head in candidates],
            "consensus_categories": [head for head in CATEGORIES if head in agreed],
            "category_scores_codex": codex[: len(CATEGORIES)],
            "category_scores_gemma": gemma[: len(CATEGORIES)],
        }
        for index, flag in enumerate(HEADS[len(CATEGORIES) :], len(CATEGORIES)):
            prediction[f"{flag}_candidate"] = flag in candidates
            prediction[f"{flag}_consensus"] = flag in agreed
            prediction[f"{flag}_score_codex"] = codex[index]
            prediction[f"{flag}_score_gemma"] = gemma[index]

        domain = self._label("domain")
        domains = [
            domain if vocabulary.METARESEARCH in yes else NOT_METARESEARCH for yes in (codex_yes, gemma_yes)
        ]
        prediction |= self._axis("domain", *domains)
        [differing] = random.choices(list(_DIFFERENCES), list(_DIFFERENCES.values()))
        for axis in ("study_design", "genre"):
            label = self._label(axis)
            prediction |= self._axis(
                axis, label, self._label(axis, but=label) if axis in differing else label
            )

        disagreement, *_ = disagreement_scores(codex, agreed, candidates - agreed, judged=judged)
        prediction["teacher_disagreement_score"] = _rounded(disagreement)
        prediction["threshold_uncertainty_score"] = _rounded(uncertainty_score(codex)) if judged else 0
        prediction["prediction_status"] = "machine_predicted_unvalidated"
        return prediction

    def _label(self, axis: str, but: str | None = None) -> str:
        while (label := self._random.choices(AXES[axis], _LABEL_WEIGHTS[axis])[0]) == but:
            pass
        return label

    def _axis(self, axis: str, codex: str, gemma: str) -> dict[str, Any]:
        # As in real records, Gemma's label is not always the top of its vector.
        gemma_top = gemma if axis == "domain" or self._random.random() < 0.8 else self._label(axis)
        labels = {
            "codex": codex,
            "gemma": gemma,
            "candidate": gemma,
            "consensus": codex if codex == gemma else None,
        }
        return {
            **{
                f"{axis}_{role}": None if label == NOT_METARESEARCH else label
                for role, label in labels.items()
            },
            f"{axis}_scores_codex": self._vector(axis, codex),
            f"{axis}_scores_gemma": self._vector(axis, gemma_top),
        }

    def _vector(self, axis: str, top: str) -> list[float]:
        key = (axis, top, self._random.randrange(_POOL_SIZE))
        if key not in self._vectors:
            weights = [10 ** self._random.gauss(0, 1) for _ in AXES[axis]]
            lead = 1000 if top == NOT_METARESEARCH else 1.01 * 10 ** self._random.expovariate(2)
            weights[AXES[axis].index(top)] = lead * max(weights)
            self._vectors[key] = [_rounded(weight / sum(weights)) for weight in weights]
        return list(self._vectors[key])


def _zipf_weights(count: int, head_start: float) -> list[float]:
    """Return cumulative Zipf weights. A larger `head_start` flattens the top."""
    return list(accumulate(1 / (rank + head_start) for rank in range(count)))


def _rounded(score: float) -> float:
    """Round to seven significant digits."""
    return float(f"{score:.7g}")
