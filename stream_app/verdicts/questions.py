"""The questions as people are asked them: a title and a meaning for each, and for each label."""

from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple

from stream_app.triage import meanings
from stream_app.triage.filters import one_of
from stream_app.verdicts.verdict import QUESTIONS


class Wording(NamedTuple):
    """How one question is put. For a head, `meaning` says when the answer is yes."""

    title: str
    meaning: str
    labels: Mapping[str, str]
    """What each label of an axis means. A head has none."""


_HEAD_TITLES: Final = {
    "metaresearch": "Is it metaresearch?",
    "metaepi_narrow": "Is it meta-epidemiology, in the narrow sense?",
    "metaepi_broad": "Is it meta-epidemiology, in the broad sense?",
    "bibliometrics": "Is it bibliometrics?",
    "sts": "Is it science and technology studies?",
    "scholarly_communication": "Is it about scholarly communication?",
    "open_science": "Is it about open science?",
    "research_integrity": "Is it about research integrity?",
    "insufficient_payload": "Is the record unfit to be judged?",
    "about_ca_system": "Is it about Canada’s research system?",
    "about_ca_topic": "Is it about a Canadian topic?",
}
_AXES: Final = {
    "domain": ("Which domain of metaresearch is it in?", "Only metaresearch has one. Choose the main one."),
    "study_design": ("What is its study design?", "Choose the design behind its main results."),
    "genre": ("What is its genre?", "Choose the kind of publication that fits it best."),
}

WORDINGS: Final[Mapping[str, Wording]] = {
    **{head: Wording(title, meanings.HEADS[head], {}) for head, title in _HEAD_TITLES.items()},
    **{axis: Wording(*words, meanings.LABELS[axis]) for axis, words in _AXES.items()},
}


def parse_questions(texts: Iterable[str]) -> list[str]:
    """Read the values of `--ask`: questions with commas between them, or `all`. Raises ValueError."""
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    if [name.lower() for name in names] == ["all"]:
        return [*QUESTIONS]
    return [*dict.fromkeys(one_of(name, QUESTIONS, "question") for name in names)]
