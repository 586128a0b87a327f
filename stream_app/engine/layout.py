"""The topics that an app reads and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stream_app.kafka.topics import TopicSpec


@dataclass(frozen=True)
class Layout:
    group: str
    specs: Sequence[TopicSpec]
    """Every topic that a transaction touches. The first one's partition count is the deployment's."""
    checkpoint_table: str
    trimmed: str
    """A source that only we write to, and that is emptied as it is read."""
    sources: Sequence[str] = ()
    changelogs: Mapping[str, str] = field(default_factory=dict)
    """By table."""
