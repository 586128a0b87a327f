"""Reads a list of ids and DOIs that has no columns: several on a line, or a JSON array of them."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.files.items import TableRow
from stream_app.files.reader import FileReader
from stream_app.records.references import Doi, Reference, reference_in, words_in
from stream_app.records.refusal import excerpt

_ARRAY_START: Final = re.compile(r'\s*\[\s*"')
_LIKE_AN_ID: Final = re.compile(r"\W*w[0-9]", re.IGNORECASE)
# Ids that are set apart from the first, and so are a remark on it or a column such as `referenced_works`.
_NESTED: Final = re.compile(
    r"""[0-9]\ \(                                       # W1 (W2)
    | [,;\t]\ ?"?\[['"]                                 # W1,['W2']
    | [,;\t]\ ?["\[] [^\s,;|"\]]{1,60} [\s,;|]          # W1,"W2; W3"
    | [,\t] [^\s,|]{1,60} \|                            # W1,W2|W3""",
    re.VERBOSE,
)


def starts_array(text: str) -> bool:
    """Whether a file starts with a JSON array of strings."""
    return _ARRAY_START.match(text) is not None


def starts_list(line: str) -> bool:
    """Whether a line starts with an id or a DOI."""
    return any(map(reference_in, words_in(line)[:1]))


def read_array(name: str, reader: FileReader) -> Iterator[Reference]:
    """Yield the works of a JSON array. Raises `Failure` if it is broken, or holds anything else."""
    text = reader.whole_text()
    if reader.text.damage:
        raise Failure(f"{name}: {reader.text.damage}.")
    try:
        items = msgspec.json.decode(text, type=list[str])
    except ValueError as problem:
        raise Failure(f"{name} is not a whole JSON array of ids or DOIs: {problem}.") from None
    for number, item in enumerate(items, 1):
        reference = reference_in(item)
        if not reference:
            raise Failure(f"{name}: item {number:,} of the array, {excerpt(item)}, is no id or DOI.")
        yield reference


def read_list(name: str, rows: Sequence[TableRow]) -> Iterator[tuple[int, Reference | None]]:
    """Yield each work with its line, and None for a line that names none.

    Every id counts if the lines hold nothing else. With other text they are a table that lacks its header,
    and only the id that starts a line counts. Raises `Failure` if they look like both.
    """
    with_several = 0  # The first such line.
    with_text = 0
    for row in rows:
        line = row.place.line
        words = words_in(row.text)
        found = [*map(reference_in, words)]
        if all(found) and not (len(found) > 1 and _NESTED.search(row.text)):
            yield from ((line, reference) for reference in found)
        elif row.problem:
            raise Failure(f"{name}:{line}: {row.problem}.")
        else:
            if found[0] or sum(map(bool, row.cells)) > 1:
                with_text = with_text or line
            yield line, found[0]
        if len(words) > 1 and _has_several(words, found):
            with_several = with_several or line
    if with_several and with_text:
        raise Failure(
            f"{name} may be a list or a table, since line {with_several} has several ids and line "
            f"{with_text} has other text. Leave only ids in it, or give the column of ids the heading `id`."
        )


def _has_several(words: Sequence[str], found: Sequence[Reference | None]) -> bool:
    """Whether a line names several works, even if one is mistyped. An id and a DOI may be one work."""
    ids = {
        each or word
        for word, each in zip(words, found, strict=True)
        if isinstance(each, str) or _LIKE_AN_ID.match(word)
    }
    return len(ids) > 1 or len({each for each in found if isinstance(each, Doi)}) > 1
