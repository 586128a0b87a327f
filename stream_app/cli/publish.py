"""The `publish` command, which sends files as a harvest, or says what they would change."""

from typing import Annotated

import typer

from stream_app.cli.command import Option
from stream_app.cli.harvesting import HarvestOptions, opened_harvest
from stream_app.cli.harvests import print_report
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.record_files import Files
from stream_app.cli.report import FormatOption
from stream_app.cli.terminal import say
from stream_app.files.sources import InputFile
from stream_app.harvests.sources import check_paths
from stream_app.topology import set_up_input


async def publish(
    files: Files,
    *,
    options: HarvestOptions,
    dry_run: Annotated[
        bool, Option("Print the report that the harvest would have, and send nothing.")
    ] = False,
    form: FormatOption = "table",
    mark_taken: Annotated[bool, Option("Only remember the files as taken, and send nothing.")] = False,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Send records to the input topic, passing over the files that it has had.

    Refused records are sent too, and become dead letters.
    """
    if mark_taken and (dry_run or options.complete or any(InputFile.at(path).is_pipe for path in files)):
        raise typer.BadParameter("--mark-taken goes with neither --dry-run, --complete nor a pipe")
    check_paths(files, options.encoding)
    connecting = target.cluster()
    async with connecting as cluster, opened_harvest(files, options, cluster, target.topology) as harvest:
        if dry_run:
            print_report(await harvest.rehearse(), form, is_dry_run=True)
            say("Nothing was sent.")
            return harvest.status()
        if not mark_taken:
            await harvest.check_for_forgotten_files()
        topic = await set_up_input(cluster, target.topology, new_topics.partitions, new_topics.replication)
        await (harvest.mark_taken if mark_taken else harvest.send)(topic)
        return harvest.status()
