"""A figure: one row of what `accuracy` and `estimate` give, with the domain that it is about."""

from collections.abc import Sequence
from typing import Annotated, Final

from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.triage.result import Route
from stream_app.triage.wording import question_words

ACCEPTED: Final = Route.AUTO_ACCEPT.value
NEWLY_ACCEPTED: Final = "newly_accepted"
TEACHERS: Final = ("codex", "gemma")
REVIEWERS: Final = "reviewers"
ALL_QUESTIONS: Final = "all"
ERROR: Final = "error"

_ANSWERS_FOR_EACH_GAP: Final = 10
_WIDENED_BY_CONFLICTS: Final = 2

_Text = str | None


class Figure(Struct, frozen=True):
    """One estimate. It is null where no answer counts towards it."""

    question: Annotated[
        _Text, Meta(description="In a comparison of policies also `all`, or null for a share.")
    ]
    subject: Annotated[
        str,
        Meta(
            description="`auto_accept`, `codex`, `gemma` or `reviewers`. In a comparison of policies also "
            "`newly_accepted`: the works that only the given policy accepts."
        ),
    ]
    measure: Annotated[
        str,
        Meta(
            description="From `estimate`: `count`, `share` or `difference`, of shares. From `accuracy`: "
            "`accuracy`, `precision`, `recall`, `confusion`, `prevalence`, `kappa`, `ac1`, or `unsure` for "
            "the share that people could not judge. "
            "With `errors`, the accepted works have `error`, the share that is wrong, for `accuracy`. "
            "In a comparison also `share`, of the works that a policy accepts."
        ),
    ]
    estimate: float | None = None
    se: Annotated[float | None, Meta(description="The standard error.")] = None
    low: Annotated[float | None, Meta(description="The lower end of the 95% interval.")] = None
    high: float | None = None
    works: Annotated[int, Meta(description="The answered works that it rests on.")] = 0
    label: Annotated[
        bool | _Text,
        Meta(
            description="From `estimate`: true for a yes, a label, or `unsure`. From `accuracy`: that of a "
            "prevalence, unless it is of a yes, or a teacher's in a confusion."
        ),
    ] = None
    answer: Annotated[_Text, Meta(description="The people's, in a cell of a confusion table.")] = None
    by: Annotated[_Text, Meta(description="The field, if the figure is of the works with one value.")] = None
    name: Annotated[_Text, Meta(description="That value. Null for the works that have none.")] = None
    policy: Annotated[_Text, Meta(description="The id of the policy that accepts the works.")] = None
    provisional: Annotated[
        bool, Meta(description="Whether a work is unfinished, or verdicts may be left out.")
    ] = False
    synthetic: Annotated[bool, Meta(description="Whether any of the answers were generated.")] = False
    note: Annotated[_Text, Meta(description="Why there is no estimate, or that it rests on few works.")] = (
        None
    )
    undecided: Annotated[int, Meta(description="The works in question that people could not judge.")] = 0
    conflicts: Annotated[int, Meta(description="Those in conflict. The interval allows for any ruling.")] = 0
    unanswered: Annotated[int, Meta(description="Those for which it allows for any answer.")] = 0
    width_if_ruled: Annotated[
        float | None, Meta(description="About how wide the interval will be once the conflicts are ruled on.")
    ] = None

    @property
    def width(self) -> float:
        """The width of its interval, or 0 if it has none."""
        return (self.high or 0) - (self.low or 0)

    @property
    def is_rough(self) -> bool:
        """Whether so many answers are missing or in conflict that only the interval should be quoted."""
        if_ruled = self.width_if_ruled
        is_disputed = if_ruled is not None and self.width > _WIDENED_BY_CONFLICTS * if_ruled
        return self.estimate is None or is_disputed or self.unanswered * _ANSWERS_FOR_EACH_GAP > self.works


class Domain(Struct, frozen=True):
    """The works that have one value of the field by which a report gives its figures."""

    name: Annotated[str | None, Meta(description="The value, as the rows have it.")]
    title: Annotated[str, Meta(description="The value in words.")]
    size: Annotated[int, Meta(description="The sample's works that have it.")]


def commonest(domains: Sequence[Domain], most: int) -> list[Domain]:
    """Keep the domains that have the most works, in the order in which they are."""
    kept = sorted(domains, key=lambda each: -each.size)[:most]
    return [each for each in domains if each in kept]


def error_of(accuracy: Figure) -> Figure:
    """Turn the share that is right into the share that is wrong."""
    error = replace(accuracy, measure=ERROR)
    if accuracy.estimate is None or accuracy.low is None or accuracy.high is None:
        return error
    return replace(error, estimate=1 - accuracy.estimate, low=1 - accuracy.high, high=1 - accuracy.low)


def with_errors(figures: Sequence[Figure]) -> list[Figure]:
    """Give the accepted works' error in place of their accuracy, as the tables for people do."""
    accepted = {(ACCEPTED, "accuracy"), (NEWLY_ACCEPTED, "accuracy")}
    return [error_of(each) if (each.subject, each.measure) in accepted else each for each in figures]


def answer_words(figure: Figure) -> str:
    """Put into words the answer whose works a figure counts."""
    return question_words(str(figure.question), figure.label if isinstance(figure.label, str) else "yes")


def in_words(figure: Figure) -> str:
    """Write a share or a count for a sentence, as in "an estimated 6% (4% to 9%)" or "between 4% and 90%"."""
    value, low, high = numbers_of(figure)
    if figure.low == figure.high:
        return value
    return f"between {low} and {high}" if figure.is_rough else f"an estimated {value} ({low} to {high})"


def numbers_of(figure: Figure) -> list[str]:
    """Write a figure and the ends of its interval, with the digits that its width warrants, or two."""
    numbers = [each or 0 for each in (figure.estimate, figure.low, figure.high)]
    if figure.measure == "count":
        scales = (min(each, figure.width) for each in numbers)
        return [
            f"{round(n, min(0, 2 - len(str(round(s))))):,.0f}" for n, s in zip(numbers, scales, strict=True)
        ]
    value = figure.estimate or 0
    places = 0 if figure.width >= 0.04 and not 0 < min(value, 1 - value) < 0.01 else 1
    return [f"{each:.{places}%}" for each in numbers]


def points_of(difference: Figure) -> list[str]:
    """Write a difference of shares and the ends of its interval in percentage points, with their signs."""
    numbers = difference.estimate, difference.low, difference.high
    return ["–" if each is None else f"{100 * each:+z.1f}".replace("-", "−") for each in numbers]
