"""One attempt to post a message. It uses urllib, which unlike urllib3 never logs the URL."""

from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPException
from typing import Final
from urllib import request
from urllib.parse import unquote, urlsplit

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry, make_headers

from toolvitals_jobs.alerts.settings import Route

_TIMEOUT_SECONDS: Final = 10
# The receiver will never take this message, or has gone for good.
_FINAL: Final = (400, 410, 413, 422)


@dataclass(frozen=True, slots=True)
class Attempt:
    status: int | None
    """None when no answer came."""
    detail: str
    """Safe to log: it holds neither the URL nor the answer's body."""
    retry_after: float = 0

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def hopeless(self) -> bool:
        return self.status in _FINAL

    @property
    def receiver_is_busy(self) -> bool:
        """Other messages would fare no better."""
        return self.status in (None, 429, 502, 503, 504) or self.retry_after > 0


def post(route: Route, body: bytes, headers: dict[str, str]) -> Attempt:
    url = urlsplit(route.url.get_secret_value())
    login, _, host = url.netloc.rpartition("@")
    if login:
        headers = headers | make_headers(basic_auth=unquote(login), basic_auth_encoding="utf-8")
    # No redirect handler: a redirected POST would arrive as a GET, and pass for a success.
    opener = request.OpenerDirector()
    for handler in (request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    if url.scheme == "https":
        opener.add_handler(request.ProxyHandler())
    try:
        with opener.open(
            request.Request(url._replace(netloc=host).geturl(), body, headers), timeout=_TIMEOUT_SECONDS
        ) as answer:
            status, wait = answer.status, answer.headers.get("Retry-After", "0")
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        return Attempt(None, getattr(cause, "strerror", None) or type(cause).__name__)
    with suppress(InvalidHeader, ValueError, OverflowError):
        return Attempt(status, f"HTTP {status}", Retry().parse_retry_after(wait))
    return Attempt(status, f"HTTP {status}")
