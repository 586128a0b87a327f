"""Finding a Java runtime that can run Kafka."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Final

from stream_app.errors import Failure

_MINIMUM: Final = 17
_ADVICE: Final = (
    f"Install Java {_MINIMUM} or later (`apt install default-jre-headless`, `brew install openjdk`) "
    "and put it on PATH or in JAVA_HOME, or use your own Kafka with --broker HOST:PORT."
)


def find_java() -> str:
    """The first of JAVA_HOME and PATH that is new enough."""
    home = os.environ.get("JAVA_HOME")
    candidates = [shutil.which(Path(home, "bin", "java")) if home else None, shutil.which("java")]
    problem = "there is none"
    for java in filter(None, candidates):
        version = _major_version(java)
        if version and version >= _MINIMUM:
            return java
        problem = f"{java} is Java {version}" if version else f"{java} does not run"
    raise Failure(f"The embedded Kafka needs Java, and {problem}. {_ADVICE}")


def _major_version(java: str) -> int | None:
    try:
        answer = subprocess.run(
            [java, "-version"], capture_output=True, text=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r'version "(?:1\.)?([0-9]+)', answer.stderr + answer.stdout)  # Java 8 is "1.8".
    return int(match[1]) if match else None
