"""Why a message is not a work."""

from enum import StrEnum


class Code(StrEnum):
    NOT_JSON = "not_json"
    MISSING_ID = "missing_id"
    INVALID_FIELD = "invalid_field"
    INCONSISTENT_PREDICTION = "inconsistent_prediction"
    TOO_LARGE = "too_large"
    BAD_TOMBSTONE = "bad_tombstone"


class Refusal(Exception):
    """Bad input, as opposed to a bug of ours. The message names the field and the cause."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def excerpt(value: object) -> str:
    """Quote a user's value in a message: short, on one line, and safe to encode."""
    text = repr(value[:80] if isinstance(value, str | bytes) else value)
    return text if len(text) <= 80 else f"{text[:77]}..."
