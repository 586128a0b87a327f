"""The roles in docs/clusters.md, and running commands with only some rights."""

import asyncio
import contextlib
import re

from tests.support.commands import run
from tests.support.managed import add_acls, oauth
from tests.support.records import ROOT
from tests.support.site import Site
from tests.support.tokens import TokenServer
from tests.test_docs import sections_of

ROLES = ("client", "lead", "operator")
SECTION = sections_of(ROOT / "docs" / "clusters.md")["acls"]
READING = ("read", "describe_configs")

_ROW = re.compile(r"^\| (\w+) \| ([a-z ]+) \| (`.+`) \| (\w+) \| (.+) \|$", re.MULTILINE)


def rights_of(role, prefix):
    """The role's rows, as `add_acls` takes them."""
    return [
        (kind.replace(" ", "_"), prefix + name, pattern, operation.replace("Configs", "_configs").lower())
        for owner, kind, names, pattern, operations in _ROW.findall(SECTION)
        if owner == role
        for name in re.findall("`metacan(.*?)`", names)
        for operation in operations.split(", ")
    ]


class Guarded:
    """A deployment on a broker that denies all but what was granted. Each user has her own data folder."""

    def __init__(self, managed, token_server, site, folder):
        self.site = site
        self.folder = folder
        self._managed = managed
        self._token_server = token_server

    async def grant(self, user, rights):
        await add_acls(self.site, rights, self._principal(user))

    async def grant_roles(self):
        for role in ROLES:
            await self.grant(role, rights_of(role, self.site.prefix))

    def flags(self, user):
        login = oauth(self._token_server, self._principal(user))
        return [*self._managed.flags("SASL_CLEAR", *login), "--data-dir", self.folder / user]

    async def call(self, user, command, *arguments, **options):
        words = [*command.split(), *arguments, *self.site.flags, *self.flags(user)]
        return await asyncio.to_thread(run, *words, **options)

    def _principal(self, user):
        return f"{self.site.prefix}-{user}"


@contextlib.contextmanager
def guarded_deployment(managed, folder):
    """An empty deployment with one partition, in which the three roles are users."""
    with TokenServer() as tokens, contextlib.closing(Site(managed.address, folder / "data", 1)) as site:
        guarded = Guarded(managed, tokens, site, folder)
        asyncio.run(guarded.grant_roles())
        yield guarded
