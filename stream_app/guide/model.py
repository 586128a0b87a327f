"""The coding guide, as it is stored and as the review page gets it. Every text in it is plain text."""

import functools
from collections.abc import Iterable
from importlib import resources
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from stream_app.records.vocabulary import UNSURE, YES_OR_NO, Answer, Choices
from stream_app.triage.filters import one_of


class Text(Struct, frozen=True):
    """A text in English and in French. Where one is empty, readers get the other."""

    en: str = ""
    fr: str = ""


class Label(Struct, frozen=True):
    """One answer to a question that is not yes or no: its name for people, and when to choose it."""

    text: Text = Text()
    help: Text = Text()


class Question(Struct, frozen=True):
    """How one question is put."""

    text: Text = Text()
    help: Text = Text()
    labels: Annotated[dict[str, Label], Meta(description="Empty if the answer is yes or no.")] = {}

    @property
    def answers(self) -> tuple[Answer, ...]:
        """The answers that it takes."""
        return (*self.labels, UNSURE) if self.labels else YES_OR_NO


class Guide(Struct, frozen=True):
    """One version of a deployment's guide. The default is version 1, and each change adds one."""

    version: int
    questions: dict[str, Question]
    """The teachers' questions, and then the team's own."""

    @property
    def choices(self) -> Choices:
        """Each question, with the answers that it takes."""
        return {name: question.answers for name, question in self.questions.items()}

    def named(self, texts: Iterable[str]) -> list[str]:
        """Read the values of `--ask`: questions with commas between them, or `all`. Raises ValueError."""
        names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
        if [name.lower() for name in names] == ["all"]:
            return [*self.questions]
        return [*dict.fromkeys(one_of(name, self.questions, "question") for name in names)]


@functools.cache
def default_guide() -> Guide:
    """The guide of a deployment to which none was applied."""
    return msgspec.toml.decode((resources.files(__package__) / "default.toml").read_bytes(), type=Guide)
