"""What one record may cost. Past any of these it is refused as `too_large`."""

from typing import Final

MAX_RECORD_BYTES: Final = 512 * 1024  # Key, value and headers together.
MAX_NESTING: Final = 200  # Enforced by pydantic's JSON parser.
MAX_NAME_LENGTH: Final = 1_000  # A venue or an institution, which becomes a table's key.
MAX_LABEL_LENGTH: Final = 200  # A label or a model version, likewise.
MAX_INSTITUTIONS: Final = 10_000
MAX_LIST_LENGTH: Final = 1_000  # A score vector, a list of categories, `direct_labels`.
