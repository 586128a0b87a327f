"""What the scripts that make fixtures share: installing an earlier commit, and saving what it stored.

The tests never use this module, so they need neither the history nor a package index.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.releases import outputs
from tests.releases.release_site import ReleaseSite
from tests.support import recount
from tests.support.brokers import Broker
from tests.support.records import ROOT


def install(commit, folder):
    """Install the commit with its own dependencies, and return its source folder and its interpreter."""
    source = folder / "source"
    python = folder / "venv" / "bin" / "python"
    source.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", source], check=True)
    return source, python


@contextlib.asynccontextmanager
async def site_of(commit, prefix):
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


def slimmed(record):
    """A synthetic record at half its size. An unknown model version may leave out the score vectors."""
    is_judged = record["prediction"]["threshold_uncertainty_score"] > 0
    if not is_judged or "head_unconfirmed" in recount.reasons_of(record):
        return record  # For these the model version matters, and the recount follows only the known one.
    prediction = {name: value for name, value in record["prediction"].items() if "_scores_" not in name}
    return record | {"keywords": "", "prediction": prediction | {"model_version": "synthetic-slim"}}


def make_empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


async def save_printed(site, commands, folder):
    """Run the commands, and write the output of each to its file in `printed/`."""
    (folder / "printed").mkdir()
    for name, text in (await outputs.printed(site, commands)).items():
        (folder / "printed" / name).write_bytes(text.encode())


def save_served(replies, folder):
    """Write `served.json`, with one reply on each line."""
    lines = [f"{json.dumps(path)}: {json.dumps(reply)}" for path, reply in replies.items()]
    (folder / "served.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
