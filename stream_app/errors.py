"""Errors that are written for the person at the terminal."""


class Failure(Exception):
    """Something that a retry cannot mend. Its message names the cause and says what to do."""


class Unavailable(Failure):
    """Kafka did not answer. A command gives up; a running worker tries again."""
