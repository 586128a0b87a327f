import json
import sys

from tests.support import commands


def test_json_logs_cover_what_python_itself_would_print():
    script = """if True:
        import logging, threading, warnings
        from stream_app.cli.terminal import choose_format, set_up_logging
        choose_format("json")
        set_up_logging("info")
        logging.getLogger("stream_app.x").info("two\\nlines \\x1b[2J \\ud800")
        logging.getLogger("faust").error("failed", exc_info=KeyError("k"))
        warnings.warn("odd")
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start(), thread.join()
        type("Dying", (), {"__del__": lambda self: 1 / 0})()
        raise RuntimeError("the end")
    """
    result = commands.run(program=(sys.executable, "-c", script), status=1)
    lines = [json.loads(line) for line in result.err.splitlines()]
    assert [line["level"] for line in lines] == ["info", "error", "warning", "error", "error", "error"]
    assert lines[0]["message"] == "two\nlines \x1b[2J \ud800"
    assert (lines[1]["logger"], lines[1]["exception"]) == ("faust", "KeyError: 'k'")
    assert lines[-1]["exception"].startswith("Traceback")
