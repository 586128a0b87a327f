"""One harvest of files, as `publish` and `run` carry it out and tell the user of it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Final

from stream_app.cli.command import Option, OptionGroup, usage_errors
from stream_app.cli.confirming import Yes, confirm
from stream_app.cli.record_files import Encoding, read_files, show_progress, status_of
from stream_app.cli.terminal import Progress, first_few, say
from stream_app.clock import Clock
from stream_app.errors import Denied, Failure
from stream_app.files.scratch import scratch_database
from stream_app.files.threads import in_daemon_thread
from stream_app.harvests.complete import Comparison, Listing, start_listing
from stream_app.harvests.files import FileBatch, FileReading, FinishedFile
from stream_app.harvests.forgotten_files import outdated_records, predates_harvests
from stream_app.harvests.log import AllKnown, HarvestLog, LogEntry, LogWriter
from stream_app.harvests.outbox import Outbox
from stream_app.harvests.reader import Harvests
from stream_app.harvests.rehearsal import Rehearsal, rehearse
from stream_app.harvests.report import HarvestReport
from stream_app.harvests.taking import Taking
from stream_app.harvests.withdraw import reason_to_confirm
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.writing import Publisher, publisher
from stream_app.topology import WORKS, Deployment, Topology
from stream_app.triage.filters import sample_name
from stream_app.triage.wording import counted

_MARK_THEM: Final = "Give the files that it has had to `metacan-stream publish --mark-taken`"
_NOTHING_WITHDRAWN: Final = "Nothing was withdrawn."


@usage_errors()
def _named(name: str | None) -> str:
    return f"{Clock().now():%Y-%m-%d.%H%M%S}" if name is None else sample_name(name)


HarvestName = Annotated[
    str | None, Option("The harvest's name. By default, the time in UTC.", metavar="NAME", callback=_named)
]


@dataclass(frozen=True)
class _Options:
    """The options of a harvest of files."""

    harvest: HarvestName = None
    again: Annotated[bool, Option("Send files even if the deployment has had them.")] = False
    complete: Annotated[bool, Option("The files hold every work, so withdraw the others.")] = False
    yes: Yes = False
    allow_partial: Annotated[bool, Option("Let records with no prediction replace works that have one.")] = (
        False
    )
    encoding: Encoding = None
    began: int = field(init=False, default_factory=Clock().milliseconds)


HarvestOptions = Annotated[_Options, OptionGroup(_Options)]


@dataclass
class Harvest:
    """A command's files, of which those that the deployment has taken are passed over."""

    name: str
    _options: _Options
    _cluster: Cluster
    _topology: Topology
    _taking: Taking
    _reading: FileReading
    _listing: Listing | None
    _knows_all_files: bool
    _news: list[LogEntry] = field(default_factory=list)  # For the log, with the first file.
    _is_unfinished: bool = False
    sent: int = 0
    titles: dict[str, str | None] = field(default_factory=dict)
    """The titles of the first few works that were sent, by id."""
    offsets: dict[int, range] = field(default_factory=dict)
    """Where the records are in each partition of the input."""

    @property
    def was_cut_short(self) -> bool:
        """Whether files are left unpublished."""
        return self._reading.was_cut_short

    @property
    def has_refusals(self) -> bool:
        """Whether any record has been found invalid, or was held back."""
        return self._reading.refused > 0

    def status(self) -> int:
        """Return the exit status, and say if records may be missing from the files."""
        return status_of(self._reading) | self._is_unfinished

    async def expected_records(self) -> int:
        """Estimate how many records `send` will read. A pipe's cannot be known, and count as none."""
        return await in_daemon_thread(self._reading.estimate_records)

    async def check_for_forgotten_files(self) -> None:
        """Ask before sending a file that the deployment may have had before it remembered any."""
        has_files = any(parts and not file.is_pipe for file, parts in self._reading.files.found)
        if self._knows_all_files or not has_files or self._options.again or self._options.yes:
            return
        try:
            doubt = await self._doubt_about_files()
        except Denied as denial:
            doubt = f"This command may not check whether the deployment has had these files. {denial}"
        if doubt:
            await confirm(doubt, f"Nothing was sent. {_MARK_THEM}, and then send the others.")

    async def _doubt_about_files(self) -> str | None:
        if not await predates_harvests(self._cluster, self._topology):
            self._news.append(AllKnown())
            return None
        forgot = "This deployment does not know which files it took before its upgrade"
        async with self._rehearsal() as rehearsal:
            with Progress("Checking") as progress:
                batches = self._reading.read(with_pipes=False)
                outdated = await outdated_records(rehearsal, batches, progress.show)
        if not outdated:
            say(f"{forgot}, so it checks each new one, which is slow. {_MARK_THEM}.", "yellow")
            return None
        records = counted(sum(outdated.values()), "record")
        return f"{forgot}, and {records} in {first_few([*outdated])} may undo newer changes."

    async def mark_taken(self, topic: TopicInfo) -> None:
        """Remember the files as taken, and send none of their records."""
        found = [FinishedFile(file, parts) for file, parts in self._reading.files.found]
        async with self._log_writer(topic) as log:
            await log.append(
                [*(each for file in found for each in self._taking.entries_for(file)), AllKnown()]
            )
        if log.refusal:
            raise Failure(f"No file was marked. {log.refusal}")
        say(f"Marked {counted(len(found), 'file')} as taken. Nothing was sent.")

    async def send(self, topic: TopicInfo) -> None:
        """Send the files' records, and then any withdrawals. Says how far it got, even if it is stopped."""
        outbox = Outbox(self._reading, self.name, topic, allow_partial=self._options.allow_partial)
        self.titles = outbox.titles
        async with publisher(self._cluster.connection, topic) as sender, self._log_writer(topic) as log:

            async def remember_files() -> None:
                finished = outbox.finished_within(sender.sent)
                if entries := [each for file in finished for each in self._taking.entries_for(file)]:
                    await log.append([*entries, *self._news])
                    self._news = []

            try:
                with Progress("Publishing") as progress:
                    batches = outbox.batches(partial(self._on_read, progress))
                    has_no_pipe = self._reading.total_bytes is not None
                    await sender.publish_all(batches, remember_files, in_bulk=has_no_pipe)
                await log.append(self._taking.aliases)
            except Failure as problem:
                raise type(problem)(f"{problem} {_stopped_after(sender.sent)}") from None
            except asyncio.CancelledError:
                say(_stopped_after(sender.sent), "yellow")
                raise
            self.sent = sender.sent
            self.offsets = dict(sender.offsets)
            self._say_sent(outbox, topic)
            if log.refusal:
                say(f"The files are not remembered, so they would be sent again. {log.refusal}", "yellow")
            elif sender.sent:
                await self._check_for_overlap()
            if self._listing:
                await self._withdraw_the_rest(self._listing, sender)
        self._reading.finished = True

    async def rehearse(self) -> HarvestReport:
        """Work out the harvest's report, and send nothing."""
        async with self._rehearsal() as rehearsal:
            deployment = rehearsal.deployment
            topic = deployment.topic(WORKS) if deployment.has(WORKS) else None
            outbox = Outbox(self._reading, self.name, topic, allow_partial=self._options.allow_partial)
            with Progress("Reading") as progress:
                await rehearsal.try_out(outbox.batches(partial(self._on_read, progress)))
            if self._listing and await self._is_sure(self._listing):
                _say_differences(await self._listing.compare(rehearsal))
                await rehearsal.try_out(self._listing.withdrawals(self.name))
            finished = outbox.finished_within(outbox.messages)
            entries = [each for file in finished for each in self._taking.entries_for(file)]
            harvests = await Harvests(self._topology).refresh(self._cluster)
            harvests.imagine(dict(rehearsal.harvests.items()), entries)
        return harvests.report_or_empty(self.name, self._options.began)

    async def _check_for_overlap(self) -> None:
        with contextlib.suppress(Denied):
            await self._taking.log.refresh(self._cluster)
        if later := self._taking.overtaken_files():
            self._give_up(
                "Another command took one of these files at the same time, and then "
                f"{first_few([file.name for file in later])}. This harvest may have replaced versions of "
                "theirs, so send those with --again."
            )

    async def _withdraw_the_rest(self, listing: Listing, sender: Publisher) -> None:
        if not await self._is_sure(listing):
            return
        async with self._rehearsal() as rehearsal:
            found = await listing.compare(rehearsal)
        _say_differences(found)
        if not self._options.yes and (reason := reason_to_confirm(found.lacking, found.works)):
            try:
                await confirm(f"The files lack many works. {reason}", _NOTHING_WITHDRAWN)
            except Failure as refusal:  # `run` still routes what was sent.
                self._give_up(str(refusal))
                return
        await sender.publish_all(listing.withdrawals(self.name))
        say(f"Sent {counted(found.lacking, 'withdrawal')}, for the works that the files lack.")

    async def _is_sure(self, listing: Listing) -> bool:
        """Add the files that were passed over to the listing, and say if it may lack works by mistake."""
        if paths := self._reading.files.with_taken_parts:
            taken = FileReading(paths, self._options.encoding, warn=_unsaid, inform=_unsaid)
            with Progress("Listing") as progress:
                async for batch in taken.read():
                    listing.add(batch)
                    progress.show(0, None, batch.source)
            if taken.gaps:
                listing.doubt_because("a part of an archive that may hold records was skipped")
        if self._reading.gaps:
            listing.doubt_because("a file was cut off or skipped")
        if listing.doubt:
            self._give_up(f"The files may not hold every work: {listing.doubt}. {_NOTHING_WITHDRAWN}")
        return not listing.doubt

    def _give_up(self, message: str) -> None:
        say(message, "red")
        self._is_unfinished = True

    def _on_read(self, progress: Progress, batch: FileBatch) -> None:
        if self._listing:
            self._listing.add(batch)
        show_progress(progress, self._reading)

    def _say_sent(self, outbox: Outbox, topic: TopicInfo) -> None:
        refused = f" {self._reading.refused:,} refused: see above." if self.has_refusals else ""
        named = f", as harvest {self.name}" if outbox.messages else ""
        say(f"Published {counted(outbox.messages, 'record')} to {topic.name}{named}.{refused}")
        if outbox.partial:
            say(
                f"{counted(outbox.partial, 'record')} had no prediction. Any that would replace a work that "
                "has one becomes a partial_record dead letter. --again --allow-partial lets it through.",
                "yellow",
            )

    def _log_writer(self, topic: TopicInfo) -> contextlib.aclosing[LogWriter]:
        return contextlib.aclosing(LogWriter(Deployment(self._cluster, self._topology, {topic.name: topic})))

    @contextlib.asynccontextmanager
    async def _rehearsal(self) -> AsyncIterator[Rehearsal]:
        with scratch_database() as database:
            with Progress("Reading the ledger") as progress:
                rehearsal = await rehearse(self._cluster, self._topology, database, progress.show_step)
            yield rehearsal


