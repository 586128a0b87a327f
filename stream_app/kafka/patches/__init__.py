"""Our patches to aiokafka. No other package uses its internals.

Each patch gives its reason, and the test in `tests/kafka/patches/` that fails without it. aiokafka is
pinned exactly. After changing the pin, here and in pyproject.toml, run those tests and `make chaos`.
"""

from typing import Final

import aiokafka

from stream_app.errors import Failure

_PINNED_VERSION: Final = "0.14.0"

if aiokafka.__version__ != _PINNED_VERSION:
    raise Failure(
        f"aiokafka {aiokafka.__version__} is installed, but metacan-stream relies on the internals of "
        f"{_PINNED_VERSION}. Install metacan-stream again, to get the version that it pins."
    )


def install() -> None:
    """Apply the patches that change aiokafka for the whole process. `kafka.clients` calls this once."""
    # Imported only after the check above.
    from stream_app.kafka.patches import batches, connections, fetching, metadata, producing

    for module in (batches, connections, fetching, metadata, producing):
        for owner, name, replacement in module.REPLACEMENTS:
            setattr(owner, name, replacement)
