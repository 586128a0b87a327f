"""A certificate in words: what is certified, why nothing is, and what further answers would gain."""

from collections.abc import Iterator, Sequence
from typing import Final

from stream_app.accuracy.plan import MAX_SIZE
from stream_app.labels.certificate import Certificate, Finding
from stream_app.labels.thresholds import RISK, Result
from stream_app.records.vocabulary import QUESTIONS
from stream_app.triage.wording import counted, listed

_NOUNS: Final = {True: "yeses", False: "noes", None: "labels"}
_AGAINST: Final = {
    Result.WRONG: "wrong",
    Result.CONFLICT: "in conflict",
    Result.UNSURE: "judged unsure",
    Result.UNANSWERED: "unanswered",
}


def promise_of(certificate: Certificate) -> str:
    """Say what `certified` means."""
    return (
        f"The sample {certificate.answered.sample.design.name} shows, with {1 - RISK:.0%} confidence, that "
        f"at most {_percent(certificate.max_error)} of a question's certified labels are wrong. On a "
        "yes-or-no question that holds for the yeses and for the noes apart."
    )


def evidence_of(finding: Finding, certificate: Certificate) -> str:
    """Say how many labels are certified and on what evidence, or why none is."""
    noun = _NOUNS[finding.answer]
    if not finding.candidates:
        return f"There are no machine {noun} to certify."
    sampled = counted(finding.results.total(), "sampled work")
    against = [
        f"{finding.results[each]:,} {words}" for each, words in _AGAINST.items() if finding.results[each]
    ]
    found = listed(against) or "none wrong"
    if finding.certified:
        truth = {True: "are true noes", False: "are true yeses", None: "are wrong"}[finding.answer]
        return (
            f"{finding.certified:,} of {finding.candidates:,} {noun} are certified, and at most "
            f"{finding.errors:,} of those {truth}. That rests on {sampled}, with {found}."
        )
    none = f"None of {finding.candidates:,} {noun} is certified"
    bound = f"an error of at most {_percent(certificate.max_error)}"
    if finding.is_too_few:
        return f"{none}, since {sampled} with one cannot show {bound}."
    counts = " All but the right ones count against the machine." * (
        not finding.results.keys() <= {Result.RIGHT, Result.WRONG}
    )
    return f"{none}. The {sampled} with the surest have {found}, which does not show {bound}.{counts}"


def outlook_of(finding: Finding, certificate: Certificate) -> str | None:
    """Say about how many more answers would certify more, unless all is certified."""
    if finding.certified == finding.candidates:
        return None
    sample = certificate.answered.sample
    forecast = finding.forecast
    better = ""
    if finding.answer and finding.question not in sample.design.heads:
        better = f" A sample drawn --for {finding.question} would have more yeses."
    if forecast is None:
        if (
            finding.results[Result.RIGHT] + finding.results[Result.WRONG] + finding.results[Result.UNSURE]
            == 0
        ):
            return f"There is no answer yet from which to tell how many it would take.{better}"
        return f"No sample of up to {MAX_SIZE:,} works like this one is likely to certify many more.{better}"
    gain = f"would certify about {_rounded(forecast.gain):,} more"
    if sample.closed:
        size = _rounded(forecast.size or sample.design.size)
        return f"The sample is closed. A new one of about {size:,} works, if finished, {gain}.{better}"
    if forecast.size is None:
        return f"Settling the sample's {counted(forecast.answers, 'open work')} {gain}."
    how = f"sample extend {sample.design.name} --size {forecast.size}"
    return f"Answers on about {_rounded(forecast.answers):,} more works {gain} (`{how}`).{better}"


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
    if certificate.left_out:
        yield (
            f"A list, or a filter on answers or samples, leaves out {counted(certificate.left_out, 'work')}. "
            "Their errors count against the rest, so fewer labels may be certified."
        )
    if certificate.lone:
        yield (
            f"Too few reviewers have answered about {counted(certificate.lone, 'sampled work')}. Their "
            "answers count as they are, and the bound does not allow for others to differ."
        )
    if answered.left_out:
        yield f"Provisional: {answered.left_out}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _rounded(number: int) -> int:
    """Keep two digits."""
    return round(number, min(0, 2 - len(str(number))))
