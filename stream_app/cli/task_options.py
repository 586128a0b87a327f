"""The arguments and options that a sample and a queue have in common."""

from typing import Annotated

import typer

from stream_app.cli.command import option
from stream_app.triage.filters import sample_name
from stream_app.verdicts.questions import parse_questions
from stream_app.verdicts.verdict import MAX_REVIEWERS


def _name(text: str) -> str:
    try:
        return sample_name(text)
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None


def _questions(texts: list[str]) -> list[str]:
    try:
        questions = parse_questions(texts)
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None
    if not questions:
        raise typer.BadParameter("should name at least one question")
    return questions


ALL_QUESTIONS = ["all"]

TaskName = Annotated[
    str,
    typer.Argument(help="Reviewers see it, so it should give no label away.", metavar="NAME", callback=_name),
]
Ask = Annotated[
    list[str], option("ask", "The questions for people.", metavar="QUESTION,…", callback=_questions)
]
ReviewerCount = Annotated[
    int, option("reviewers", "How many answer about each work.", min=1, max=MAX_REVIEWERS, metavar="N")
]
