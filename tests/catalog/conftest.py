import pytest

from stream_app.catalog import columns


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    """So that a few works span several blocks. A command reads these too, since a cell names its slot."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_BLOCK_SLOTS", 4)
        yield
