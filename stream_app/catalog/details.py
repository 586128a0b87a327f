"""What people are shown of a work: its row in a list, and all about it that `show` prints."""

from collections.abc import Mapping
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta, Struct

from stream_app.catalog.snapshot import Snapshot
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import record_of, votes_of
from stream_app.records.names import institution_names, venue_name
from stream_app.records.references import Doi, Reference, doi_key
from stream_app.records.refusal import excerpt
from stream_app.records.text import author_names, bare_doi, listed, one_line, plain_text
from stream_app.records.vocabulary import AXES, ReviewStatus
from stream_app.routing.headers import iso_time
from stream_app.routing.routed import RoutedWork
from stream_app.triage.explanation import Explanation, explain, explain_in_general
from stream_app.triage.likelihood import SCORE_SORTS, head_scores
from stream_app.triage.result import Proportion, Route, rounded
from stream_app.verdicts.resolution import Resolution, read_resolution

_MOST_WITH_ONE_DOI: Final = 20


class Listed(Struct):
    """A work in a list. Its text is plain, with no markup."""

    id: str
    route: Route
    reasons: tuple[str, ...]
    priority: Annotated[Proportion | None, Meta(description="Null off the review route.")]
    revision: int
    lanes: tuple[str, ...]
    since: Annotated[str | None, Meta(description="When it came to its route, in UTC. Null if unknown.")]
    status: Annotated[ReviewStatus | None, Meta(description="Null without the right to the reviewed topic.")]
    title: str | None
    year: int | None
    venue: str | None
    doi: str | None
    lang: str | None
    type: str | None
    citations: int | None
    score: Annotated[Proportion | None, Meta(description="The one that a list is sorted by, if any.")]


class Labels(Struct):
    """The teachers' labels on an axis, or their votes on a head. A vote is null where there is none."""

    question: str
    codex: str | bool | None
    gemma: str | bool | None


class Details(Listed):
    """All that is shown of one work."""

    field: str | None
    topic: str | None
    authors: list[str]
    institutions: tuple[str, ...]
    funders: tuple[str, ...]
    keywords: list[str]
    abstract: str | None
    synthetic: bool
    model_version: str | None
    policy: Annotated[str, Meta(description="The id of the policy that routed it.")]
    harvest: Annotated[str | None, Meta(description="The one that brought this version. Null if unknown.")]
    warnings: tuple[str, ...]
    labels: Annotated[list[Labels], Meta(description="The axes, then the heads. Empty with no prediction.")]
    resolution: Annotated[Resolution | None, Meta(description="What people decided. Null with no answer.")]
    retitled: Annotated[bool, Meta(description="Whether its title has changed since people judged it.")]
    explanation: Explanation
    same_doi: Annotated[list[str], Meta(description="If it was found by its DOI, other works with that.")]


def works_named(snapshot: Snapshot, reference: Reference) -> list[RoutedWork]:
    """Find the works with an id or a DOI. Several can share a DOI, and are then in order of id."""
    if not isinstance(reference, Doi):
        return [*snapshot.works(snapshot.slots_of(reference))]
    for doi in reference:
        slots = snapshot.sorted(snapshot.with_dois([doi]), "id", descending=False, limit=_MOST_WITH_ONE_DOI)
        if works := [work for work in snapshot.works(slots) if doi_key(work.fields.doi) == doi]:
            return works
    return []


def why_not_found(snapshot: Snapshot, reference: Reference) -> str:
    """The message for a reference that names no work."""
    if isinstance(reference, Doi):
        return f"No work has the DOI {excerpt(reference[0])}."
    return f"{reference} {'was withdrawn' if snapshot.was_withdrawn(reference) else 'is unknown'}."


def listed_row(work: RoutedWork, sort: str | None = None) -> Listed:
    """Describe a work for a list that is in this order."""
    fields = work.fields
    triage = work.fields.triage
    score = None
    if fields.prediction and sort in SCORE_SORTS:
        score = min(rounded(head_scores(fields.prediction, triage)[SCORE_SORTS.index(sort)]), 1)
    return Listed(
        id=work.id,
        route=triage.route,
        reasons=triage.reasons,
        priority=triage.priority,
        revision=triage.revision,
        lanes=triage.lanes,
        since=None if work.since is None else iso_time(work.since),
        status=ReviewStatus(work.status) if work.status else None,
        title=plain_text(fields.title) or None,
        year=None if fields.year is None else int(fields.year),
        venue=venue_name(fields.venue),
        doi=bare_doi(fields.doi) or None,
        lang=one_line(fields.lang) or None,
        type=one_line(fields.type) or None,
        citations=None if fields.cited_by is None else int(fields.cited_by),
        score=score,
    )


def details_of(work: RoutedWork, policy: Policy | None, same_doi: list[str]) -> Details:
    """Describe a work in full. `policy` is the one that routed it, or None if that cannot be read."""
    fields = work.fields
    triage = work.fields.triage
    record = record_of(work)
    return Details(
        **msgspec.structs.asdict(listed_row(work)),
        field=one_line(fields.field) or None,
        topic=plain_text(record.work.topic if record else None) or None,
        authors=author_names(fields.authors),
        institutions=institution_names(fields.ca_institutions),
        funders=institution_names(fields.funders),
        keywords=listed(fields.keywords),
        abstract=plain_text(fields.abstract) or None,
        synthetic=work.is_synthetic,
        model_version=fields.prediction.model_version if fields.prediction else None,
        policy=triage.policy,
        harvest=work.harvest or None,
        warnings=triage.warnings,
        labels=teachers_labels(work),
        resolution=read_resolution(work.resolution),
        retitled=work.is_retitled,
        explanation=explain(record, policy, triage) if record and policy else explain_in_general(triage),
        same_doi=same_doi,
    )


def teachers_labels(work: RoutedWork) -> list[Labels]:
    """List the teachers' labels on each axis and their votes on each head. Empty with no prediction."""
    axes = work.fields.triage.disagreement.axes
    if axes is None:
        return []
    compared: Mapping[str, Any] = {axis: getattr(axes, axis) for axis in AXES} | votes_of(work)
    return [Labels(question, each.codex, each.gemma) for question, each in compared.items()]
