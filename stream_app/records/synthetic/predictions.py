"""Synthetic predictions of the hybrid model. Votes, labels and published scores fit the vectors."""

from collections.abc import Mapping
from random import Random
from typing import Any, Final, NamedTuple

from stream_app.records import vocabulary
from stream_app.records.scores import disagreement_scores, uncertainty_score
from stream_app.records.vocabulary import AXES, CATEGORIES, CODEX_THRESHOLDS, HEADS, NOT_METARESEARCH

MODEL_VERSION: Final = "metacan-v3-hybrid-synthetic"


class _Votes(NamedTuple):
    """The shares of works on which a head gets a yes from both teachers, or from one alone."""

    both: float
    gemma: float
    codex: float


# The corpus fixes the sums of these, and not how a sum divides between the teachers.
_VOTES: Final[Mapping[str, _Votes]] = {
    **dict.fromkeys(HEADS, _Votes(0, 0.013 / 7, 0)),
    vocabulary.METARESEARCH: _Votes(0.0037, 0.0066, 0.0067),
    vocabulary.INSUFFICIENT_PAYLOAD: _Votes(0.029, 0.023, 0.023),
    vocabulary.ABOUT_CA_SYSTEM: _Votes(0.005, 0.006, 0.003),
    vocabulary.ABOUT_CA_TOPIC: _Votes(0.096, 0.02, 0.015),
}
_LABEL_WEIGHTS: Final = {
    "domain": (0, 35, 15, 10, 30, 10),  # Of works that a teacher calls metaresearch.
    "study_design": (3, 2, 24, 2, 1, 2, 7, 12, 17, 9, 14, 7),
    "genre": (62, 8, 9, 4, 2, 1, 2, 1, 11),
}
# Study design differs on 33% of works and genre on 22%. Often it is the same works.
_DIFFERENCES: Final = {(): 58, ("study_design",): 20, ("genre",): 9, ("study_design", "genre"): 13}
_POOL_SIZE: Final = 256


class PredictionMaker:
    def __init__(self, random: Random) -> None:
        self._random = random
        # Drawing a hundred fresh numbers for each record would make this slower than the worker.
        self._low_scores = [_printed(10 ** random.gauss(-2.9, 0.4)) for _ in range(16 * _POOL_SIZE)]
        self._vectors: dict[tuple[str, str, int], list[float]] = {}

    def make(self, *, judged: bool) -> dict[str, Any]:
        """Codex has no vote on a work that it did not judge."""
        random = self._random
        codex, gemma = (random.choices(self._low_scores, k=len(HEADS)) for _ in range(2))
        codex_yes, gemma_yes = set(), set()
        for index, head in enumerate(HEADS):
            draw, votes = random.random(), _VOTES[head]
            if draw >= sum(votes):
                continue
            threshold = CODEX_THRESHOLDS.get(head, 0.5)
            if draw < votes.both + votes.gemma:
                gemma_yes.add(head)
                gemma[index] = _printed(random.uniform(0.2, 0.99))
                codex[index] = _printed(threshold * random.uniform(0.02, 0.99))
            if judged and not votes.both <= draw < votes.both + votes.gemma:
                codex_yes.add(head)
                codex[index] = _printed(threshold + (1 - threshold) * random.uniform(0.01, 0.99))

        candidates, agreed = codex_yes | gemma_yes, codex_yes & gemma_yes
        prediction: dict[str, Any] = {
            "model_version": MODEL_VERSION,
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

        disagreement = disagreement_scores(codex, agreed, candidates - agreed, judged=judged)[0]
        prediction["teacher_disagreement_score"] = _printed(disagreement)
        prediction["threshold_uncertainty_score"] = _printed(uncertainty_score(codex)) if judged else 0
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
            self._vectors[key] = [_printed(weight / sum(weights)) for weight in weights]
        return list(self._vectors[key])


def _printed(score: float) -> float:
    return float(f"{score:.7g}")
