"""The `reviewers` commands, which give people their links, take them back, and exclude their answers."""

import asyncio
import sys
from typing import Annotated, Final

import typer
from yarl import URL

from stream_app.cli.command import Option, Setting
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.report import FormatOption, TableColumn, print_rows
from stream_app.cli.serve import PublicUrl
from stream_app.cli.streams import discard
from stream_app.cli.terminal import Progress, printable, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.errors import Failure
from stream_app.records.refusal import Refusal
from stream_app.review.excluding import decide_on
from stream_app.review.page.reviewers import Reviewer, Reviewers
from stream_app.topology import WORKS
from stream_app.triage.wording import counted
from stream_app.verdicts.results import read_exclusions
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH, reviewer_name
from stream_app.web.links import LinkBase, link_base
from stream_app.web.listening import LOOPBACK, is_local_host

_COLUMNS: Final = ("name", "adjudicator", "added", "revoked", "viewer", "excluded")
_TABLE: Final = (
    TableColumn("name", "Name"),
    TableColumn("role", "Role"),
    TableColumn("added", "Added (UTC)"),
    TableColumn("link", "Link"),
)


def _name(text: str) -> str:
    try:
        return reviewer_name(text)
    except Refusal as refusal:
        raise typer.BadParameter(refusal.message.removeprefix("reviewer: ")) from None


def _why(text: str) -> str:
    if len(text) > MAX_NOTE_LENGTH:
        raise typer.BadParameter(f"{len(text):,} characters is over the limit of {MAX_NOTE_LENGTH:,}")
    return printable(" ".join(text.split()))


Name = Annotated[str, typer.Argument(help="The name on her verdicts.", metavar="NAME", callback=_name)]
Why = Annotated[
    str, Option("The reason, which is stored. `reviewers report` shows it.", metavar="TEXT", callback=_why)
]


async def add(
    name: Name,
    *,
    adjudicator: Annotated[bool, Option("She may also see the conflicts, and rule.")] = False,
    viewer: Annotated[bool, Option("A link to the dashboard instead. She cannot review.")] = False,
    public_url: PublicUrl = None,
    web_port: Annotated[
        int | None, Setting("The server's port. By default it is found.", min=0, max=65535, metavar="PORT")
    ] = None,
    web_host: Annotated[
        str, Setting("The server's address, if it does not run yet.", metavar="HOST")
    ] = LOOPBACK,
    target: TargetOptions,
) -> None:
    """Print a personal link to the review page, or to the dashboard. It is shown only this once."""
    if viewer and adjudicator:
        raise typer.BadParameter("a viewer cannot rule, so give only one of --viewer and --adjudicator")
    async with target.existing(WORKS) as deployment:
        base = await link_base(deployment, public_url, web_host, web_port or None, for_dashboard=viewer)
        token = await Reviewers(target.topology).add(deployment, name, adjudicator=adjudicator, viewer=viewer)
    try:
        print(f"{base.url}/{'' if viewer else 'review'}#{token}", flush=True)
    except OSError:
        discard(sys.stdout.fileno())
        raise Failure(
            f"The link could not be printed. `reviewers revoke` {name}, and add her again."
        ) from None
    if viewer:
        say("Whoever has this link sees the dashboard, with the machine's labels. It is not stored.")
    else:
        say(f"Whoever has this link reviews{' and rules' * adjudicator} as {name}. It is not stored.")
    _describe(base, viewer=viewer)


def _describe(base: LinkBase, *, viewer: bool) -> None:
    """Say from where the link works, and what it still depends on."""
    url = URL(base.url)
    if base.awaits_server:
        say(
            f"No server of this deployment runs at {base.url} yet. "
            f"Start `run` or `serve` next, or later with --web-port {url.port}."
        )
    if base.open_server == base.url and viewer:
        say("That server shows its dashboard without a link, until it is given --public-url.", "dim")
    elif base.open_server not in (None, base.url):
        say(
            f"The server at {base.open_server} has no --public-url, so its dashboard needs no link. "
            "If this address leads to it, start it again with that --public-url before you send the link.",
            "yellow",
        )
    if is_local_host(url.host or ""):
        say("It works on this machine. For any other address, give --public-url.", "dim")
    elif url.scheme != "https":
        say("The address is not https, so the token and all it opens will travel unencrypted.", "yellow")


async def list_reviewers(*, form: FormatOption = "table", target: TargetOptions) -> None:
    """List the reviewers and the viewers, with those whose links were revoked."""
    async with target.existing(WORKS) as deployment:
        reviewers = await Reviewers(target.topology).refresh(deployment.cluster)
        exclusions = await read_exclusions(deployment)
    row = _shown if form == "table" else _listed
    rows = [row(reviewers[key], is_excluded=reviewers[key].name in exclusions) for key in sorted(reviewers)]
    nobody = "There is no reviewer yet. `metacan-stream reviewers add` adds one."
    print_rows(rows, form, _COLUMNS, table=_TABLE, if_empty=nobody)


def _listed(reviewer: Reviewer, *, is_excluded: bool) -> dict[str, object]:
    return {column: getattr(reviewer, column) for column in _COLUMNS[:-1]} | {"excluded": is_excluded}


def _shown(reviewer: Reviewer, *, is_excluded: bool) -> dict[str, object]:
    link = f"revoked {reviewer.revoked:%Y-%m-%d %H:%M}" if reviewer.revoked else "works"
    role = reviewer.role + " (excluded)" * is_excluded
    return {"name": reviewer.name, "role": role, "added": reviewer.added, "link": link}


async def revoke(name: Name, *, target: TargetOptions) -> None:
    """End a person's link on every server, within seconds. Her verdicts stay."""
    async with target.existing(WORKS) as deployment:
        before = await Reviewers(target.topology).revoke(deployment, name)
    done = "was revoked already" if before.revoked else "is revoked"
    verdicts = "" if before.viewer else " The verdicts under that name stay."
    say(f"The link of {before.name} {done}.{verdicts}")


async def exclude(name: Name, *, why: Why = "", target: TargetOptions) -> None:
    """Stop counting a reviewer's answers and rulings, and offer her works to others. Nothing is deleted."""
    await _decide_on(name, why, target, excluded=True)


async def include(name: Name, *, why: Why = "", target: TargetOptions) -> None:
    """Count an excluded reviewer's answers and rulings again."""
    await _decide_on(name, why, target, excluded=False)


async def _decide_on(name: str, why: str, target: Target, *, excluded: bool) -> None:
    async with target.existing(WORKS) as deployment:
        with Progress("Reading verdicts") as progress:
            decided = await decide_on(deployment, name, why, progress.show, excluded=excluded)
        try:
            await resolve_or_warn(deployment)
        except (Failure, asyncio.CancelledError):
            say(
                "The decision is stored, and the next worker or command that reads verdicts carries it out.",
                "yellow",
            )
            raise
    hers = f"Her verdicts on {counted(decided.works, 'work')}"
    if excluded:
        say(f"{decided.name} {'is now' if decided.is_new else 'was already'} excluded. {hers} do not count.")
        say("They are kept, and `reviewers include` reverses this. Closed samples stay as they were.", "dim")
    else:
        say(f"{decided.name} {'is included again' if decided.is_new else 'is not excluded'}. {hers} count.")
