"""Looks for text that makes a function slower than its length explains: `python -m benchmarks.growth`.

Each function that takes users' text gets seeded repeats of awkward pieces, at one length and at eight times
that. The exit status is 1 if any takes far more than eight times as long.
"""

import argparse
import contextlib
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Final

from stream_app.accuracy.descriptions import stratum_title
from stream_app.cli.terminal import printable, shortened
from stream_app.errors import Failure
from stream_app.export import answers, earlier
from stream_app.export.formats import as_csv, as_ris
from stream_app.files import cells, workbook_writer
from stream_app.files.rows import csv_line
from stream_app.guide.file import GuideFile
from stream_app.guide.model import default_guide
from stream_app.harvests.files import FileReading
from stream_app.policy.file import parse_policy
from stream_app.policy.model import Policy
from stream_app.records import keys, names, spelling
from stream_app.records.parsing import parse_record
from stream_app.records.references import parse_reference, words_in
from stream_app.records.refusal import Refusal
from stream_app.records.titles import title_digest
from stream_app.records.vocabulary import QUESTIONS
from stream_app.records.words import readings_of, words_of
from stream_app.review.imports import columns, rayyan
from stream_app.review.imports.columns import column_clash
from stream_app.review.imports.entries import Defaults
from stream_app.review.imports.returned_files import read_returned
from stream_app.routing.routed import read_routed
from stream_app.stats.table import SummedTable
from stream_app.triage.explanation import explain
from stream_app.triage.filters import Filters
from stream_app.triage.rules import enrich, triage_record
from stream_app.verdicts.verdict import reviewer_key

_PIECES: Final = (
    *" \t\n\r\0,;.:-_/\\\"'`=&#%?<>[]{}()aW10eé",
    *"\u0308\u0323\u0f73\u0344\u200b\u00a0\u1100\u1161\ufdfa\x83\x98\x9cÃÂâ€™˜œ",
    *(
        "&amp;",
        "&#776;",
        "&#803;",
        "amp;",
        "<i>",
        "</i>",
        "<a ",
        "<!--",
        "<![CDATA[",
        "; ",
        "doi",
        "dx.",
        "https:",
    ),
    *("<p>", ' a="', "\nasreview_note: ", "\nASReview_relevant"),
    *("NaN", '{"id":"W1"', '"results":[', '{"a":', '"a":1,', '\\"', "Struct{", "id=", "TY  - ", "\\n", "W1,"),
)
_SHORT: Final = 4_000  # Characters.
_LONG: Final = 32_000
_FOLDER: Final = tempfile.TemporaryDirectory()
_MOST_GROWTH: Final = 24  # Linear is 8, and quadratic is 64.
_NOTICEABLE_SECONDS: Final = 0.02
_TEXT_FIELDS: Final = ("title", "abstract", "venue", "ca_institutions", "doi", "keywords", "lang", "authors")


def _as_record(field: str) -> Callable[[str], object]:
    def through_triage_and_export(value: str) -> None:
        record = parse_record(
            json.dumps(
                {"id": "W1", field: [value] if field == "authors" else value}, ensure_ascii=False
            ).encode()
        )
        explain(record, Policy(), triage_record(record, Policy()))
        routed = read_routed(enrich(record, triage_record(record, Policy())))
        as_csv(routed, blind=False)
        as_ris(routed, blind=False)

    return through_triage_and_export


def _saved(text: str) -> str:
    path = Path(_FOLDER.name, "file")
    path.write_text(text, encoding="utf-8", newline="")
    return str(path)


def _ignore(message: str) -> None:
    pass


def _as_file(start: str) -> Callable[[str], object]:
    def read(value: str) -> object:
        reading = FileReading([_saved(start + value)], None, warn=_ignore, inform=_ignore)
        return [list(reading.validate(batch)) for batch in reading.batches()]

    return read


def _as_guide(text: str) -> object:
    return GuideFile(text, "file", column_clash, answers.label_clash).applied_to(default_guide().questions)


def _as_returned(start: str) -> Callable[[str], object]:
    return lambda value: read_returned(_saved(start + value), Defaults("r1", "sts"), None, _ignore)


def _as_label(value: str) -> None:
    answers._spellings.cache_clear()
    answers.read_answer(default_guide().questions["genre"], value)


def _search(name: str, query: str) -> None:
    table = SummedTable()
    table.update(0, {name.encode(): b"\1"})
    table.page(search=query)


