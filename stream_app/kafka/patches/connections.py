"""Patches to aiokafka's connections: they renew SASL sessions, and tell why they could not be made."""

# mypy: allow-untyped-calls

import asyncio
import errno
import functools
import logging
import math
import time
from collections.abc import Awaitable
from typing import Any, Final

from aiokafka import conn, errors
from aiokafka.protocol.admin import SaslAuthenticateRequest, SaslHandShakeRequest

from stream_app.errors import too_many_open_files

log = logging.getLogger(__name__)

_RENEW_AFTER: Final = 0.7  # Of a session's lifetime. That leaves time for requests behind a slow one.
_MIN_RENEWAL_SECONDS: Final = 1.0  # A broker refuses to authenticate a connection more often than this.


class _RenewingConnection(conn.AIOKafkaConnection):
    """A connection that renews its SASL session, as KIP-368 describes.

    A broker ends a session after `connections.max.reauth.ms`, or when its token expires, by dropping the
    connection at the next request. aiokafka takes that for an outage, and some requests are never retried.

    Test: `test_a_connection_outlives_its_sessions`.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._renew_at = math.inf
        self._renewing = asyncio.Lock()

    async def connect(self) -> Any:
        """Warn if the process may open no more sockets, which aiokafka takes for a broker that is down.

        Test: `test_running_out_of_sockets_is_logged`.
        """
        try:
            return await super().connect()
        except OSError as error:
            if error.errno == errno.EMFILE:
                _warn_once(too_many_open_files())
            raise

    def send(self, request: Any, expect_response: bool = True) -> Any:
        if isinstance(request, SaslAuthenticateRequest):
            return self._check_authentication(super().send(request))
        if time.monotonic() < self._renew_at or isinstance(request, SaslHandShakeRequest):
            return super().send(request, expect_response)
        return self._send_in_new_session(request, expect_response)

    async def _send_in_new_session(self, request: Any, expect_response: bool) -> Any:
        async with self._renewing:  # No other request may come between the steps of an authentication.
            if time.monotonic() >= self._renew_at:
                await self._renew()
            answer = super().send(request, expect_response)
        return await answer

    async def _renew(self) -> None:
        try:
            await self._do_sasl_handshake()
        except BaseException as error:
            self.close()  # Half an authentication leaves it useless, also after a cancellation.
            if isinstance(error, errors.KafkaError | OSError):
                raise errors.KafkaConnectionError("the session could not be renewed") from error
            raise

    async def _check_authentication(self, answer: Awaitable[Any]) -> Any:
        """Note how long the session lasts. Raise for a refused token, which aiokafka takes for accepted.

        Test: `test_a_refused_token_fails_the_connection`.
        """
        response = await answer
        if self._sasl_mechanism == "OAUTHBEARER" and response.sasl_auth_bytes:  # RFC 7628, 3.2.2.
            raise errors.SaslAuthenticationFailed
        if lifetime_ms := getattr(response, "session_lifetime_ms", 0):  # Version 0 has no such field.
            self._renew_at = time.monotonic() + max(_RENEW_AFTER * lifetime_ms / 1000, _MIN_RENEWAL_SECONDS)
        return response


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


REPLACEMENTS: Final = [(conn, "AIOKafkaConnection", _RenewingConnection)]
