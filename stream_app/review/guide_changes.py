"""Changing a deployment's guide, so that no answer is left without its question or its label."""

import contextlib
import difflib
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from typing import Final, NamedTuple

import msgspec

from stream_app.accuracy.topic import SampleReader
from stream_app.errors import Failure
from stream_app.export.answers import spelled
from stream_app.guide.file import GuideFile
from stream_app.guide.model import Guide, Label, Question, Text
from stream_app.guide.topic import read_guide, store_guide
from stream_app.records.refusal import Refusal, excerpt
from stream_app.records.vocabulary import QUESTIONS, Answer
from stream_app.review.page.queues import Queues
from stream_app.topology import Deployment
from stream_app.triage.filters import suggestion
from stream_app.verdicts.backlog import check_verdict_topics
from stream_app.verdicts.log import VerdictLog
from stream_app.verdicts.verdict import Verdict, check_answers

_MAX_STORED_BYTES: Final = 500_000  # A version is one message, which any broker must take.
_MISSPELLED: Final = 0.85
_LANGUAGES: Final = {"en": "English", "fr": "French"}


class GuideChange(NamedTuple):
    """The guide before a change and after it. They are one version if nothing has changed."""

    old: Guide
    new: Guide

    def summary(self) -> Iterator[str]:
        """Say what was added, removed and reworded, with a line for each."""
        old = _parts_of(self.old)
        new = _parts_of(self.new)
        for name in old | new:
            question, _, label = name.partition(".")
            if name not in old or name not in new:
                if not label or (question in old and question in new):
                    verb = "Adds" if name in new else "Removes"
                    yield f"{verb} the {'label' if label else 'question'} {name}."
            elif (old[name].text, old[name].help) != (new[name].text, new[name].help):
                yield f"Rewords {name}."

    def cautions(self) -> Iterator[str]:
        """Name each new question that may be a typing error, and each text changed in one language only."""
        for name in (name for name in self.new.questions if name not in self.old.questions):
            for meant in difflib.get_close_matches(name, self.old.questions, n=1, cutoff=_MISSPELLED):
                yield f"{name} is new. If you meant {meant}, remove it with `guide apply --remove {name}`."
        old = _parts_of(self.old)
        for name, worded in _parts_of(self.new).items():
            for part in ("text", "help") if name in old else ():
                before: Text = getattr(old[name], part)
                after: Text = getattr(worded, part)
                for code, language in _LANGUAGES.items():
                    is_left = getattr(before, code) and getattr(before, code) == getattr(after, code)
                    if is_left and before != after and before.en and before.fr:
                        yield (
                            f"The {language} {part} of {name} is as it was. Give {part}.{code} too, "
                            'or set it to "" to show everyone the new wording.'
                        )


async def change_guide(
    deployment: Deployment, file: GuideFile, removed: Collection[str], *, dry_run: bool
) -> GuideChange:
    """Apply a file, and remove questions or labels by name. Raises `Failure`, with the guide as it was."""
    while True:
        old = await read_guide(deployment)
        questions = _without(file.applied_to(old.questions), removed, file)
        new = Guide(old.version + 1, questions)
        if msgspec.json.encode(questions) == msgspec.json.encode(old.questions):  # The order counts too.
            return GuideChange(old, old)
        if (size := len(msgspec.json.encode(new))) > _MAX_STORED_BYTES:
            raise Failure(f"The guide would take {size:,} bytes, over the limit of {_MAX_STORED_BYTES:,}.")
        await _check_unused(deployment, old, new, file)
        if dry_run:
            return GuideChange(old, new)
        if await store_guide(deployment, new):  # Or another change came first, and ours goes on top of it.
            break
    try:
        await _check_unused(deployment, old, new, file)
    except Failure:  # An answer came in meanwhile.
        await _take_back(deployment, GuideChange(old, new))
        raise
    return GuideChange(old, new)


async def _take_back(deployment: Deployment, change: GuideChange) -> None:
    """Put back the questions that a change altered or removed, and keep what others have changed since."""
    old, new = change
    altered = {name: each for name, each in old.questions.items() if each != new.questions.get(name)}
    while True:
        current = await read_guide(deployment)
        if await store_guide(deployment, Guide(current.version + 1, current.questions | altered)):
            return


def _parts_of(guide: Guide) -> dict[str, Question | Label]:
    """Each question by its name, and each label as QUESTION.LABEL."""
    parts: dict[str, Question | Label] = {}
    for name, question in guide.questions.items():
        parts[name] = question
        parts |= {f"{name}.{code}": label for code, label in question.labels.items()}
    return parts


def _without(
    questions: Mapping[str, Question], removed: Collection[str], file: GuideFile
) -> dict[str, Question]:
    known = _parts_of(Guide(0, dict(questions)))
    for name in removed:
        if name not in known:
            raise Failure(f"--remove: the guide has no {excerpt(name)}. {suggestion(name, known)}")
        if name.partition(".")[0] in QUESTIONS:
            raise Failure(
                f"--remove: {name} is the teachers' too, so it stays. Leave it out of --ask instead."
            )
        if name in file.questions:
            raise file.fault(("questions", name), "the file has this question, so --remove cannot remove it.")
    kept = {}
    for name, question in questions.items():
        labels = {code: label for code, label in question.labels.items() if f"{name}.{code}" not in removed}
        if name not in removed:
            if question.labels and len(labels) < 2:
                raise Failure(f"--remove: {name} must keep two labels or more.")
            kept[name] = msgspec.structs.replace(question, labels=labels)
    return kept


async def _check_unused(deployment: Deployment, old: Guide, new: Guide, file: GuideFile) -> None:
    """Raise `Failure` if a verdict, a sample or a queue needs what the new guide lacks.

    Even a corrected answer counts, since a restore would refuse its whole verdict.
    """
    choices = new.choices

    def is_lost(question: str, answer: Answer | None) -> bool:
        return question not in choices or not (answer is None or answer in choices[question])

    if not any(is_lost(name, answer) for name, answers in old.choices.items() for answer in answers):
        return
    await check_verdict_topics(deployment)
    async for verdict in _verdicts_under(deployment, old):
        for question, answer in verdict.answers.items():
            if is_lost(question, answer):
                what = f"{spelled(answer)} for {question}" if question in choices else question
                problem = f"{what} cannot be removed, since it has answers, such as one about {verdict.id}."
                if question in choices and "labels" in file.questions.get(question, ()):
                    raise file.fault(("questions", question, "labels"), problem)
                raise Failure(problem)
    samples = await SampleReader(deployment).read()
    queues = await Queues(deployment.topology).refresh(deployment.cluster)
    asking = {
        f"the sample {name}": sample.design.questions for name, sample in samples.items() if not sample.closed
    }
    asking |= {f"the queue {name}": queue.questions for name, queue in queues.items()}
    for task, questions in asking.items():
        if lost := [question for question in questions if question not in choices]:
            raise Failure(f"{lost[0]} cannot be removed, since {task} asks it.")


async def _verdicts_under(deployment: Deployment, guide: Guide) -> AsyncIterator[Verdict]:
    """Yield the verdicts that count, and those that a worker with this guide may be accepting now."""
    log = VerdictLog(deployment.topology)
    async for logged in log.read(deployment.cluster, wait_for_transactions=True):
        if logged.verdict:
            yield logged.verdict
    for logged, code, _ in log.set_aside():
        if logged.verdict and not code:
            with contextlib.suppress(Refusal):
                check_answers(logged.verdict.answers, guide.choices)
                yield logged.verdict
