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


class IdList:
    """Reads the lines of a list.

    Every id counts if the lines hold nothing else. With other text they are a table that lacks its header,
    and only the id that starts a line counts.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._several = ""  # Where the first line with several ids is, in words.
        self._text = ""

    def read(self, row: TableRow) -> list[Reference | None]:
        """List a line's works, or None alone. Raises `Failure` if it may be a list as well as a table."""
        line = row.place.line
        words = words_in(row.text)
        found = [*map(reference_in, words)]
        is_bare = all(found) and not (len(found) > 1 and _NESTED.search(row.text))
        if not is_bare and row.problem:
            raise Failure(f"{self._name}:{line}: {row.problem}.")
        if not is_bare and not self._text and (found[0] or sum(map(bool, row.cells)) > 1):
            other = words[found.index(None)] if None in found else row.text.strip()
            self._text = f"line {line} has other text, {excerpt(other)}"
        if len(words) > 1 and not self._several and _has_several(words, found):
            self._several = f"line {line} has several ids"
        if self._several and self._text:
            raise Failure(
                f"{self._name} may be a list or a table, since {self._several} and {self._text}. "
                "Leave only ids in it, or give the column of ids the heading `id`."
            )
        return found if is_bare else found[:1]


def _has_several(words: Sequence[str], found: Sequence[Reference | None]) -> bool:
    """Whether a line names several works, even if one is mistyped. An id and a DOI may be one work."""
    ids = {
        each or word
        for word, each in zip(words, found, strict=True)
        if isinstance(each, str) or _LIKE_AN_ID.match(word)
    }
    return len(ids) > 1 or len({each for each in found if isinstance(each, Doi)}) > 1
