"""The `destroy` command, which deletes a deployment."""

import contextlib
from typing import Annotated, Final

import typer

from stream_app.cli.command import if_interrupted
from stream_app.cli.confirming import Yes, confirm
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.terminal import first_few, printable, say
from stream_app.errors import Failure
from stream_app.stats.reader import count_works
from stream_app.teardown import NOTHING_DELETED, Teardown, plan_teardown
from stream_app.triage.wording import counted

_UNFINISHED: Final = "The deployment may be only partly deleted. Run the same command again to finish."


async def destroy(
    prefix: Annotated[str, typer.Argument(help="The deployment to delete.", metavar="PREFIX")],
    *,
    yes: Yes = False,
    target: TargetOptions,  # It takes its prefix from the argument, so no variable can choose one.
) -> None:
    """Delete a deployment's topics and consumer groups, and its caches in the data folder.

    It lists them and asks first, and refuses while a worker runs. Only a backup can bring a deployment back.
    """
    target.check_has_kafka()
    async with target.cluster(half_restored=True) as cluster:
        teardown = await plan_teardown(cluster, target.topology, target.embedded.data_dir)
        if not teardown.topics:
            raise Failure(f"Kafka at {cluster.connection} has no deployment {prefix}. {NOTHING_DELETED}")
        await teardown.check_is_allowed()
        await _say_what_goes(teardown, target)
        if not yes:
            await confirm(f"This deletes {prefix} for good.", NOTHING_DELETED)
        with if_interrupted(_UNFINISHED):
            await teardown.carry_out()
    say(f"Deleted the deployment {prefix}.")


async def _say_what_goes(teardown: Teardown, target: Target) -> None:
    by_kind = (("topic", teardown.topics), ("group", teardown.groups), ("cache", teardown.folders))
    with contextlib.suppress(BrokenPipeError):  # Or `| head` could end it with status 0, and nothing deleted.
        for kind, names in by_kind:
            for name in names:
                print(printable(f"{kind}  {name}"), flush=True)
    if teardown.left_alone:
        others = counted(len(teardown.left_alone), "other topic")
        say(f"It leaves {others} with a similar name: {first_few(teardown.left_alone)}.")
    with contextlib.suppress(Failure):  # A damaged deployment must be deletable too.
        if works := await count_works(teardown.cluster, teardown.topology):
            say(f"Its routes hold {counted(works, 'work')}.")
    if verdicts := await teardown.count_verdicts():
        backup = f"metacan-stream backup FILE{target.as_flags()}"
        say(
            f"{counted(verdicts, 'verdict')} by people would be lost, unless `{backup}` has saved them.",
            "red",
        )
