"""How far a restore has got, as its status messages on the policy topic tell.

The value of each message is the backup's checksum, and a header names the run that wrote it.
"""

from enum import IntEnum
from typing import Final

from stream_app.messages import KafkaRecord

HALF_RESTORED: Final = (
    "This deployment is only partly restored. If `metacan-stream restore` is not running now, "
    "run it again with the same file to finish it."
)

RUN_HEADER: Final = "metacan.run"
CLAIMED: Final = b"restore-claimed"
RELEASED: Final = b"restore-released"
WRITING: Final = b"restore-writing"
WRITTEN: Final = b"restore-written"
FINISHED: Final = b"restored"


class RestoreStage(IntEnum):
    """The stages of a restore. It goes back to `WRITING` only if a later run finds messages missing."""

    NONE = 0
    WRITING = 1
    ROUTING = 2
    FINISHED = 3


_STAGES: Final = {
    CLAIMED: RestoreStage.WRITING,
    RELEASED: RestoreStage.WRITING,
    WRITING: RestoreStage.WRITING,
    WRITTEN: RestoreStage.ROUTING,
    FINISHED: RestoreStage.FINISHED,
}


class RestoreStatus:
    """The state of the restore under one prefix."""

    def __init__(self) -> None:
        self.stage = RestoreStage.NONE
        self.checksum: str | None = None
        """The checksum of the first backup to be restored here. Messages about any other are ignored."""
        self.claims: list[bytes | None] = []
        """The runs that have claimed the prefix, in their order."""
        self.released: set[bytes | None] = set()
        """The runs that will write no more."""

    @property
    def is_unfinished(self) -> bool:
        """Whether a restore has begun and not finished."""
        return self.stage in (RestoreStage.WRITING, RestoreStage.ROUTING)

    def apply(self, record: KafkaRecord) -> None:
        """Take in the next message of the policy topic, if it is about a restore."""
        if record.key not in _STAGES:
            return
        checksum = (record.value or b"").decode(errors="replace")
        self.checksum = self.checksum or checksum
        if checksum != self.checksum:
            return
        stage = _STAGES[record.key]
        self.stage = stage if record.key == WRITING else max(self.stage, stage)
        run = dict(record.headers).get(RUN_HEADER)
        if record.key == CLAIMED:
            self.claims.append(run)
        elif record.key != WRITING:
            self.released.add(run)
