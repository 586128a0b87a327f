"""The time of day. Code that needs it is given a `Clock`, so that a test can give it another."""

import time
from datetime import UTC, datetime


class Clock:
    """The system's clock. Timeouts and pauses use `time.monotonic` instead."""

    def seconds(self) -> float:
        """The time since 1970."""
        return time.time()

    def milliseconds(self) -> int:
        """The time since 1970, as in Kafka's timestamps."""
        return int(self.seconds() * 1000)

    def now(self) -> datetime:
        """The date and time in UTC."""
        return datetime.fromtimestamp(self.seconds(), UTC)
