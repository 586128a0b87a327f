import pytest

from stream_app.records.keys import id_in_key
from stream_app.records.refusal import Refusal


@pytest.mark.parametrize(
    "key",
    [
        b"w7",
        b'"W7"',
        b"'W7'",
        b'"https:\\/\\/openalex.org\\/W7"\n',
        b'\xef\xbb\xbf{"id": "W7", "shard": 2}',
        b'{"schema":{"type":"string"},"payload":"W7"}',
        b'{"schema":{"type":"struct"},"payload":{"id":"W7"}}',
        b'\0\0\0\0\x09{"id":"W7"}',
        b"Struct{id=W7}",
        b"Struct{shard=2,id=https://openalex.org/W7}",
    ],
)
def test_a_key_names_its_work_however_it_was_serialised(key):
    assert id_in_key(key) == "W7"


@pytest.mark.parametrize(
    "key",
    [None, b"", b"7", b'["W7"]', b'{"id":7}', b'{"cites":"W7"}', b"Struct{grid=W7}", b"\xffW7", b"[" * 9999],
    ids=lambda key: repr(key)[:20],
)
def test_any_other_key_is_refused(key):
    with pytest.raises(Refusal, match="needs the id of the work to withdraw") as caught:
        id_in_key(key)
    assert caught.value.code == "bad_tombstone"
