"""A past release, installed from the git history, for the scripts that record it or run it beside today's.

The tests never use this module, so they need neither the history nor a package index.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.releases.release_site import ReleaseSite
from tests.support.brokers import Broker
from tests.support.records import ROOT


def unpack(commit, source):
    """Write the files of the commit to a new folder."""
    source.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)


def install(commit, folder):
    """Install the commit with its own dependencies, and return its source folder and its interpreter."""
    source, python = folder / "source", folder / "venv" / "bin" / "python"
    unpack(commit, source)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", source], check=True)
    return source, python


@contextlib.asynccontextmanager
async def site_of(commit, prefix=None):
    """An empty deployment of that commit, on a broker of its own in a temporary folder."""
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as cleanup:
        folder = Path(temporary)
        source, python = install(commit, folder)
        broker = Broker(folder / "kafka")
        broker.launch()
        cleanup.callback(broker.kill)
        await broker.serving()
        # -I keeps the current folder and PYTHONPATH, which hold today's code, off the module path.
        site = ReleaseSite(broker.address, folder / "data", prefix, source=source, python=(python, "-I"))
        cleanup.callback(site.close)
        yield site
