"""Why a message is not a work."""

from enum import StrEnum
from typing import Final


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


# What one record may cost. Past any of these it is refused as `too_large`.

MAX_RECORD_BYTES: Final = 512 * 1024  # Key, value and headers together.
MAX_NESTING: Final = 200  # Enforced by pydantic's JSON parser.
MAX_NAME_LENGTH: Final = 1_000  # A venue or an institution, which becomes a table's key.
MAX_LABEL_LENGTH: Final = 200  # A label or a model version, likewise.
MAX_INSTITUTIONS: Final = 10_000
MAX_LIST_LENGTH: Final = 1_000  # A score vector, a list of categories, `direct_labels`.
