"""The datasheet: a Markdown page that says what a file of labels is, and how far each can be trusted."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import Final

from stream_app.accuracy.descriptions import conditions_of, lists_of
from stream_app.accuracy.figures import ACCEPTED, REVIEWERS, TEACHERS, Figure, error_of, numbers_of
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.questions import Question
from stream_app.accuracy.report import report_of
from stream_app.accuracy.sample import AnsweredSample
from stream_app.export.answers import spelled
from stream_app.files.cells import without_controls
from stream_app.files.rows import Format
from stream_app.guide.model import Guide
from stream_app.labels.certificate import Certificate
from stream_app.labels.findings import cautions_of, evidence_of, promise_of
from stream_app.labels.rows import FACTS, Contents, column_types, source_column
from stream_app.labels.sources import DECIDED, GIVEN, MEANINGS, UNVALIDATED, Source
from stream_app.labels.validation import errors_by_source
from stream_app.policy.file import as_toml
from stream_app.policy.model import Policy
from stream_app.records.vocabulary import QUESTIONS
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT
from stream_app.triage.wording import counted, listed

_FORMATS: Final = {
    "jsonl": "The file is JSON Lines in UTF-8, and a missing value is null.",
    "csv": "The file is CSV in UTF-8 with a byte order mark. A missing value is an empty cell, and yes and "
    "no are TRUE and FALSE. Line breaks in text are spaces, and a cell is cut at 32,000 characters. Text "
    "that starts with =, +, - or @ has an apostrophe before it, so that it is not taken for a formula.",
    "parquet": "The file is Parquet, and a missing value is null.",
}
_CREDIT: Final = (
    "The records and their machine labels are from MétaCan, by Ahmad Sofi-Mahmudi, 2026 "
    "(<https://github.com/choxos/MetaCan>), under [CC BY 4.0](https://creativecommons.org/licenses/by/4.0/). "
    "Its bibliographic metadata is from [OpenAlex](https://openalex.org), under CC0. This data set changes "
    "MétaCan's: it has only some of the fields, and chooses among the labels. Keep this credit when you "
    "share it. People's answers are the work of the team that made this data set, which is independent of "
    "MétaCan."
)
_METHOD: Final = (
    "The machine's label is Gemma's on a question with several labels, and otherwise yes if either model "
    f"said yes. Its confidence is {VOTE_WEIGHT} for each model that gave it, plus {SCORE_WEIGHT} times each "
    "model's score for it. That of a no is 1 minus that of a yes. Thresholds on the confidence were "
    "tested in a fixed order with the sample's weights (Learn then Test). Conflicts, and works that are "
    "unanswered or that people could not judge, counted against the machine. Each bound holds by itself, "
    "for all such labels in this file together. It need not hold for a part of them, such as one language."
)
# All that could start a link, a tag, emphasis or a new cell. An underscore within a word starts nothing.
_MARKUP: Final = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Datasheet:
    """All that is known of one file of labels."""

    time: datetime
    form: Format
    filters: Mapping[str, Sequence[str]]
    """As a sample's design has them."""
    min_reviewers: int
    guide: Guide
    policy: Policy | None
    """The one in force, if it could be read."""
    contents: Contents
    samples: Sequence[AnsweredSample] | None
    """Those that have answers. None if they could not be read."""
    certificate: Certificate | None
    cautions: Sequence[str]

    def markdown(self) -> str:
        """Write the page."""
        sections = {
            "# Labels for Canadian research works": self._summary(),
            "## Credit and licence": self._credit(),
            "## How it was made": self._origin(),
            "## Columns": self._columns(),
            "## The labels' sources": self._sources(),
            "## Certified labels": self._certified(self.certificate) if self.certificate else (),
            "## Measured accuracy": self._accuracy(),
            "## The policy": self._policy(self.policy) if self.policy else (),
        }
        parts = ((heading, "\n\n".join(filter(None, blocks))) for heading, blocks in sections.items())
        return "\n\n".join(f"{heading}\n\n{body}" for heading, body in parts if body) + "\n"

    def _summary(self) -> Iterator[str]:
        contents = self.contents
        given = contents.total(GIVEN)
        if synthetic := synthetic_warning(contents, self.certificate):
            yield f"> **Synthetic data.** {synthetic}"
        yield (
            f"This data set has a row for each of {counted(contents.works, 'work')}, in the order of their "
            "ids as text. MétaCan describes Canadian research, and has two models, Codex and Gemma, label "
            "each work. For each question, a row has the best label that there is, and that label's source. "
            "People's answers come before the machine's. No reviewer's name or note is in it."
        )
        yield (
            f"People gave {contents.total(DECIDED):,} of the {counted(given, 'label')}. Each question is "
            "decided by itself, so a row's labels can contradict each other."
        )
        if certified := contents.total([Source.CERTIFIED]):
            warning = f"Nobody has checked the {counted(certified, 'certified label')} one by one."
            yield f"**{warning}** A sample bounds the share of them that is wrong."
        if unvalidated := contents.total(UNVALIDATED):
            warning = f"Nobody has validated the {counted(unvalidated, 'label')} from `teachers` or `gemma`."
            yield f"**{warning}** Two models that agree can both be wrong."
        yield (
            "A count of these labels is not a fact about research, and the works that have a label are not a "
            "random part of all works."
        )
        yield from map(_text, self.cautions)

    def _credit(self) -> Iterator[str]:
        if self.contents.synthetic_works:
            yield "The synthetic records only imitate MétaCan's. This credit is for any real ones."
        yield _CREDIT

    def _origin(self) -> Iterator[str]:
        contents = self.contents
        conditions = conditions_of(self.filters)
        works = f"The works that had {conditions}." if conditions else "All works."
        facts = {
            "Date": f"{self.time:%Y-%m-%d, %H:%M} UTC",
            "Software": f"metacan-stream {version('metacan-stream')}",
            "Filters": " ".join([works, *lists_of(self.filters)]),
            "Model versions": _with_works(contents.model_versions),
            "Policy": _with_works(contents.policies),
            "Coding guide": f"Version {self.guide.version}",
            "People's labels": f"Each has a ruling, or at least {counted(self.min_reviewers, 'reviewer')}.",
        }
        yield "\n".join(f"- **{name}:** {_text(fact)}" for name, fact in facts.items())

    def _columns(self) -> Iterator[str]:
        meanings = {name: column.meaning for name, column in FACTS.items()}
        for name in self.contents.labels:
            question = self.guide.questions[name]
            parts = [each.en or each.fr for each in (question.text, question.help)]
            labels = f"The labels are {listed([*question.labels])}." * bool(question.labels)
            own = "Only people answered it." * (name not in QUESTIONS)
            meanings[name] = " ".join(filter(None, [*parts, labels, own]))
            meanings[source_column(name)] = "The source of that label."
        types = column_types(self.guide, [*self.contents.labels])
        yield _FORMATS[self.form]
        yield _table(["Column", "Type", "Meaning"], ((name, types[name], meanings[name]) for name in types))

    def _sources(self) -> Iterator[str]:
        contents = self.contents
        impossible = UNVALIDATED if self.certificate else (Source.CERTIFIED,)
        sources = [each for each in Source if each not in impossible]
        yield "The first of these sources that applies gives a label."
        yield _table(["Source", "Meaning"], ((each, MEANINGS[each]) for each in sources))
        yield "These are the works by their label's source."
        counts = ([name, *(contents.count(name, each) for each in sources)] for name in contents.labels)
        yield _table(["Question", *sources], counts)
        yield "These are the labels that were given."
        giving = [each for each in sources if each in GIVEN]
        rows = []
        for name, labels in contents.labels.items():
            given = {answer for answer, _ in labels if answer is not None}
            known = [each for each in self.guide.questions[name].answers if each in given]
            for answer in (*known, *sorted(given.difference(known))):
                rows.append([name, spelled(answer), *(labels[answer, each] for each in giving)])
        yield _table(["Question", "Label", *giving], rows)

    def _certified(self, certificate: Certificate) -> Iterator[str]:
        yield _text(promise_of(certificate))
        rows = (
            (
                each.question,
                "–" if each.threshold is None else f"{each.threshold:.4f}",
                evidence_of(each, certificate),
            )
            for each in certificate.findings
        )
        yield _table(["Question", "Least confidence", "Result"], rows)
        yield _METHOD
        yield _bullets(cautions_of(certificate, [*self.contents.labels]))

    def _accuracy(self) -> Iterator[str]:
        if self.samples is None:
            yield "The samples could not be read, so this page cannot say how often the machine is wrong."
            return
        measured = [block for each in self.samples for block in self._measured_by(each)]
        yield from measured or ["No sample has measured how often these models are wrong on these questions."]

    def _measured_by(self, answered: AnsweredSample) -> Iterator[str]:
        labels = MachineLabels(answered.sample)
        design = answered.sample.design
        asked = [name for name in design.questions if name in self.contents.labels and name in QUESTIONS]
        questions = [each for name in asked if (each := Question(name, labels, answered)).judged.any()]
        if not questions or self.contents.model_versions.keys().isdisjoint(labels.model_versions):
            return
        report = report_of(answered)
        yield f"### The sample {_text(design.name)}"
        yield _text(
            f"{report.scope} The sample saw {listed(labels.model_versions)}. Its figures need not hold for "
            "other works, or for a part of these."
        )
        yield _bullets(report.cautions)
        if not self.certificate:
            rows = (
                (each.question, each.subject, spelled(each.label) or "any", _share(each), each.works)
                for each in errors_by_source(labels, questions)
            )
            yield "This is how often people differ from the labels of each unvalidated source."
            yield _table(["Question", "Source", "Label", "Wrong", "Judged works"], rows)
        yield "These figures are of all that each model labelled, and of the works on the route auto_accept."
        found = {(each.question, each.subject, each.measure): each for each in report.rows}
        yield _table(
            ["Question", "Codex wrong", "Gemma wrong", "Wrong among accepted works", "Reviewers' kappa"],
            (_overall(question.name, found) for question in questions),
        )
        yield _text(report.method)

    def _policy(self, policy: Policy) -> Iterator[str]:
        yield f"The policy decides only the column `route`. These are the settings of {policy.id}, in force."
        settings = (line for line in as_toml(policy).splitlines() if line and not line.startswith("#"))
        yield textwrap.indent("\n".join(settings), "    ")  # Unlike a fence, no text can end this block.


