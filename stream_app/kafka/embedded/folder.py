"""The files through which commands share one broker."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BrokerFolder:
    path: Path

    @property
    def users(self) -> Path:
        """Each command holds this shared. The keeper stops Kafka when it can take it exclusively."""
        return self.path / "users.lock"

    @property
    def starting(self) -> Path:
        """Held by the one command that is deciding whether to start a keeper."""
        return self.path / "starting.lock"

    @property
    def running(self) -> Path:
        """Held by the keeper for as long as it lives."""
        return self.path / "running.lock"

    @property
    def port_file(self) -> Path:
        """Outlives the broker, so that the next start has the same address if it can."""
        return self.path / "port"

    def port(self) -> int:
        text = self.port_file.read_text() if self.port_file.exists() else ""
        return int(text) if text.isdigit() else 0
