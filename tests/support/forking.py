"""Starting the real command by forking a process that has imported it. Importing is most of a test's time.

As a program, this is that process. It reads one request a line, and answers with the id of the fork.
"""

import atexit
import contextlib
import fcntl
import functools
import gc
import importlib
import itertools
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import typer.main

CHILD = "stream_app.runtime.child"

_IMPORTED = ("__main__", "cli", "runtime.worker", "web.server", "accuracy.report")
_IMPORTED_WHEN_NEEDED = ("chardet", "ftfy", "openpyxl")


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, pid, status_file):
        self.pid = pid
        self.returncode = None
        self._status_file = status_file

    def poll(self):
        if self.returncode is None and self._status_file.exists():
            self.returncode = int(self._status_file.read_text())
            self._status_file.unlink()
        return self.returncode

    def wait(self, timeout=300):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                self.kill()
                raise subprocess.TimeoutExpired("the command", timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Forker:
    """The process that is forked. It starts at its first use, and ends when this one does."""

    def __init__(self, environment):
        self._environment = environment
        self._lock = threading.Lock()
        self._server = None
        self._folder = tempfile.TemporaryDirectory(prefix="metacan-forks-")

    def start(self, arguments, stdin, stdout, stderr, script=None):
        """Start the command, or a script that wraps it. Its three streams are given as paths."""
        request = json.dumps([script, arguments, *map(str, (Path.cwd(), stdin, stdout, stderr))])
        with self._lock:
            self._server = self._server or subprocess.Popen(
                [sys.executable, "-m", __name__, self._folder.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                text=True,
            )
            print(request, file=self._server.stdin, flush=True)
            pid = self._server.stdout.readline().strip()
        return Fork(int(pid), Path(self._folder.name, pid))

    def run(self, arguments, stdin, script=None):
        """Returns what `subprocess.run` would. Standard input is a real pipe."""
        with tempfile.TemporaryDirectory(dir=self._folder.name) as folder:
            pipe, out, err = (Path(folder, name) for name in ("in", "out", "err"))
            os.mkfifo(pipe)
            out.touch()
            err.touch()
            fork = self.start(arguments, pipe, out, err, script)
            with contextlib.suppress(BrokenPipeError):
                pipe.write_bytes(stdin)
            return subprocess.CompletedProcess(arguments, fork.wait(), out.read_bytes(), err.read_bytes())


def _serve(folder):
    """Returns only in a fork, with its request."""

    def note_ends(*_):
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                (draft := folder / f"{ended[0]}.draft").write_text(str(os.waitstatus_to_exitcode(ended[1])))
                draft.rename(draft.with_suffix(""))

    signal.signal(signal.SIGCHLD, note_ends)
    for line in sys.stdin:
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return json.loads(line)
        print(pid, flush=True)
    sys.exit()


def _starts_only_a_server(arguments):
    """Whether this is a `run` whose one child is its HTTP server. With --workers, every child is real."""
    pairs = set(itertools.pairwise(arguments))
    return arguments[:1] == ["run"] and "--workers" not in arguments and ("--web-port", "0") not in pairs


def _fork_a_spare():
    """Have a fork take the place of the interpreter that this command starts for its first child.

    It is made before the command begins, so it shares none of the command's state. Returns True in the fork.
    """
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        ours.close()
        _take_descriptors(theirs)
        return True
    theirs.close()
    real = subprocess._fork_exec

    def fork_exec(*given):
        if CHILD not in given[0]:
            return real(*given)
        subprocess._fork_exec = real
        kept, stdin, stdout, stderr, exec_errors = (given[at] for at in (3, 6, 9, 11, 13))
        wanted = {0: stdin, 1: stdout, 2: stderr} | {fd: fd for fd in kept if fd != exec_errors}
        with ours:
            socket.send_fds(ours, [json.dumps([*wanted]).encode()], [*wanted.values()])
        return pid

    subprocess._fork_exec = fork_exec
    return False


def _take_descriptors(link):
    """Wait for the child's files, and give each the number that it would have inherited."""
    with link:
        message, received, *_ = socket.recv_fds(link, 1024, 16)
    if not message:
        os._exit(0)  # The command has ended, and started no child.
    numbers = json.loads(message)
    out_of_the_way = [fcntl.fcntl(fd, fcntl.F_DUPFD, max(numbers) + 1) for fd in received]
    for fd in received:
        os.close(fd)
    for number, fd in zip(numbers, out_of_the_way, strict=True):
        os.dup2(fd, number)
        os.close(fd)


def _run_and_end(main):
    """End as Python does, but free no module. That would copy every page, which takes 0.1 s."""
    status = 0
    try:
        main()
    except SystemExit as end:
        if isinstance(end.code, str):
            raise
        status = end.code or 0
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()  # A task or a connection that the command left open complains now.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    gc.disable()
    program, *_ = [importlib.import_module(f"stream_app.{name}") for name in _IMPORTED]
    for name in _IMPORTED_WHEN_NEEDED:
        importlib.import_module(name)
    tree = typer.main.get_command(sys.modules["stream_app.cli"].cli)
    for command in tree.commands.values():  # Each is built once, and not by each fork.
        list(getattr(command, "commands", {}).values())
    gc.freeze()
    gc.enable()
    script, arguments, folder, *paths = _serve(Path(sys.argv[1]))
    os.chdir(folder)
    for number, path in enumerate(paths):
        os.dup2(opened := os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
        os.close(opened)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.argv = [script or program.__file__, *arguments]
    if _starts_only_a_server(arguments[1:] if script else arguments) and _fork_a_spare():
        _run_and_end(sys.modules[CHILD]._main)
    if script:
        _run_and_end(functools.partial(runpy.run_path, script, run_name="__main__"))
    _run_and_end(program.main)
