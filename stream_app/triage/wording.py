"""The words for the service's codes, which the commands, the reports and the dashboard all use."""

from collections.abc import Callable, Mapping, Sequence
from typing import Final

from stream_app.records.vocabulary import AXES, QUESTIONS

# As they stand in a sentence. Any other code only has its underscores replaced.
WORDS: Final[Mapping[str, str]] = {
    "auto_accept": "auto-accept",
    "flagged_insufficient": "flagged as insufficient",
    "single": "one reviewer",
    "not_json": "not JSON",
    "nonrandomized_trial": "non-randomized",
    "meta_analysis": "meta-analysis",
    "simulation_or_modeling": "simulation",
    "bench_or_experimental": "bench",
    "theoretical_or_conceptual": "theoretical",
    "design_other": "other design",
    "metaepi_narrow": "meta-epidemiology, narrow",
    "metaepi_broad": "meta-epidemiology, broad",
    "sts": "science and technology studies",
    "about_ca_system": "about Canada’s research system",
    "about_ca_topic": "about a Canadian topic",
    "lang": "language",
    "status": "review status",
    "ac1": "AC1",
}
_LANGUAGES: Final = {
    "ar": "Arabic",
    "ca": "Catalan",
    "cs": "Czech",
    "da": "Danish",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fa": "Persian",
    "fr": "French",
    "id": "Indonesian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "nl": "Dutch",
    "pl": "Polish",
    "pt": "Portuguese",
    "ro": "Romanian",
    "ru": "Russian",
    "sv": "Swedish",
    "tr": "Turkish",
    "uk": "Ukrainian",
    "zh": "Chinese",
}


def words(code: str) -> str:
    """Put a code into words, for the middle of a sentence."""
    return WORDS.get(code) or code.replace("_", " ")


def question_words(question: str, code: str | None = None) -> str:
    """Put a question, or a label of it, into words. A team's own may be spelled like one of our codes."""
    return words(code or question) if question in QUESTIONS else (code or question).replace("_", " ")


def quoted(code: str, wording: Callable[[str], str] = words) -> str:
    """Like `words`, but quote a name of several words, which would run into the sentence around it."""
    text = wording(code)
    return f"“{text}”" if " " in text and code not in AXES else text


def quoted_question(question: str) -> str:
    """Like `quoted`, for a question that may be a team's own."""
    return quoted(question, question_words)


def title(code: str, wording: Callable[[str], str] = words) -> str:
    """Put a code into words, for a heading or a cell."""
    text = wording(code)
    return text[:1].upper() + text[1:]


def question_title(question: str) -> str:
    """Like `title`, for a question that may be a team's own."""
    return title(question, question_words)


def language(code: str) -> str:
    """Name a common language, as in "French (fr)". A rarer one keeps its code."""
    name = _LANGUAGES.get(code.lower())
    return f"{name} ({code})" if name else code


def listed(names: Sequence[str], last: str = "and") -> str:
    """Join names as in "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, which becomes plural where needed: "1 work", "2,000 works"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
