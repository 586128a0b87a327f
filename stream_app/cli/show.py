"""The `show` command, which prints one work and why it is where it is."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

import msgspec
import typer
from rich.console import Group
from rich.text import Text

from stream_app.catalog.details import Details, details_of, why_not_found, works_named
from stream_app.catalog.snapshot import Snapshot
from stream_app.cli import report
from stream_app.cli.catalog import query_catalog
from stream_app.cli.command import Option, usage_errors
from stream_app.cli.guide import guide_or_default
from stream_app.cli.options import TargetOptions
from stream_app.cli.report import Block, print_rows
from stream_app.cli.terminal import printable, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.errors import Denied, Failure
from stream_app.export.answers import spelled
from stream_app.guide.model import Guide, default_guide
from stream_app.policy.log import policy_with_id
from stream_app.records.references import Reference, parse_reference
from stream_app.records.titles import read_titles
from stream_app.records.vocabulary import QUESTIONS, Answer, in_usual_order
from stream_app.routing.routed import RoutedWork
from stream_app.topology import Deployment
from stream_app.triage.result import Route
from stream_app.triage.wording import counted, question_title, question_words, words
from stream_app.verdicts.ballots import Ballot, Ballots
from stream_app.verdicts.resolution import Resolution
from stream_app.verdicts.results import ballots_of
from stream_app.verdicts.retitled import is_retitled, readings_of


async def show(
    work: Annotated[str, typer.Argument(help="An id in any spelling, or a DOI.", metavar="ID")],
    *,
    form: Annotated[
        Literal["text", "jsonl"], Option("jsonl is /api/works/{id} and the verdicts.", name="format")
    ] = "text",
    target: TargetOptions,
) -> None:
    """Print one work: its facts, its route, the teachers' labels, its reasons, and its verdicts."""
    with usage_errors("ID "):
        reference = parse_reference(work)

    async with target.existing(Route.REVIEW) as deployment:
        await resolve_or_warn(deployment)
        works = await query_catalog(deployment, target, partial(_find, reference))
        if isinstance(works, str):
            has_verdicts = isinstance(reference, str) and bool(await _ballots(deployment, reference))
            raise Failure(works + " Its verdicts are kept, and `verdicts export` has them." * has_verdicts)
        for each in works:
            policy = await policy_with_id(deployment.cluster, target.topology, each.fields.triage.policy)
            details = details_of(each, policy, [other.id for other in works if other is not each])
            ballots = await _ballots(deployment, each.id)
            if form == "jsonl":
                verdicts = None if ballots is None else [ballot.summary() for ballot in ballots]
                print_rows([msgspec.structs.asdict(details) | {"verdicts": verdicts}], form)
            else:
                guide = await _guide_for(deployment, details.resolution, ballots)
                report.show(*_blocks(details), *_review(details, ballots, guide, each.titles))


def _find(reference: Reference, snapshot: Snapshot) -> list[RoutedWork] | str:
    """Find the works to print, or else say why there is none. Warns if several share a DOI."""
    works = works_named(snapshot, reference)
    if len(works) > 1:
        total = len(snapshot.ids_of([reference]))
        cut = f" These are the first {len(works)}." if total > len(works) else ""
        say(f"That DOI belongs to {counted(total, 'work')}.{cut}", "yellow")
    return works or why_not_found(snapshot, reference)


async def _ballots(deployment: Deployment, work_id: str) -> list[Ballot] | None:
    """Read a work's ballots that hold an answer or a note. Returns None without the right to read them."""
    try:
        ballots = await ballots_of(deployment, work_id)
    except Denied:
        return None
    return [ballot for ballot in ballots.each if ballot.standing or ballot.note_text]


async def _guide_for(
    deployment: Deployment, resolution: Resolution | None, ballots: list[Ballot] | None
) -> Guide:
    """Read the guide only if the work has an answer to a team's own question."""
    asked = {*(resolution.answers if resolution else ())}.union(*(each.standing for each in ballots or ()))
    return default_guide() if asked <= QUESTIONS.keys() else await guide_or_default(deployment)