def synthetic_warning(contents: Contents, certificate: Certificate | None) -> str | None:
    """Say which parts of a data set were generated, if any were."""
    answers = certificate.answered.answers.works.values() if certificate else ()
    parts = [
        f"the records of {counted(contents.synthetic_works, 'work')}" * bool(contents.synthetic_works),
        f"answers about {counted(contents.synthetic_answers, 'work')}" * bool(contents.synthetic_answers),
        "answers in the sample"
        * (not contents.synthetic_answers and any(each.synthetic for each in answers)),
    ]
    generated = listed([*filter(None, parts)])
    return f"A program made up {generated}. They say nothing of real research." if generated else None


def _overall(question: str, figures: Mapping[tuple[str | None, str, str], Figure]) -> list[str]:
    accuracies = (figures.get((question, subject, "accuracy")) for subject in (*TEACHERS, ACCEPTED))
    kappa = figures.get((question, REVIEWERS, "kappa"))
    agreement = "–" if kappa is None or kappa.estimate is None else f"{kappa.estimate:.2f}"
    return [question, *(_share(error_of(each)) if each else "–" for each in accuracies), agreement]


def _share(figure: Figure) -> str:
    if figure.estimate is None:
        return "–"
    value, low, high = numbers_of(figure)
    return f"{low} to {high}" if figure.is_rough else f"{value} ({low} to {high})"


def _with_works(counts: Mapping[str, int] | Mapping[str | None, int]) -> str:
    named = sorted((name or "no prediction", count) for name, count in counts.items())
    return listed([f"{name} ({counted(count, 'work')})" for name, count in named]) or "none"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table, or nothing if it has no rows. Numbers are aligned to the right."""
    lines = [*rows]
    if not lines:
        return ""
    rule = ["---:" if isinstance(cell, int) else "---" for cell in lines[0]]
    cells = ([f"{each:,}" if isinstance(each, int) else _text(str(each)) for each in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in (headings, rule, *cells))


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {_text(each)}" for each in sentences)


def _text(text: str) -> str:
    """Escape text, so that Markdown shows it as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", without_controls(text))
