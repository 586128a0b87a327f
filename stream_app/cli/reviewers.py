"""The `reviewers` commands, which give people their links to the review page, and take them back."""

import sys
from typing import Annotated, Final

import msgspec
import typer
from rich.text import Text
from yarl import URL

from stream_app.cli import report
from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.cli.serve import LOOPBACK, PublicUrl
from stream_app.cli.stats import StatsFormat
from stream_app.cli.terminal import printable, say
from stream_app.desk.reviewers import Reviewers
from stream_app.export.csv_rows import write_csv
from stream_app.records.refusal import Refusal
from stream_app.review.verdicts import reviewer_name
from stream_app.topology import WORKS
from stream_app.web.listening import DEFAULT_PORT, is_loopback

_COLUMNS: Final = ("name", "adjudicator", "added", "revoked")


def _name(text: str) -> str:
    try:
        return reviewer_name(text)
    except Refusal as refusal:
        raise typer.BadParameter(refusal.message.removeprefix("reviewer: ")) from None


Name = Annotated[str, typer.Argument(help="The name on her verdicts.", metavar="NAME", callback=_name)]


async def add(
    name: Name,
    *,
    adjudicator: Annotated[bool, option("adjudicator", "She may also see the conflicts, and rule.")] = False,
    public_url: PublicUrl = None,
    target: TargetOptions,
) -> None:
    """Print a personal link to the review page. It is shown only this once."""
    async with target.existing(WORKS) as deployment:
        token = await Reviewers(target.topology).add(deployment, name, adjudicator=adjudicator)
    base = URL(public_url or f"http://{LOOPBACK}:{DEFAULT_PORT}")
    print((base / "review").with_fragment(token), flush=True)
    say(f"Whoever has this link reviews{' and rules' * adjudicator} as {name}. It is not stored.")
    if public_url is None:
        say(
            "It works on this machine, with the default port. For any other address, give --public-url.",
            "dim",
        )
    elif base.scheme != "https" and not is_loopback(base.host or ""):
        say("The address is not https, so the token and the answers will travel unencrypted.", "yellow")


async def list_reviewers(
    *,
    form: Annotated[StatsFormat, option("format", "For people, or for programs.")] = "table",
    target: TargetOptions,
) -> None:
    """List the reviewers, with those whose links were revoked."""
    async with target.existing(WORKS) as deployment:
        await (reviewers := Reviewers(target.topology)).refresh(deployment.cluster)
    found = sorted(reviewers.entries.values(), key=lambda each: each.key)
    rows = [{column: msgspec.to_builtins(getattr(each, column)) for column in _COLUMNS} for each in found]
    if form == "jsonl":
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
    elif form == "csv":
        write_csv(sys.stdout, _COLUMNS, (row.values() for row in rows))
    else:
        grid = report.table(["Name", "Role", "Added (UTC)", "Link"])
        for each in found:
            role = "adjudicator" if each.adjudicator else "reviewer"
            link = f"revoked {each.revoked:%Y-%m-%d %H:%M}" if each.revoked else "works"
            cells = Text(printable(each.name)), role, f"{each.added:%Y-%m-%d %H:%M}", link
            grid.add_row(*cells, style="dim" if each.revoked else None)
        report.show(
            grid if found else Text("There is no reviewer yet. `metacan-stream reviewers add` adds one.")
        )


async def revoke(name: Name, *, target: TargetOptions) -> None:
    """End a reviewer's link on every server, within seconds. Her verdicts stay."""
    async with target.existing(WORKS) as deployment:
        before = await Reviewers(target.topology).revoke(deployment, name)
    done = "was revoked already" if before.revoked else "is revoked"
    say(f"The link of {before.name} {done}. The verdicts under that name stay.")
