"""The rows of the data set: a work's facts, and for each question a label and its source."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final, NamedTuple

from stream_app.errors import Failure
from stream_app.files.rows import ColumnType
from stream_app.guide.model import Guide
from stream_app.labels.sources import NO_LABEL, Label, Source, machine_answer, peoples_label, teachers_label
from stream_app.policy.rerouting import opinions_of
from stream_app.records.vocabulary import QUESTIONS
from stream_app.routing.routed import RoutedWork
from stream_app.verdicts.resolution import read_resolution

BITS: Final = {question: 1 << place for place, question in enumerate(QUESTIONS)}
"""For a set of the teachers' questions as one number."""


class Column(NamedTuple):
    """A column of the data set."""

    kind: ColumnType
    meaning: str


FACTS: Final[Mapping[str, Column]] = {
    "id": Column("text", "The work's id at OpenAlex. No two rows have the same."),
    "doi": Column("text", "Its DOI as MétaCan has it, which may be malformed."),
    "title": Column("text", "Its title as MétaCan has it, which may hold HTML or LaTeX."),
    "year": Column("integer", "The year of its publication."),
    "lang": Column("category", "The code of its language."),
    "type": Column("category", "Its type at OpenAlex."),
    "field": Column("category", "Its field at OpenAlex."),
    "venue": Column("text", "Where it was published."),
    "ca_institutions": Column(
        "text", "Its Canadian institutions, with a semicolon and a space between them."
    ),
    "funders": Column("text", "Its funders, likewise."),
    "route": Column("category", "Where the policy sent it: review, auto_accept or insufficient_payload."),
    "model_version": Column("category", "The version of the models that labelled it, if any did."),
}


def source_column(question: str) -> str:
    """Name the column that says where a question's label comes from."""
    return f"{question}_source"


def column_types(guide: Guide, questions: Sequence[str]) -> dict[str, ColumnType]:
    """Give each column's type, in their order. Raises `Failure` if two would have the same name."""
    types = {name: column.kind for name, column in FACTS.items()}
    for question in questions:
        if question in FACTS or question in map(source_column, questions):
            raise Failure(f"The question {question} has the name of another column. Leave it out with --ask.")
        types[question] = "category" if guide.questions[question].labels else "boolean"
        types[source_column(question)] = "category"
    return types


class _Logical(StrEnum):
    """Yes and no as R, pandas and spreadsheets all read them from CSV."""

    TRUE = "TRUE"
    FALSE = "FALSE"


def for_csv(rows: Iterable[dict[str, Any]], columns: Mapping[str, ColumnType]) -> Iterator[dict[str, Any]]:
    """Spell the rows' booleans in capitals. R would take True and False for text."""
    spelled = {True: _Logical.TRUE, False: _Logical.FALSE}
    booleans = [name for name, kind in columns.items() if kind == "boolean"]
    for row in rows:
        for name in booleans:
            row[name] = spelled.get(row[name], row[name])
        yield row


@dataclass
class Contents:
    """What the rows of a data set have."""

    works: int = 0
    labels: dict[str, Counter[Label]] = field(default_factory=dict)
    """By question."""
    model_versions: Counter[str | None] = field(default_factory=Counter)
    policies: Counter[str] = field(default_factory=Counter)
    synthetic_works: int = 0
    synthetic_answers: int = 0
    """The works about which an answer was generated."""
    retitled: int = 0
    """The works that have a label from people, who saw another title."""

    def count(self, question: str, *sources: Source) -> int:
        """Count a question's labels that have one of these sources."""
        return sum(count for (_, source), count in self.labels[question].items() if source in sources)

    def total(self, sources: Sequence[Source]) -> int:
        """Count such labels on all questions."""
        return sum(self.count(question, *sources) for question in self.labels)


class Labeller:
    """Makes the rows, and keeps their `contents`."""

    def __init__(self, questions: Sequence[str], min_reviewers: int) -> None:
        self._min_reviewers = min_reviewers
        self.contents = Contents(labels={question: Counter() for question in questions})
        self._columns = [(name, source_column(name), each) for name, each in self.contents.labels.items()]

    def row(self, work: RoutedWork, certified: int | None = None) -> dict[str, Any]:
        """Make a work's row. With `certified`, only the questions of these `BITS` get a machine label."""
        fields = work.fields
        version = fields.prediction.model_version if fields.prediction else None
        row = {
            "id": work.id,
            "doi": fields.doi or None,
            "title": fields.title or None,
            "year": None if fields.year is None else int(fields.year),
            "lang": fields.lang or None,
            "type": fields.type or None,
            "field": fields.field or None,
            "venue": fields.venue or None,
            "ca_institutions": fields.ca_institutions or None,
            "funders": fields.funders or None,
            "route": fields.triage.route,
            "model_version": version,
        }
        resolution = read_resolution(work.resolution)
        answers = resolution.answers if resolution else {}
        opinions = opinions_of(work)
        for question, column, counts in self._columns:
            label = peoples_label(answers.get(question), self._min_reviewers) if answers else None
            if label is None and certified is None:
                label = teachers_label(opinions.get(question))
            elif label is None and certified and certified & BITS.get(question, 0):
                label = machine_answer(opinions[question]), Source.CERTIFIED
            label = label or NO_LABEL
            row[question], row[column] = label
            counts[label] += 1
        contents = self.contents
        contents.works += 1
        contents.model_versions[version] += 1
        contents.policies[fields.triage.policy] += 1
        contents.synthetic_works += work.is_synthetic
        if resolution and not answers.keys().isdisjoint(contents.labels):
            contents.synthetic_answers += resolution.synthetic
            contents.retitled += work.is_retitled
        return row