FUNCTIONS: Final[dict[str, Callable[[str], object]]] = {
    **{f"a record's {field}": _as_record(field) for field in _TEXT_FIELDS},
    "a message": lambda value: parse_record(value.encode()),
    "a message's members": lambda value: parse_record(f'{{"id":"W1","triage":1,"x":{value}}}'.encode()),
    "a withdrawal's key": lambda value: keys.id_in_key(value.encode()),
    "an id": names.canonical_id,
    "folding": spelling.folded,
    "a stored name": lambda value: _search(value, "a"),
    "a search": lambda value: _search("A name", value),
    "a filter": lambda value: Filters(venue=[value], institution=[value]),
    "a year": lambda value: Filters(year=[value]),
    "an answer filter": lambda value: Filters(answer=[f"{value}={value}"]).check_answers(QUESTIONS),
    "a label filter": lambda value: Filters(label=[f"genre={value}"]),
    "a pair": lambda value: Filters(pair=[value]),
    "a title's words": words_of,
    "a search of titles": readings_of,
    "a time": lambda value: Filters(since=[value]),
    "a typed id": parse_reference,
    "a typed DOI": lambda value: parse_reference(f"10.1/{value}"),
    "a list of DOIs": lambda value: words_in(f"10.1/{value}"),
    "a reason": lambda value: Filters(reason=[value]),
    "a stratum's name": lambda value: stratum_title(f"{json.dumps(value)} / fr", ["venue", "lang"]),
    "a cell": lambda value: csv_line([value]),
    "the terminal": lambda value: shortened(printable(value), 80),
    "a title's digest": title_digest,
    "a guide's file": _as_guide,
    "a guide's text": lambda value: _as_guide(f'[questions.sts]\nhelp = """{value}"""\nhlep = 1'),
    "a guide's wording": lambda value: _as_guide(f"questions.sts.text = {json.dumps(value)}"),
    "a policy file": lambda value: parse_policy(value, "file"),
    "a policy's value": lambda value: parse_policy(f"audit.rate = {value}", "file"),
    "any file": _as_file(""),
    "a JSON file": _as_file('{"id":"W1"}\n'),
    "a JSON page": _as_file('{"results":[{"id":"W1"},'),
    "a CSV file": _as_file("id,title,year,prediction_json\nW1,"),
    "a CSV header": _as_file("id,"),
    "a nested cell": lambda value: cells.nested(f"[{value}"),
    "a number": cells.whole_number,
    "an earlier export": lambda value: earlier.read_earlier_exports(_saved(value)),
    "a list of ids": lambda value: earlier.read_earlier_exports(_saved(f"W1,{value}")),
    "an answer": lambda value: answers.read_answer(default_guide().questions["sts"], value),
    "a label": _as_label,
    "a question's name": columns.column_clash,
    "a label's name": answers.label_clash,
    "a guide's help": lambda value: workbook_writer._parts_of(value, 64),
    "a returned file": _as_returned(""),
    "a returned sheet": _as_returned("key,sts,note\nW1,yes,"),
    "a returned title": _as_returned("key,sts,title\nW1,yes,"),
    "a returned RIS file": _as_returned("TY  - JOUR\nN1  - asreview_note: "),
    "a RIS note in HTML": _as_returned("TY  - JOUR\nN1  - <p>ASReview_relevant</p><p"),
    "a reviewer's name": reviewer_key.__wrapped__,  # Or the cache would answer.
    "Rayyan's notes": lambda value: rayyan._parts_of(f"RAYYAN-INCLUSION: {{{value}"),
}


def _shapes(random: Random, count: int) -> Iterator[tuple[str, str, str, str]]:
    """A start, a piece that fills the first half, one that fills the second, and an end."""
    yield from (("e", piece, piece, "!") for piece in _PIECES)
    yield from (
        ("e", *pair, "") for pair in itertools.permutations(("\u0308", "\u0323", "&#776;", "&#803;"), 2)
    )
    for _ in range(count):
        start, first, second, end = (
            "".join(random.choices(_PIECES, k=random.randint(1, 3))) for _ in range(4)
        )
        yield start, first, random.choice([first, second]), end


def _seconds(function: Callable[[str], object], shape: tuple[str, str, str, str], length: int) -> float:
    start, first, second, end = shape
    value = start + first * (length // 2 // len(first)) + second * (length // 2 // len(second)) + end
    began = time.process_time()
    with contextlib.suppress(Refusal, Failure, ValueError):
        function(value)
    return time.process_time() - began


def _grows_too_fast(function: Callable[[str], object], shape: tuple[str, str, str, str]) -> bool:
    """Three times in a row, since a pause of the machine can cause one."""
    return all(
        _seconds(function, shape, _LONG) > _MOST_GROWTH * _seconds(function, shape, _SHORT) for _ in range(3)
    )


def _seconds_to_load(count: int) -> float:
    """A stats table of this many names, a fifth with accents, in the parts in which a changelog gives it."""
    random = Random(1)
    table = SummedTable()
    rows = [f"{'Journal of' if n % 5 else 'Revue d’études'} {random.random()}".encode() for n in range(count)]
    began = time.process_time()
    for start in range(0, count, 2000):
        table.update(0, dict.fromkeys(rows[start : start + 2000], b"\1"))
    table.page(limit=50)
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=300, help="random ones, for each function")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for count in (20_000, 200_000):
        print(f"{count:,} names load in {_seconds_to_load(count):.2f} s")
    found = 0
    for name, function in FUNCTIONS.items():
        shapes = _shapes(Random(f"{arguments.seed} {name}"), arguments.shapes)
        times = {shape: _seconds(function, shape, _LONG) for shape in shapes}
        print(f"{name:28} at worst {max(times.values()) / _LONG * 1e6:5.1f} µs a character", flush=True)
        for shape, seconds in times.items():
            if seconds > _NOTICEABLE_SECONDS and _grows_too_fast(function, shape):
                found += 1
                print(f"  grows too fast: {shape!a}, {seconds:.2f} s", flush=True)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
