"""The `backup` and `restore` commands, which write a whole deployment to one file and bring it back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Final

import typer
from rich import filesize

from stream_app.backup.claim import Claim
from stream_app.backup.file import CURRENT, INPUT_PARTS, INVALID, WAITING, WITHDRAWALS, Manifest, reading
from stream_app.backup.restoring import Restore
from stream_app.backup.saving import back_up
from stream_app.cli.command import if_interrupted
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.terminal import Progress, say
from stream_app.cli.waiting import drain
from stream_app.clock import Clock
from stream_app.routing.changes import Outcome
from stream_app.runtime.temporary_worker import worker_if_none
from stream_app.topology import GUIDE, RESOLVING, REVIEWERS, ROUTING, VERDICTS
from stream_app.triage.wording import counted

# What to tell the user after a restore that had messages of this part, or of the topic with this role.
_AFTER_RESTORING: Final[Mapping[str, str]] = {
    CURRENT: "Revision numbers start again from 1, so consumers must discard what they have stored.",
    REVIEWERS: "Every link is off, since any may have been revoked after the backup. "
    "`metacan-stream reviewers list` has the names and roles. Give each a new link with `reviewers add`, "
    "and with --adjudicator or --viewer for those roles.",
}
_NOUNS: Final = {
    CURRENT: "work",
    WITHDRAWALS: "withdrawal",
    WAITING: "waiting input message",
    INVALID: "invalid input message",
    GUIDE: "guide version",
}
_WAITING: Final = "Another restore has begun here. Waiting a few seconds for it to stop, if it is running."
_UNFINISHED: Final = "The restore is not finished. Run the same command again to finish it."


async def backup(
    file: Annotated[Path, typer.Argument(help="The file to write, or to replace.", metavar="FILE")],
    *,
    target: TargetOptions,
) -> int:
    """Write the works, the policy, the verdicts and all else that cannot be derived to one file.

    It keeps a copy of the ledger in TMPDIR meanwhile. `kill -9` leaves a hidden .partial file beside FILE.
    """
    async with target.existing() as deployment:
        with Progress("Backing up") as progress:
            saved = await back_up(deployment.cluster, target.topology, file, progress.show_step)
    say(f"Wrote {file} ({filesize.decimal(file.stat().st_size)}): {_contents(saved.manifest)}.")
    if saved.dead_letters:
        refused = counted(saved.dead_letters, "refused record")
        say(f"It leaves out {refused}. `metacan-stream export dead_letter` prints the dead letters.")
    if saved.unreadable:
        say(f"It lacks the content of {counted(saved.unreadable, 'message')} of over 16 MiB.", "yellow")
    for gap in saved.gaps:
        say(f"The backup is not complete. {gap}", "red")
    return 1 if saved.gaps else 0


async def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.", metavar="FILE")],
    *,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Rebuild a deployment from a backup, under an empty prefix. If it is interrupted, run it again."""
    with reading(file) as whole:
        job = Restore(whole, Clock())
        manifest = whole.manifest
        say(f"{file} is a backup of {manifest.prefix} from {manifest.created:%Y-%m-%d %H:%M:%S} UTC.", "dim")
        async with target.cluster(half_restored=True) as cluster:
            deployment = await job.prepare(
                cluster, target.topology, new_topics.partitions, new_topics.replication
            )
            claim = Claim(deployment, manifest.sha256)
            with if_interrupted(_UNFINISHED):
                async with claim.held(on_wait=lambda: say(_WAITING, "dim")):
                    with Progress("Restoring") as progress:
                        if earlier := await job.write(deployment, claim, progress.show):
                            say(f"An earlier restore had written {counted(earlier, 'message')}.", "dim")
                async with worker_if_none(deployment, target.embedded.data_dir):
                    totals = await drain(deployment, ROUTING, "Routing")
                    await drain(deployment, RESOLVING, "Resolving")
                await claim.finish()
    say(f"Restored {_contents(manifest)}.")
    say(f"The routes now hold {counted(totals.all_works.works, 'work')}, under policy {job.policy.id}.")
    for part in filter(manifest.counts.__contains__, _AFTER_RESTORING):
        say(_AFTER_RESTORING[part], "yellow")
    refused = totals.outcomes[Outcome.REFUSED] - manifest.counts.get(INVALID, 0)
    if refused > 0:
        say(f"Workers refused {counted(refused, 'record')}. `export dead_letter` says why.", "red")
    return int(refused > 0)


def _contents(manifest: Manifest) -> str:
    main_parts = [part for part in (*INPUT_PARTS, VERDICTS) if part in manifest.counts]
    counts = dict.fromkeys(main_parts, 0) | manifest.counts
    parts = [
        counted(count, _NOUNS.get(part) or f"{part.removesuffix('s').replace('_', ' ')} message")
        for part, count in counts.items()
    ]
    return ", ".join(parts + ["the policy"] * bool(manifest.policy)) or "nothing"
