"""The JVM's archive of Kafka's parsed classes, with which Kafka starts sooner.

It is kept beside the jars, and the first Kafka that stops cleanly writes it. A JVM ignores a damaged one.
"""

import contextlib
import hashlib
import os
import signal
from pathlib import Path
from typing import Final

_STOPPED: Final = 128 + signal.SIGTERM  # The JVM's status after a clean stop.


class ClassArchive:
    """The archive for one Java and one set of jars. A JVM can use no other."""

    def __init__(self, java: str, class_path: str) -> None:
        jars = [Path(jar) for jar in class_path.split(os.pathsep)]
        found = (file.resolve() for file in (Path(java), *jars))
        identity = repr([(file, file.stat().st_mtime_ns) for file in found])
        self.path = jars[0].with_name(f"classes-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.jsa")
        self._draft = self.path.with_suffix(f".{os.getpid()}.draft")

    def jvm_options(self) -> list[str]:
        """The options with which a JVM uses the archive, or else writes it as it stops."""
        if self.path.exists():
            return [f"-XX:SharedArchiveFile={self.path}", "-XX:+VerifySharedSpaces"]
        if os.access(self.path.parent, os.W_OK):
            return [f"-XX:ArchiveClassesAtExit={self._draft}", "-Xlog:cds*=off"]
        return []

    def keep_if_whole(self, status: int) -> None:
        """Keep what a JVM that ended with this status has written, if anything."""
        with contextlib.suppress(OSError):
            if status == _STOPPED:
                self._draft.replace(self.path)
            self._draft.unlink()
