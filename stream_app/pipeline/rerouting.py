"""A routed record, read back so that it can meet a new policy."""

from typing import Final

import msgspec

from stream_app.pipeline.messages import LOWEST_STAMP, REVISION_HEADER, Headers, Message, stamped
from stream_app.triage.result import Route

# It is the last member, and holds no other of its name. In a string the quotes would be escaped.
_TRIAGE: Final = b',"triage":'


class Routing(msgspec.Struct, gc=False):
    """The part of `triage` that says where a policy put the work."""

    policy: str
    route: Route
    previous_route: Route | None


_decode: Final = msgspec.json.Decoder(Routing).decode


def routing_of(routed: bytes) -> Routing | None:
    """None for a value that no worker wrote."""
    try:
        return _decode(routed[routed.rindex(_TRIAGE) + len(_TRIAGE) : -1])
    except ValueError:
        return None


def resubmission(routed: bytes, headers: Headers) -> Message:
    """For the forwarding topic. It can route anew the version that is held, and can replace no other.

    It is never larger than the message that came in, which may have had no key and been at the limit.
    """
    body = routed[: routed.rindex(_TRIAGE)] + b"}"
    theirs = [header for header in headers if header[0] != REVISION_HEADER]
    return stamped((None, body, theirs), LOWEST_STAMP)
