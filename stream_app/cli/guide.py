"""The `guide` commands, which print and change the coding guide, and the guide for other commands."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from stream_app.cli.command import Option, usage_errors
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import say
from stream_app.errors import Denied, Failure
from stream_app.export.answers import label_clash
from stream_app.files.text import read_text
from stream_app.guide.file import GuideFile, as_toml
from stream_app.guide.model import Guide, default_guide
from stream_app.guide.topic import GuideReader, read_guide
from stream_app.review.guide_changes import change_guide
from stream_app.review.imports.columns import column_clash
from stream_app.topology import WORKS, Deployment


async def show(target: TargetOptions) -> None:
    """Print the deployment's coding guide as a file to start from. With no deployment, the default."""
    guide = default_guide()
    if target.has_kafka:
        async with target.cluster() as cluster:
            guide = await GuideReader(target.topology).refresh(cluster)
    sys.stdout.write(as_toml(guide))
    say(f"This is version {guide.version} of the guide{', the default' * (guide is default_guide())}.", "dim")


async def apply(
    file: Annotated[
        Path | None, typer.Argument(help="In TOML, like what `guide show` prints.", metavar="FILE")
    ] = None,
    *,
    remove: Annotated[
        list[str] | None,
        Option("Remove a question of your own, or QUESTION.LABEL, that has no answers.", metavar="NAME"),
    ] = None,
    dry_run: Annotated[bool, Option("Print what would change, and change nothing.")] = False,
    target: TargetOptions,
) -> None:
    """Change how questions are put, or add your own. What the file does not name stays as it is."""
    if not file and not remove:
        raise typer.BadParameter("give a FILE, or --remove NAME")
    given = GuideFile(read_text(file) if file else "", str(file), column_clash, label_clash)
    if not given.questions and not remove:
        raise Failure(f"{file} names no question. `metacan-stream guide show` prints a file to start from.")
    async with target.existing(WORKS) as deployment:
        change = await change_guide(deployment, given, remove or (), dry_run=dry_run)
    for line in change.summary():
        say(line)
    for caution in change.cautions():
        say(caution, "yellow")
    if dry_run or change.new is change.old:
        say(f"Nothing was changed. The guide stays at version {change.old.version}.")
    else:
        say(
            f"Version {change.new.version} of the guide is in force, on the review page and in new workbooks."
        )


async def guide_or_default(deployment: Deployment) -> Guide:
    """Read the guide. Without the right to, warn and return the default."""
    try:
        return await read_guide(deployment)
    except Denied as denial:
        say(f"The default guide is used, since the deployment's cannot be read. {denial}", "yellow")
        return default_guide()


def asked(guide: Guide, texts: Sequence[str]) -> list[str]:
    """Read the values of `--ask`, or raise a usage error."""
    with usage_errors("--ask: "):
        return guide.named(texts)
