"""What every request must pass before its body is read: who sent it, its size, and the queue."""

import asyncio
import hmac
import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zhcap.server import limits

_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refusal(error: HTTPException) -> JSONResponse:
    reason = error.detail.encode(errors="backslashreplace").decode()  # It may name a GBK file.
    return JSONResponse({"error": reason}, error.status_code, error.headers)


class Guard:
    """The page's own files hold nothing private, and are open to all, so it can ask for a token."""

    def __init__(self, app: ASGIApp, loopback: bool, token: str | None) -> None:
        self.app, self.loopback, self.token = app, loopback, token
        self.admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        try:
            self._check(scope["path"], headers)
        except HTTPException as error:
            return await refusal(error)(scope, receive, send_with_headers)
        self.admitted += 1
        try:
            return await self.app(scope, _bounded(receive, _most(headers)), send_with_headers)
        finally:
            self.admitted -= 1

    def _check(self, path: str, headers: Headers) -> None:
        is_page = path == "/" or path.startswith("/page/")
        if self.loopback:
            _check_sender(headers, is_page)
        if self.token and not is_page:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.encode(), self.token.encode())
            if not (right and scheme.lower() == "bearer"):
                advice = "this server needs its token; send 'Authorization: Bearer TOKEN'"
                raise HTTPException(401, advice, {"www-authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > _most(headers):
            raise _too_large(_most(headers))
        if self.admitted >= limits.MAX_QUEUE and not is_page:
            advice = f"{limits.MAX_QUEUE} requests are waiting already; try again in a moment"
            raise HTTPException(429, advice, {"retry-after": "2"})


def _check_sender(headers: Headers, is_page: bool) -> None:
    """Refuse cross-site requests and DNS rebinding, by which any web site can reach loopback."""
    host = headers.get("host", "")
    if not ((named := _HOST.fullmatch(host)) and is_loopback(named[1] or named[2])):
        raise HTTPException(403, "this server answers only to localhost; see --host")
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    own = f"http://{host}"
    if headers.get("origin", own) != own or (from_elsewhere and not is_page):
        raise HTTPException(403, "other web sites may not use this server; open its own page")


def _most(headers: Headers) -> int:
    is_json = "json" in headers.get("content-type", "").lower().partition(";")[0]
    return limits.MAX_JSON if is_json else limits.MAX_UPLOAD


def _bounded(receive: Receive, most: int) -> Receive:
    """A body that is sent in chunks declares no length, so it is counted as it comes."""
    size, unfinished = 0, True

    async def receive_within_limits() -> Message:
        nonlocal size, unfinished
        try:
            message = await asyncio.wait_for(receive(), limits.MAX_SILENCE if unfinished else None)
        except asyncio.TimeoutError as error:
            raise HTTPException(408, "the upload stalled; send it again") from error
        size, unfinished = size + len(message.get("body", b"")), message.get("more_body", False)
        if size > most:
            raise _too_large(most)
        return message

    return receive_within_limits


def _too_large(most: int) -> HTTPException:
    return HTTPException(413, f"the upload is over {most >> 20} MB; send less at once")
