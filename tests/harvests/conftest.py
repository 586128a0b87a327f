import pytest

from stream_app.cli.record_files import read_files
from stream_app.records.refusal import Refusal


@pytest.fixture
def read(tmp_path, capsys):
    """The titles in some paths or contents, with None for a refusal, and what was said."""

    def titles(*files, encoding=None):
        for number, content in enumerate(files):
            if isinstance(content, bytes):
                (tmp_path / f"file{number}").write_bytes(content)
        names = [f"file{n}" if isinstance(each, bytes) else each for n, each in enumerate(files)]
        reading = read_files([str(tmp_path / name) for name in names], encoding)
        parsed = [record for batch in reading.batches() for _, record in reading.validate(batch)]
        found = [None if isinstance(record, Refusal) else record.work.title for record in parsed]
        assert (reading.records, reading.refused) == (len(found), found.count(None))
        return found, capsys.readouterr().err.replace(f"{tmp_path}/", "")

    return titles
