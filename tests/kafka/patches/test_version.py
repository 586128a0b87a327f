"""The check at import that aiokafka is the version whose internals the patches use."""

import re
import sys

from tests.support.commands import run


def test_another_version_stops_the_command_at_import_with_one_line():
    script = "import aiokafka; aiokafka.__version__ = '0.99.0'; from stream_app.__main__ import main; main()"
    [line] = run("stats", program=(sys.executable, "-c", script), status=1).err.splitlines()
    assert re.fullmatch(r"aiokafka 0\.99\.0 is installed, .*Install metacan-stream again.*", line)
