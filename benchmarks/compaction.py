"""What the broker's folder says of its topics. No Kafka request tells how far compaction has got."""

from pathlib import Path

from stream_app.kafka.topics import TopicSpec


def is_compacted(logs: Path, topic: TopicSpec) -> bool:
    """Whether Kafka's cleaner, by its own rule, has nothing left to do on any partition."""
    checkpoints = (line.split() for line in (logs / "cleaner-offset-checkpoint").read_text().splitlines()[2:])
    clean_before = {f"{name}-{partition}": int(offset) for name, partition, offset in checkpoints}
    for folder in logs.glob(f"{topic.name}-*"):
        try:
            closed = {int(file.stem): file.stat().st_size for file in sorted(folder.glob("*.log"))[:-1]}
        except FileNotFoundError:  # The cleaner is at work.
            return False
        dirty = sum(size for offset, size in closed.items() if offset >= clean_before.get(folder.name, 0))
        if dirty > float(topic.config.get("min.cleanable.dirty.ratio", 0.5)) * sum(closed.values()):
            return False
    return True


def megabytes(folder: Path, pattern: str) -> float:
    total = 0
    for file in folder.glob(pattern):
        try:
            total += file.stat().st_size
        except FileNotFoundError:
            continue
    return total / 1e6
