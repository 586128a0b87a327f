"""Bytes into text: encodings, line ends, gzip and pipes."""

import gzip
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.errors import Failure
from stream_app.files import text as text_module
from stream_app.files.sources import InputFile
from stream_app.files.text import BLOCK_BYTES, TextFile, read_text

TITLES = ["É", "à voir", "5 €", "Queen’s", "soft\xadhyphen ™", "CAFÉ\u00a0: ÉTÉ", "« Santé » et œuvres"]
FORMS = ["id;title\nW1;{}\n", '{{"id":"W1","title":"{}"}}\n', "TY  - JOUR\nTI  - {}\nER  - \n"]


def read(data, size=BLOCK_BYTES, encoding=None):
    """The text, and why it ends early."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "BLOCK_BYTES", size)
        Path(folder, "file").write_bytes(data)
        file = TextFile(InputFile.at(f"{folder}/file"), encoding)
        return "".join(file.blocks()), file.damage


def text_of(data, size=BLOCK_BYTES):
    text, damage = read(data, size)
    assert damage is None
    return text


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_short_files_with_few_accents(encoding):
    texts = [form.format(title) for form in FORMS for title in TITLES]
    assert [text_of(text.encode(encoding)) for text in texts] == texts


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.integers(1, 40))
def test_valid_utf8_is_never_misread_wherever_a_block_ends(title, size):
    text = f"id,title\nW1,{title}"
    assert text_of(text.encode(), size) == text


@pytest.mark.parametrize("zeros", [1, 3, 512])
@pytest.mark.parametrize("size", [9, BLOCK_BYTES])
@pytest.mark.parametrize("line", ["W1,Plain\n", '{"id": "W1", "title": "A plain title", "year": 2020}\n'])
def test_stray_zeros_do_not_decide_against_utf8(zeros, size, line):
    text = "id,title\n" + "\0" * zeros + line * 100 + "W2,Santé\n"
    assert text_of(text.encode(), size) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [BLOCK_BYTES - 1, 3 * BLOCK_BYTES + 5])
def test_the_first_accent_may_come_late(encoding, before):
    text = "x" * before + "été\n"
    assert text_of(text.encode(encoding))[before:] == "été\n"


@pytest.mark.parametrize("size", [1, BLOCK_BYTES])
def test_every_line_end_becomes_a_line_feed(size):
    assert text_of(b"a\r\nb\rc\nd\r", size) == "a\nb\nc\nd\n"


def test_the_text_before_the_cut_of_a_gzip_file_is_read():
    text = "".join(f"W{number}\n" for number in range(50_000))
    packed = gzip.compress(text.encode())
    start, damage = read(packed[:-20])
    assert damage == "the gzip data is cut off"
    assert len(text) - 100 < len(start) < len(text)
    assert text.startswith(start)


def test_half_a_surrogate_pair_is_damage():
    assert "UTF-7 text is damaged" in read(b"a+2D0-b", encoding="utf-7")[1]


def test_a_slow_pipe_passes_on_what_has_arrived():
    out, into = os.pipe()
    blocks = TextFile(InputFile.at(f"/dev/fd/{out}"), None).blocks()
    try:
        for line in ("W1,Plain\n", "W2,Santé\n", "W3,Été\n"):
            os.write(into, line.encode())
            assert next(blocks) == line
    finally:
        blocks.close()
        os.close(into)
        os.close(out)


def test_a_settings_file_that_does_not_decode_is_refused_by_its_line(tmp_path):
    (tmp_path / "policy.toml").write_bytes(b"[audit]\n# \x81\n")
    with pytest.raises(Failure, match=r"policy.toml:2: .* Save the file as UTF-8"):
        read_text(tmp_path / "policy.toml")
