"""The error for a message that is not a valid record, and the limits that a record must keep to."""

from enum import StrEnum
from typing import Final

# A record that passes any of these limits is refused as `too_large`.
MAX_RECORD_BYTES: Final = 512 * 1024  # Key, value and headers together.
MAX_NESTING: Final = 200  # Enforced by pydantic's JSON parser.
MAX_NAME_LENGTH: Final = 1_000  # For a venue or an institution, because its name becomes a table's key.
MAX_LABEL_LENGTH: Final = 200  # For a label or a model version, which also become keys.
MAX_INSTITUTIONS: Final = 10_000
MAX_LIST_LENGTH: Final = 1_000  # For a score vector, a list of categories, or `direct_labels`.


class Code(StrEnum):
    """The kinds of refusal. A dead letter carries one in its `metacan.error.code` header."""

    NOT_JSON = "not_json"
    MISSING_ID = "missing_id"
    INVALID_FIELD = "invalid_field"
    INCONSISTENT_PREDICTION = "inconsistent_prediction"
    TOO_LARGE = "too_large"
    BAD_TOMBSTONE = "bad_tombstone"
    NOT_A_WORK = "not_a_work"
    PARTIAL_RECORD = "partial_record"


class Refusal(Exception):
    """An error in the input, and not a bug in the service. The message names the field and the cause."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def excerpt(value: object) -> str:
    """Quote a user's value for an error message, so that it is short, on one line, and safe to encode."""
    text = repr(value[:80] if isinstance(value, str | bytes) else value)
    return text if len(text) <= 80 else f"{text[:77]}..."
