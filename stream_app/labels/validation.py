"""How often a sample finds the teachers' labels wrong, for each source that gives them unchecked."""

from collections.abc import Iterator, Sequence

import numpy as np

from stream_app.accuracy.figures import ERROR, Figure
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.questions import Question
from stream_app.accuracy.survey import Outcome
from stream_app.labels.sources import UNVALIDATED, teachers_label
from stream_app.records.vocabulary import AXES


def errors_by_source(labels: MachineLabels, questions: Sequence[Question]) -> Iterator[Figure]:
    """Estimate the share that is wrong, a head's yeses apart from its noes. Each subject is a source."""
    for question in questions:
        given = [teachers_label(each.get(question.name)) for each in labels.opinions]
        right = question.matching([answer for answer, _ in given])
        wrong = Outcome(question.judged - right, right, labels.everything, labels.everything)
        for source in UNVALIDATED:
            for side in (None,) if question.name in AXES else (True, False):
                works = np.array([each is source and side in (None, answer) for answer, each in given])
                if works.any():
                    domain = labels.group(works, labels.splits_of_a_yes(question.name) if side else ())
                    template = Figure(question.name, source, ERROR, label=side)
                    yield question.respondents.share_of(template, domain, wrong)