@contextlib.asynccontextmanager
async def opened_harvest(
    paths: Sequence[str], options: _Options, cluster: Cluster, topology: Topology
) -> AsyncIterator[Harvest]:
    """Find the files that are new, and say which are passed over. Raises `Failure` if one cannot be read."""
    assert options.harvest
    with scratch_database() as database:
        listing = (
            await start_listing(cluster, topology, database, options.began) if options.complete else None
        )
        log = HarvestLog(topology)
        try:
            await log.refresh(cluster)
        except Denied:  # Writing to it fails too, and that is reported.
            log.knows_all_files = True
        with Progress("Hashing") as progress:
            taking = Taking(log, options.harvest, options.began, options.encoding, again=options.again)
            taking.on_hashed = lambda files: progress.show(0, None, counted(files, "file"))
            reading = await in_daemon_thread(lambda: read_files(paths, options.encoding, taking))
        _say_passed_over(taking, reading)
        yield Harvest(
            options.harvest, options, cluster, topology, taking, reading, listing, log.knows_all_files
        )


def _say_passed_over(taking: Taking, reading: FileReading) -> None:
    match taking.passed_over:
        case [(file, earlier)]:
            former = "" if earlier.name == file.name else f" as {earlier.name}"
            say(f"Passed over {file.name}, which harvest {earlier.harvest} took{former}. --again sends it.")
        case [_, *_]:
            names = first_few([file.name for file, _ in taking.passed_over])
            say(f"Passed over {len(taking.passed_over):,} files already taken: {names}. --again sends them.")
    for file, earlier in taking.passed_over:
        if earlier.damage:
            say(f"{file.name} was taken only in part: {earlier.damage}. Replace or remove it.", "yellow")
            reading.gaps += 1


def _say_differences(found: Comparison) -> None:
    if found.spared:
        say(f"Spared {counted(found.spared, 'unlisted work')} that came after this harvest began.")
    if found.absent:
        say(
            f"The files list {counted(found.absent, 'work')} that no route has, because of a refusal or a "
            f"withdrawal: {first_few(found.absent_ids)}.",
            "yellow",
        )


def _stopped_after(sent: int) -> str:
    return f"Publishing stopped after {counted(sent, 'record')} or more. The same command sends the rest."


def _unsaid(_: str) -> None:
    """Drop a message about a file that was reported on when it was taken."""
