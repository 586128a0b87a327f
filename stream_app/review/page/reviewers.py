"""The people who have a link to the review page or the dashboard. A token is stored only as its hash."""

import hashlib
import secrets
from datetime import datetime
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.records.refusal import excerpt
from stream_app.review.page.register import Register
from stream_app.topology import REVIEWERS, VERDICTS, Deployment, Topology, with_topics
from stream_app.triage.filters import suggestion
from stream_app.verdicts.verdict import reviewer_key

_TOKEN_BYTES: Final = 32  # Too many to guess, so the hash need be neither slow nor salted.


class Reviewer(msgspec.Struct, frozen=True):
    """One person's access. Once it is revoked there is no hash."""

    name: str
    adjudicator: bool
    added: datetime
    token_sha256: str | None
    revoked: datetime | None = None
    viewer: bool = False
    """A viewer sees the dashboard, with the machine's labels, and so cannot review."""

    @property
    def role(self) -> str:
        """What her link lets her do, in one word."""
        if self.viewer:
            return "viewer"
        return "adjudicator" if self.adjudicator else "reviewer"

    @property
    def key(self) -> str:
        """Her name, with the ways of typing it folded."""
        return reviewer_key(self.name)

    def without_link(self, at: datetime) -> "Reviewer":
        """The same person with her link revoked at this time, unless it was revoked earlier."""
        return msgspec.structs.replace(
            self, token_sha256=None, revoked=self.revoked or at.replace(microsecond=0)
        )


class Reviewers(Register[Reviewer]):
    """A deployment's reviewers and viewers, by their names with the case folded.

    An earlier release may have given one person an entry under each spelling of her name. Each link works.
    """

    def __init__(self, topology: Topology) -> None:
        super().__init__(topology, REVIEWERS, Reviewer)

    def with_token(self, token: str) -> Reviewer | None:
        """Find whose token this is. Only hashes are compared, so the timing gives no token away."""
        wanted = _hash_of(token)
        return next((each for each in self.by_key.values() if each.token_sha256 == wanted), None)

    async def add(self, deployment: Deployment, name: str, *, adjudicator: bool, viewer: bool) -> str:
        """Give a person access, and return her token. Raises `Failure` if she has access."""
        entries = await self._entries_of(deployment, name)
        known = entries[0] if entries else None
        if known and known.token_sha256:
            raise Failure(
                f"{excerpt(known.name)} has a link already, as {known.role}. To replace it, "
                "`reviewers revoke` it first. Give another person, or a second role, another name."
            )
        if known and known.viewer and not viewer:
            raise Failure(
                f"{excerpt(known.name)} was a viewer, and may have seen the machine's labels. "
                "Give --viewer for a new link to the dashboard, or another name for reviewing."
            )
        if not viewer:
            await with_topics(deployment, VERDICTS)  # A server creates no topic.
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        added = deployment.clock.now().replace(microsecond=0)
        reviewer = Reviewer(known.name if known else name, adjudicator, added, _hash_of(token), viewer=viewer)
        await self._store(deployment, reviewer)
        return token

    async def revoke(self, deployment: Deployment, name: str) -> Reviewer:
        """End a person's access, and return her as she was. Raises `Failure` if she is unknown."""
        entries = await self._entries_of(deployment, name)
        if not entries:
            names = [each.name for each in self.by_key.values()]
            hint = suggestion(name, names) if names else "There are none yet."
            raise Failure(f"There is no reviewer or viewer named {excerpt(name)}. {hint}")
        for entry in entries:
            if entry.token_sha256:
                await self._store(deployment, entry.without_link(deployment.clock.now()))
        return entries[0]

    async def _entries_of(self, deployment: Deployment, name: str) -> list[Reviewer]:
        """List a person's entries: first those with a link, and then a viewer's."""
        everyone = (await self.refresh(deployment.cluster)).values()
        hers = (each for each in everyone if each.key == reviewer_key(name))
        return sorted(hers, key=lambda each: (not each.token_sha256, not each.viewer))

    async def _store(self, deployment: Deployment, reviewer: Reviewer) -> None:
        await self.put(deployment, reviewer.name.casefold(), reviewer)


def _hash_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