def _review(
    work: Details, ballots: list[Ballot] | None, guide: Guide, titles: bytes | None
) -> Iterator[Block]:
    resolution = work.resolution
    if resolution:
        synthetic = " (synthetic answers)" * resolution.synthetic
        yield report.heading(f"Review: {words(resolution.status)}{synthetic}")
        yield _retitled(Ballots(each=ballots or []), titles) if work.retitled else None
        grid = report.empty_table(["Question", "People", "Status"], ["Reviewers"])
        for question, each in resolution.answers.items():
            style = "yellow" if each.answer is None else None
            name = question_words(question)
            grid.add_row(
                name[:1].upper() + name[1:],
                Text("–" if each.answer is None else _answer_text(guide, question, each.answer)),
                words(each.status),
                f"{each.reviewers}",
                style=style,
            )
        yield grid
        if ballots is None:
            yield Text("Each reviewer's answers need the right to read the ballots.", "dim")
    if ballots:
        grid = report.empty_table(["Reviewer", "When (UTC)", "Answers and note"])
        for ballot in ballots:
            who = f"{ballot.reviewer}{' (ruling)' * ballot.final}{' (synthetic)' * ballot.synthetic}"
            who += " (excluded)" * ballot.excluded
            answers = [
                f"{question_words(question)}: {_answer_text(guide, question, answer)}"
                for question, answer in ballot.standing.items()
            ]
            note = [f"“{printable(' '.join(ballot.note_text.split()))}”"] if ballot.note_text else []
            grid.add_row(
                Text(printable(who)),
                f"{ballot.changed_at:%Y-%m-%d %H:%M}",
                Text("\n".join(answers + note)),
                style="dim" if ballot.excluded else None,
            )
        yield grid
        if any(ballot.excluded for ballot in ballots):
            yield Text("An excluded reviewer's answers do not count.", "dim")


def _retitled(ballots: Ballots, titles: bytes | None) -> Block:
    history = read_titles(titles)
    stale = [
        name
        for name in in_usual_order(ballots.by_question())
        if is_retitled(history, readings_of(ballots, name))
    ]
    which = f" Answered under another title: {'; '.join(map(question_words, stale))}." if stale else ""
    return Text(f"Its title changed after it was judged.{which}", "yellow")


def _answer_text(guide: Guide, question: str, answer: Answer) -> str:
    """Put an answer into words. A label of a team's own question has those that the guide gives it."""
    own = None if question in QUESTIONS else guide.questions.get(question)
    label = own.labels.get(spelled(answer)) if own else None
    text = label and (label.text.en or label.text.fr)
    return printable(text or question_words(question, spelled(answer)))


def _blocks(work: Details) -> Iterator[Block]:
    yield report.heading(printable(f"{work.id}  {work.title or '(no title)'}"))
    yield _facts(work)
    yield Text(printable(work.abstract)) if work.abstract else None
    yield _labels(work)
    points = report.pairs({point.title: point.why for point in work.explanation.points})
    yield Group(Text(printable(work.explanation.verdict), "bold"), points)
    yield Text("The labels are unvalidated machine labels.", "dim") if work.labels else None


def _facts(work: Details) -> Block:
    since = f" since {datetime.fromisoformat(work.since):%Y-%m-%d %H:%M:%S} UTC" if work.since else ""
    facts = {
        "Route": Text.assemble((words(work.route), report.coloured(work.route).style), since),
        "Priority": None if work.priority is None else f"{work.priority:.2f}",
        "Review": work.status and words(work.status),
        "Lanes": ", ".join(work.lanes),
        "Revision": f"{work.revision}, under policy {work.policy}",
        "Harvest": work.harvest,
        "Synthetic": "yes" * work.synthetic,
        "Authors": "; ".join(work.authors),
        "Year": None if work.year is None else str(work.year),
        "Venue": work.venue,
        "DOI": work.doi,
        "Type": work.type,
        "Language": work.lang,
        "Field": work.field,
        "Topic": work.topic,
        "Institutions": "; ".join(work.institutions),
        "Funders": "; ".join(work.funders),
        "Keywords": "; ".join(work.keywords),
        "Citations": work.citations,
        "Model": work.model_version,
    }
    return report.pairs({name: value for name, value in facts.items() if value not in (None, "")})


def _labels(work: Details) -> Block:
    grid = report.empty_table(["Question", "Codex", "Gemma", ""])
    for each in work.labels:
        is_unknown = each.gemma is None  # They differ, and the record does not say how.
        differ = is_unknown or each.codex not in (None, each.gemma)
        answers = [_label_text(each.codex, "?" if is_unknown else "no vote"), _label_text(each.gemma, "?")]
        note = "differ" if differ else "unconfirmed" if each.codex is None and each.gemma else ""
        grid.add_row(
            *map(Text, [question_title(each.question), *answers, note]), style="yellow" if note else None
        )
    return grid if grid.rows else None


def _label_text(label: str | bool | None, missing: str) -> str:
    return missing if label is None else printable(words(spelled(label)))
