"""Edited workbooks, and what the readers find in some text, which arrives `size` bytes at a time."""

import io
import json
import tempfile
import zipfile
from pathlib import Path

import pytest

from stream_app.files import text as text_module
from stream_app.files.text import BLOCK_BYTES
from stream_app.harvests.files import FileReading
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal


def edited(book, edits):
    """A workbook with these replacements in its XML."""
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            for before, after in edits.items():
                xml = xml.replace(before, after)
            new.writestr(name, xml)
    return out.getvalue()


def merged(book, *ranges):
    cells = "".join(f'<mergeCell ref="{each}"/>' for each in ranges)
    return edited(book, {"</sheetData>": f"</sheetData><mergeCells>{cells}</mergeCells>"})


def strict(book):
    """The same workbook in Strict Open XML."""
    usual, purl = "http://schemas.openxmlformats.org", "http://purl.oclc.org/ooxml"
    parts = ("spreadsheetml/2006/main", "officeDocument/2006/relationships")
    return edited(book, {f"{usual}/{part}": f"{purl}/{part.replace('2006/', '')}" for part in parts})


def _batches_in(text, size):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "BLOCK_BYTES", size)
        path = Path(folder, "file")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(FileReading([str(path)], None, warn=print, inform=print).batches())


def raw_records_in(text, size=BLOCK_BYTES):
    return [raw for batch in _batches_in(text, size) for raw in batch.records]


def warnings_in(text, size=BLOCK_BYTES):
    return [warning for batch in _batches_in(text, size) for warning in batch.warnings]


def _refusal_of(raw):
    try:
        raw.parse()
    except Refusal as refusal:
        with pytest.raises(Refusal):  # Or the worker would accept what the reader refused.
            parse_record(raw.value)
        return refusal
    return None


def records_in(text, size=BLOCK_BYTES):
    return [json.loads(raw.value) for raw in raw_records_in(text, size) if not _refusal_of(raw)]


def refusals_in(text, size=BLOCK_BYTES):
    refusals = ((raw, _refusal_of(raw)) for raw in raw_records_in(text, size))
    return [f"{raw.place}: {refusal.code}: {refusal.message}" for raw, refusal in refusals if refusal]
