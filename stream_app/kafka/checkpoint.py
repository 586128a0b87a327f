"""How far a partition has got. It is written with every transaction, beside the rows that it describes.

It outranks the consumer group's offsets, which can expire or be reset.
"""

from typing import Final

import msgspec

from stream_app.errors import Failure

# Covers the checkpoint, every changelog's rows and the state folder.
STORED_FORMAT: Final = 1
CHECKPOINT_KEY: Final = b"checkpoint"


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class Checkpoint(_Versioned, frozen=True):
    partitions: int
    offsets: dict[str, int]  # The next offset to read, by source topic.
    topic_ids: dict[str, str]  # The topics that the offsets and rows are true of.


def decode_checkpoint(value: bytes) -> Checkpoint:
    stored = msgspec.json.decode(value, type=_Versioned).format
    if stored != STORED_FORMAT:
        raise Failure(
            f"This deployment is stored in format {stored}, and this release reads format {STORED_FORMAT}. "
            "Upgrade metacan-stream."
        )
    return msgspec.json.decode(value, type=Checkpoint)
