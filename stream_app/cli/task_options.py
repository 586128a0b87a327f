"""The arguments and options that a sample and a queue have in common."""

from typing import Annotated, Final

import typer

from stream_app.cli.command import Option, usage_errors
from stream_app.triage.filters import sample_name
from stream_app.verdicts.questions import parse_questions
from stream_app.verdicts.verdict import MAX_REVIEWERS


@usage_errors()
def _questions(texts: list[str]) -> list[str]:
    questions = parse_questions(texts)
    if not questions:
        raise ValueError("should name at least one question")
    return questions


ALL_QUESTIONS: Final = ["all"]
_task_name: Final = usage_errors()(sample_name)

TaskName = Annotated[
    str,
    typer.Argument(
        help="Reviewers see it, so it should give no label away.", metavar="NAME", callback=_task_name
    ),
]
Ask = Annotated[list[str], Option("The questions for people.", metavar="QUESTION,…", callback=_questions)]
ReviewerCount = Annotated[int, Option("How many answer about each work.", min=1, max=MAX_REVIEWERS)]
