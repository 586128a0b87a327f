"""Reading a fixture, and loading it into the tests' broker."""

import contextlib
import json

from tests.releases import outputs
from tests.releases.release_site import ReleaseSite
from tests.releases.state_folders import load_state, positions_of
from tests.releases.topics import load_topics, read_topics


class Fixture:
    """A deployment that an earlier commit stored, with what that commit printed and served of it."""

    def __init__(self, folder, prefix):
        self.folder = folder
        self.prefix = prefix
        self.topics = read_topics(folder)
        self.printed = {
            file.name: outputs.parsed(file.name, file.read_bytes().decode())
            for file in (folder / "printed").iterdir()
        }
        self.served = json.loads((folder / "served.json").read_bytes())

    @contextlib.asynccontextmanager
    async def loaded(self, broker, data_dir, state_folders=None):
        """Yield the deployment under its own prefix, which is free again after the block.

        `state_folders` maps an agent to the name of a saved folder. The rows of the agent's main table that
        this folder holds are hidden on the changelog. So a worker that threw the folder away would lack those
        rows, and one that did not catch up from the changelog would lack the rest.
        """
        folders = {agent: self.folder / name for agent, name in (state_folders or {}).items()}
        held = {
            self.prefix + agent.main_changelog: positions_of(folder, agent.main_table)
            for agent, folder in folders.items()
        }

        def is_held(topic, row):
            return topic in held and row.offset < held[topic][row.partition]

        async with ReleaseSite(broker.address, data_dir, self.prefix) as site:
            new_ids = await load_topics(site, self.topics, hidden=is_held)
            for agent, folder in folders.items():
                load_state(site, agent, folder, new_ids)
            for topic in held:
                assert len(await site.read_topic(topic)) < len(self.topics[topic].messages)
            yield site

    def assert_printed(self, name, text):
        """`text` is what the commit printed to the file of this name, apart from added fields and columns."""
        released = self.printed[name]
        assert outputs.without_additions(outputs.parsed(name, text), released) == released
