"""Taking a routed message apart again: into the record as it came, and where a policy put it."""

from typing import Final

import msgspec

from stream_app.messages import Headers, Message
from stream_app.routing.headers import REVISION_HEADER, SINCE_HEADER
from stream_app.routing.stamps import LOWEST_STAMP, stamped
from stream_app.triage.result import Route

# The last match is ours: `triage` comes last and has no member of that name, and strings escape quotes.
_TRIAGE: Final = b',"triage":'


class Routing(msgspec.Struct, gc=False):
    """The part of `triage` that says where a policy put the work."""

    policy: str
    route: Route
    previous_route: Route | None
    reasons: tuple[str, ...]
    lanes: tuple[str, ...] = ()


_decode: Final = msgspec.json.Decoder(Routing).decode


def routing_of(routed: bytes) -> Routing | None:
    """Read the `Routing` of a routed message's value. Returns None for a value that no worker wrote."""
    try:
        return _decode(routed[routed.rindex(_TRIAGE) + len(_TRIAGE) : -1])
    except ValueError:
        return None


def body_of(routed: bytes) -> bytes:
    """Return the record without its `triage`, byte for byte as the ledger knows it."""
    return routed[: routed.rindex(_TRIAGE)] + b"}"


def resubmission(routed: bytes, headers: Headers) -> Message:
    """Turn a routed message back into input, for the forwarding topic.

    It has the lowest stamp, so it can reroute the version in the ledger but cannot replace another. It is
    never larger than the original, which may have had no key and been at the size limit.
    """
    theirs = [(name, value) for name, value in headers if name not in (REVISION_HEADER, SINCE_HEADER)]
    return stamped(Message(None, body_of(routed), theirs), LOWEST_STAMP)
