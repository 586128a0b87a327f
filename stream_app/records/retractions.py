"""When a work counts as retracted. The rule, the stats and the filter all go by this."""

from typing import Any, Final, Protocol

_GRAVE_NOTICES: Final = frozenset({"retraction", "expression of concern"})


class Retractable(Protocol):
    """The members of a record that tell of a retraction."""

    is_retracted: bool | None

    @property
    def retraction(self) -> Any:
        """None, or a notice with a `nature`."""


def is_retracted(work: Retractable) -> bool:
    """Whether the work is marked as retracted, or has a retraction notice or an expression of concern."""
    if work.is_retracted:
        return True
    return work.retraction is not None and (work.retraction.nature or "").strip().lower() in _GRAVE_NOTICES
