"""A deployment under test that can have a fixed prefix, and can run a past release."""

import asyncio
import sys

from tests.support import commands
from tests.support.records import ROOT
from tests.support.site import Site
from tests.support.waiting import until


class ReleaseSite(Site):
    """A `Site` that runs today's code, unless `source` and `python` name another commit's.

    As a context manager, it ends by stopping its workers and deleting its topics.
    """

    def __init__(self, address, data_dir, prefix=None, *, source=ROOT, python=(sys.executable,)):
        super().__init__(address, data_dir)
        self.prefix = prefix or self.prefix
        self.input = f"{self.prefix}.works"
        self.source = source
        self.program = (*python, "-m", "stream_app")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        try:
            for process in self.processes:
                await process.stop()  # A killed worker would stay in the group until its session ended.
        finally:
            self.close()
            await self.admin_deletes(*self.admin.topics(self.prefix))

    async def command(self, *arguments, **options):
        """Run a command. The site's flags come last, so that they follow a subcommand such as `show`."""
        return await asyncio.to_thread(commands.run, *arguments, *self.flags, program=self.program, **options)

    def start_worker(self, *arguments, **options):
        return super().start_worker(*arguments, **{"program": self.program} | options)

    async def apply_policy(self, toml):
        return await self.command("policy", "apply", self.policy_file(toml))

    async def set_limit(self, destination, size):
        """Change a topic's max.message.bytes, and wait until the broker reports the new value."""
        topic = self.topic(destination)
        self.admin.alter(topic, max_message_bytes=size)
        await until(lambda: self.admin.config(topic)["max.message.bytes"] == str(size), "the new limit")
