"""A certificate in words: what is certified, why nothing is, and what further answers would gain."""

import math
from collections.abc import Iterator, Sequence
from typing import Final

from stream_app.labels.certificate import Certificate, Finding
from stream_app.labels.thresholds import RISK, Result
from stream_app.records.vocabulary import QUESTIONS
from stream_app.triage.wording import counted, listed

_NOUNS: Final = {True: "Yeses", False: "Noes", None: "Labels"}
_AGAINST: Final = {
    Result.WRONG: "wrong",
    Result.CONFLICT: "in conflict",
    Result.UNSURE: "judged unsure",
    Result.UNANSWERED: "without an answer that counts",
}


def promise_of(certificate: Certificate) -> str:
    """Say what `certified` means, or that no label is."""
    name = f"“{certificate.answered.sample.design.name}”"
    if not certificate.certified.any():
        return f"The sample {name} certifies no label at an error of {_percent(certificate.max_error)}."
    return (
        f"The sample {name} shows, with {1 - RISK:.0%} confidence, that "
        f"at most {_percent(certificate.max_error)} of a question's certified labels are wrong. On a "
        "yes-or-no question that holds for the yeses and for the noes apart."
    )


def evidence_of(finding: Finding, certificate: Certificate) -> str:
    """Say how many labels are certified and on what evidence, or why none is."""
    many = _NOUNS[finding.answer]
    if not finding.candidates:
        return f"{many}: none is left among the works that the sample can speak for."
    results = finding.results
    sampled = counted(results.total(), "sampled work")
    against = listed([f"{results[each]:,} {words}" for each, words in _AGAINST.items() if results[each]])
    evidence = f"{sampled} ({against or 'none wrong'})"
    if finding.certified:
        truth = {True: "true noes", False: "true yeses", None: "wrong labels"}[finding.answer]
        return (
            f"{many}: {finding.certified:,} of {finding.candidates:,} are certified, by {evidence}. "
            f"The {truth} among them number at most {finding.errors:,}."
        )
    none = f"{many}: none of {finding.candidates:,} is certified"
    if finding.error is None:
        too_few = f"{results.total():,}, too few to show {_percent(certificate.max_error)}"
        return f"{none}, since the sample has {too_few if results else 'no such work'}."
    if _is_unanswered(finding):
        return f"{none}, since the sampled ones have no answer that counts."
    counts = " Only a right label counts for the machine." * (
        not results.keys() <= {Result.RIGHT, Result.WRONG}
    )
    return (
        f"{none}. Even for the best part, {evidence} allow an error of {_rounded_up(finding.error)}.{counts}"
    )


def outlook_of(finding: Finding, certificate: Certificate) -> str | None:
    """Say about how many more answers would certify more, unless all is certified."""
    if finding.certified == finding.candidates:
        return None
    sample = certificate.answered.sample
    forecast = finding.forecast
    better = None
    if finding.answer and finding.error is None:
        better = f"To get more yeses, draw with --strata category:{finding.question} --allocation equal."
    if not finding.results or (forecast is None and better):
        return better
    if forecast is None:
        return None if _is_unanswered(finding) else "More answers like these would certify few more, if any."
    gain = f"would certify about {_rounded(forecast.gain):,} more"
    if sample.closed:
        size = _rounded(forecast.size or sample.design.size)
        outlook = f"The sample is closed. A new one with about {size:,} finished works {gain}."
    elif forecast.size is None:
        outlook = f"Answers or rulings on the sample's next {counted(forecast.answers, 'work')} {gain}."
    else:
        extended = f"extended to about {_rounded(forecast.size):,}"
        outlook = (
            f"Answers on about {_rounded(forecast.answers):,} more works, with the sample {extended}, {gain}."
        )
    return f"{outlook} {better}" if better else outlook


def cautions_of(certificate: Certificate, questions: Sequence[str]) -> Iterator[str]:
    """Say which labels the sample cannot speak for, and what weakens it."""
    answered = certificate.answered
    design = answered.sample.design
    if not_asked := [each for each in questions if each in QUESTIONS and each not in design.questions]:
        yield f"No label is certified on {listed(not_asked, 'or')}, which the sample did not ask."
    if own := [each for each in questions if each not in QUESTIONS]:
        yield f"The machine has no label to certify on {listed(own, 'or')}."
    if certificate.outside:
        yield (
            f"No label is certified for {counted(certificate.outside, 'work')} outside the sample's filters, "
            "with no prediction, or under a model version that it did not see."
        )
    if certificate.later:
        later = counted(certificate.later, "work")
        yield f"No label is certified for {later} added or relabelled since the draw."
    if certificate.strangers:
        yield (
            f"Nothing shows which {counted(certificate.strangers, 'work')} came since the draw, so as many "
            "errors count against each bound."
        )
    if certificate.left_out:
        yield (
            f"A list, or a filter on answers or samples, leaves out {counted(certificate.left_out, 'work')}. "
            "Their errors count against the rest, so fewer labels may be certified."
        )
    if certificate.lone:
        yield (
            f"Too few reviewers have answered on {counted(certificate.lone, 'sampled work')}. Their "
            "answers count as they are, and the bound does not allow for others to differ."
        )
    if answered.left_out:
        yield f"Provisional: {answered.left_out}"


def _is_unanswered(finding: Finding) -> bool:
    return finding.results.keys() == {Result.UNANSWERED}


def _rounded_up(share: float) -> str:
    """Write a bound so that it never looks like a lower one."""
    return _percent(math.ceil(1000 * share) / 1000)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _rounded(number: int) -> int:
    """Keep two digits."""
    return round(number, min(0, 2 - len(str(number))))
