"""The real command: in the test's process if it needs no Kafka, and else in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support import forking, in_process
from tests.support.records import ROOT
from tests.support.waiting import until

PROGRAM = (sys.executable, "-m", "stream_app")
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))

forker = None
"""Under pytest, a `Forker` for the commands that need no environment, program or pipes of their own."""


class Script(tuple):
    """A `program` that is a Python file with one argument of its own, and that may run in a fork."""

    def __new__(cls, path, argument):
        return super().__new__(cls, (sys.executable, str(path), argument))


def environment(**extra):
    """Without the developer's own settings, except those that say where Kafka's jars come from."""
    kept = ("METACAN_CACHE_DIR", "METACAN_MAVEN_REPOSITORY")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("METACAN_") or name in kept
    }
    # Importing aiohttp parses every authority in that file, which is a fifth of a worker's start.
    ours = {"COLUMNS": "200", "NO_COLOR": "1", "PYTHONPATH": str(ROOT), "SSL_CERT_FILE": os.devnull}
    return inherited | ours | extra


@dataclass
class Result:
    status: int
    out: str
    err: str

    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


def run(*arguments, stdin=b"", status=0, env=None, program=PROGRAM):
    """Run the command to its end. With `env`, or a `program` but a `Script`, it gets a new interpreter."""
    arguments = [*map(str, arguments)]
    if program == PROGRAM and not env and in_process.is_safe(arguments, status):
        done = in_process.run(arguments, stdin, environment())
    elif forker and program == PROGRAM and not env:
        done = forker.run(arguments, stdin)
    elif forker and isinstance(program, Script) and not env:
        done = forker.run([*program[2:], *arguments], stdin, program[1])
    else:
        done = subprocess.run(
            [*program, *arguments],
            input=stdin,
            capture_output=True,
            env=environment(**env or {}),
            timeout=300,
        )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert result.status == status, result.err
    assert "Traceback" not in result.err or program != PROGRAM, result.err
    return result


def every_command(group=None, path=()):
    """Yield each command's name, such as `sample draw`, and the command that typer has built."""
    for word, command in (group or in_process.program()).commands.items():
        if hasattr(command, "commands"):
            yield from every_command(command, (*path, word))
        else:
            yield " ".join((*path, word)), command


class Process:
    """A command that runs in the background."""

    def __init__(self, *arguments, env=None, program=PROGRAM, **options):
        self._log = Path(tempfile.mkstemp(prefix="metacan-test-", suffix=".log")[1])
        script, *own = program[1:] if isinstance(program, Script) else [None]
        if forker and (script or program == PROGRAM) and not (env or options):
            self.popen = forker.start([*own, *map(str, arguments)], os.devnull, self._log, self._log, script)
            return
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(
                [*program, *map(str, arguments)],
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options},
                env=environment(**env or {}),
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def is_alive(self):
        return self.popen.poll() is None

    @property
    def children(self):
        """The live worker and server processes of a `run`, by the names that its log gives them."""
        found = {}
        for child in psutil.Process(self.popen.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if forking.CHILD in (arguments := child.cmdline()):
                    found[arguments[-1]] = child
                elif forking.__name__ in arguments:
                    found["The HTTP server"] = child
        return found

    async def says(self, text, times=1, seconds=60):
        await until(
            lambda: self.log.count(text) >= times or not self.is_alive,
            lambda: f"{text!r} in:\n{self.log}",
            seconds,
        )
        assert self.log.count(text) >= times, self.log

    async def exit_status(self, seconds=60):
        await until(lambda: not self.is_alive, lambda: f"the end of:\n{self.log}", seconds)
        return self.popen.returncode

    async def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return await self.exit_status()

    def discard(self):
        self.popen.kill()
        self.popen.wait()
        self._log.unlink(missing_ok=True)


def have_ended(processes):
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def http(port, path, method="GET"):
    """The status and the body, if that is JSON, or (None, None) while nothing answers."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", method=method)
    try:
        with NO_PROXY.open(request, timeout=10) as response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else None
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)
    except OSError:
        return None, None
