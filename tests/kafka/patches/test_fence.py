"""The list of aiokafka's internals, and the check that runs at import."""

import ast
import re
import sys

import pytest

from stream_app.kafka.patches import INTERNALS
from tests.support.commands import run
from tests.support.records import ROOT

PATCHES = [path for path in (ROOT / "stream_app/kafka/patches").glob("*.py") if path.stem != "__init__"]


def private_attributes(tree):
    """Those that are used on some object, less the ones that the module's own classes define."""
    nodes = list(ast.walk(tree))
    used = [node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)} | {
        node.attr for node in used if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    }
    return {node.attr for node in used} - own


@pytest.mark.parametrize("path", PATCHES, ids=lambda path: path.name)
def test_a_patch_lists_the_internals_that_it_uses_and_names_tests_that_exist(path):
    source = path.read_text()
    assert private_attributes(ast.parse(source)) <= set(" ".join(INTERNALS.values()).split())
    tests = (ROOT / "tests/kafka/patches" / f"test_{path.name}").read_text()
    assert set() < set(re.findall(r"Test: `(\w+)`", source)) <= set(re.findall(r"def (test_\w+)", tests))


@pytest.mark.parametrize(
    ("removal", "name"),
    [
        ("del fetcher.Fetcher._create_fetch_waiter", "consumer.fetcher.Fetcher._create_fetch_waiter"),
        ("fetcher.Fetcher.__init__ = lambda self: None", "consumer.fetcher.Fetcher._prefetch_backoff"),
        ("sys.modules['aiokafka.codec'] = None", "codec.snappy_decode"),
    ],
    ids=["a method", "an attribute", "a module"],
)
def test_a_missing_internal_stops_the_command_at_import_with_one_line(removal, name):
    script = f"import sys; from aiokafka.consumer import fetcher; {removal}; "
    script += "from stream_app.__main__ import main; main()"
    [line] = run("--version", program=(sys.executable, "-c", script), status=1).err.splitlines()
    assert re.fullmatch(rf"aiokafka [\d.]+ lacks .*{name}.*Install metacan-stream again.*", line)
