"""JSON and event streams over HTTP, with no hidden time-out, retry or pool limit."""

import asyncio
import json
import time
from typing import Any, Protocol

import aiohttp
from langchain_core.runnables.config import var_child_runnable_config
from pydantic_core import from_json, to_json

from evothought.servers.failures import BusyError, CallError
from evothought.servers.limits import TIMEOUT_SECONDS
from evothought.servers.refusals import Refusal
from evothought.servers.remote.address import Address
from evothought.servers.remote.sessions import loop_session
from evothought.state import limits
from evothought.state.channels import Json
from evothought.state.private import event_parser

STALL_SECONDS = 600
"""The default time-out allows for a queue and for unseen thinking. A reply that has begun gets only this."""
CLOSING_SECONDS = 0.25
"""How long to wait for a finished stream to end, so that its connection can be used again."""
BEATS = (1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
"""The seconds between reads of a slow reply. They coincide, so that replies are read together."""
STREAM_BEAT = 1 / 16
"""The shortest that is worth pausing a stream for."""


class UnreachableError(BusyError):
    """No connection could be made."""


class NotJsonError(CallError):
    """The reply is broken, or is a web page."""


class Listener(Protocol):
    tokens: int
    live: bool
    """Whether someone reads the text as it comes."""

    def begin(self) -> None:
        """The server has answered with a stream."""

    def take(self, event: Json) -> bool:
        """Whether to go on."""


async def request(
    address: Address, route: str, body: Json | None, seconds: float, listener: Listener | None = None
) -> Any:
    """POST `body`, or GET without one. The reply's JSON, or None if it was a stream, which `listener` took.

    It times out after `seconds` of silence, and raises `Refusal` for whatever the server calls an error.
    Cancelling closes the connection, which frees the server's slot.
    """
    session = await loop_session()
    silence, began = _Silence(seconds), time.monotonic()
    data = None if body is None else aiohttp.BytesPayload(_written(body), content_type="application/json")
    # Timers and pooled connections outlive the call with a copy of its context, which holds its whole run.
    config = var_child_runnable_config.set(None)
    try:
        async with (
            silence.timeout,
            session.request(
                "GET" if body is None else "POST",
                address.url(route),
                data=data,
                headers=address.headers,
                proxy=address.proxy,
                ssl=address.trust or True,
                # aiohttp keeps only Authorization from another host.
                allow_redirects=address.headers.keys() <= {"authorization"},
            ) as response,
        ):
            silence.broken()
            if listener and not listener.live and (beat := _beat(began, silence)):
                await _rest(response, beat)
            if listener and response.status == 200 and response.content_type == "text/event-stream":
                return await _listen(response, listener, silence, address)
            content = bytearray()
            while chunk := await response.content.readany():
                silence.broken()
                content += chunk
                check_size(len(content))
    except aiohttp.ClientConnectorCertificateError as error:
        raise UnreachableError(
            f"The certificate of {address.shown} is not trusted ({error.certificate_error}). "
            "Name its authority's file with --ca-bundle, or with ca_bundle= in connect().",
            retry=False,
        ) from error
    except aiohttp.ClientHttpProxyError as error:  # Its text would give away the proxy's password.
        raise UnreachableError(f"The proxy answered {error.status} for {address.shown}.") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        where = f"{address.shown}{' through the proxy' if address.proxy else ''}"
        why = getattr(error, "strerror", None) or "no connection"
        raise UnreachableError(f"Cannot reach the model server at {where}. Is it running? ({why})") from error
    except TimeoutError as error:
        raise CallError(f"The model server was silent for {silence.seconds:g} s.") from error
    except aiohttp.ClientError as error:
        raise CallError(f"The connection to the model server broke ({type(error).__name__}).") from error
    finally:
        var_child_runnable_config.reset(config)
    if response.status >= 300:
        text = content.decode(errors="replace") or response.reason or ""
        raise Refusal(response.status, address.without_secrets(text), response.headers)
    if listener and content.startswith(b"data:"):  # A gateway has mislabelled the stream.
        return _Events(listener, address).feed(bytes(content))
    return _parsed(content, address)


def check_size(size: int) -> None:
    if size > limits.REPLY_BYTES:
        raise CallError(f"The reply passed the limit of {limits.REPLY_BYTES // 2**20} MB.", retry=False)


class _Silence:
    """A time-out that each sign of life puts off."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._clock = seconds, asyncio.get_running_loop().time
        self._good_until = self._clock() + seconds / 20
        self.timeout = asyncio.timeout_at(self._good_until + seconds)

    def broken(self) -> None:
        # A new timer for each token would be a good part of the token's cost.
        if (now := self._clock()) > self._good_until and not self.timeout.expired():
            self._good_until = now + self.seconds / 20
            self.timeout.reschedule(self._good_until + self.seconds)

    def allow(self, seconds: float) -> None:
        self.seconds, self._good_until = seconds, 0.0
        self.broken()


class _Events:
    def __init__(self, listener: Listener, address: Address) -> None:
        self._listener, self._address, self._parse = listener, address, event_parser()
        self._unparsed = 0
        self.done = self.unwanted = False
        listener.begin()

    def feed(self, chunk: bytes) -> None:
        self._unparsed += len(chunk)
        for name, data in self._parse(chunk):
            self._unparsed = 0
            if name == "error":
                raise Refusal(None, self._address.without_secrets(data))
            if data.startswith("[DONE]"):
                self.done = True
            elif data and name != "ping" and not self._listener.take(_parsed(data, self._address)):
                self.unwanted = True
                return
        if self._unparsed:
            check_size(self._unparsed)


async def _listen(
    response: aiohttp.ClientResponse, listener: Listener, silence: _Silence, address: Address
) -> None:
    events, began = _Events(listener, address), time.monotonic()
    while not events.unwanted and (chunk := await response.content.readany()):
        events.feed(chunk)
        if response.content.at_eof():
            return
        if events.done:
            if silence.seconds != CLOSING_SECONDS:
                silence.allow(CLOSING_SECONDS)
        elif silence.seconds == TIMEOUT_SECONDS and listener.tokens:
            silence.allow(STALL_SECONDS)
        else:
            silence.broken()
        hurried = listener.live or events.done or events.unwanted
        if not hurried and (beat := _beat(began, silence)) >= STREAM_BEAT:
            await _rest(response, beat)


def _beat(began: float, silence: _Silence) -> float:
    """Waking for each token or reply costs more than taking it in. Waiting delays the end by 2% at most."""
    longest = min((time.monotonic() - began) / 50, silence.seconds / 4)
    return next((beat for beat in BEATS if beat <= longest), 0.0) if longest >= BEATS[-1] else 0.0


async def _rest(response: aiohttp.ClientResponse, beat: float) -> None:
    """Let tokens gather in the socket. aiohttp would drop those it had read, if it then saw a break."""
    if wire := response.connection and response.connection.transport:
        wire.pause_reading()
    await asyncio.sleep(beat - time.monotonic() % beat)
    if wire:
        wire.resume_reading()


def _written(body: Json) -> bytes:
    try:
        return to_json(body)
    except ValueError:
        return json.dumps(body).encode()  # It is slower, but allows half a surrogate pair.


def _parsed(content: str | bytearray, address: Address) -> Any:
    try:
        value = from_json(content)
    except ValueError:
        try:
            value = json.loads(content)  # It takes three times as long, but allows half a surrogate pair.
        except (ValueError, RecursionError) as error:
            raise NotJsonError(f"The reply from {address.shown} was not complete JSON.") from error
    if isinstance(value, dict) and (value.get("error") or value.get("object") == "error"):
        raise Refusal(None, address.without_secrets(json.dumps(value.get("error") or value)))
    return value
