"""The checkpoint: the row that says how far a partition has got, written with each of its transactions.

A worker resumes from the checkpoint, and not from its group's offsets, which can expire or be reset.
"""

from typing import Final

import msgspec

from stream_app.errors import Failure

STORED_FORMAT: Final = 2
"""The version of the checkpoint and the changelogs' rows. See docs/architecture.md."""
CHECKPOINT_KEY: Final = b"checkpoint"
START_ANEW: Final = "See “Starting anew” in docs/operations.md."


class _AnyCheckpoint(msgspec.Struct, frozen=True):
    """The one member that a checkpoint of any format has."""

    format: int


class Checkpoint(_AnyCheckpoint, frozen=True):
    """The position of one partition, and the topics for which that position and the rows are valid."""

    partitions: int
    offsets: dict[str, int]  # The next offset to read, by source topic.
    topic_ids: dict[str, str]  # Kafka's id of each topic. One that is deleted and created again gets another.


def decode_checkpoint(value: bytes) -> Checkpoint:
    """Decode a stored checkpoint. Raises `Failure` if it is in a format that this release does not know."""
    stored = msgspec.json.decode(value, type=_AnyCheckpoint).format
    if not 1 <= stored <= STORED_FORMAT:
        raise Failure(
            f"This deployment is stored in format {stored}, and this release reads "
            f"up to format {STORED_FORMAT}. Upgrade metacan-stream."
        )
    return msgspec.json.decode(value, type=Checkpoint)
