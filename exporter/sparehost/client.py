"""A typed client of a running exporter's API."""

import contextlib
import ssl
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from sparehost.config.settings import EXPORTER_ADDRESS, Settings
from sparehost.errors import ExporterError, InputError
from sparehost.reading.bounded import TooLargeError, read_body
from sparehost.reading.documents import read_token
from sparehost.report.activity import Failure, Fault, FaultResult
from sparehost.report.details import HostDetail
from sparehost.text import without_credentials
from sparehost.tls import client_context, no_tls

LARGEST_REPLY = 256 << 20
POLL_SECONDS = 0.2

_T = TypeVar("_T")


class ExporterClient:
    """Safe to share between threads. Every call raises ExporterError, with the HTTP status if there was one."""

    def __init__(
        self, url: str, token_file: Path | None = None, tls: ssl.SSLContext | None = None, timeout: float = 10
    ) -> None:
        self.shown_url = without_credentials(url)
        self._token_file = token_file
        base = parse_url(url, "exporter")
        self._authorization()
        tls = tls or (client_context(None) if base.scheme == "https" else no_tls())
        # Proxy variables are ignored, so that the token never reaches a proxy.
        self._http = httpx.Client(base_url=base, verify=tls, headers={"Accept-Encoding": "gzip"}, trust_env=False)
        self._timeout = timeout

    @classmethod
    def of(cls, settings: Settings, timeout: float = 10) -> Self:
        tls = client_context(settings.exporter_ca_file) if settings.exporter_ca_file else None
        return cls(settings.exporter or f"http://{EXPORTER_ADDRESS}", settings.api_token_file, tls, timeout)

    def get(self, path: str, shape: type[_T], **query: str | int) -> _T:
        """`path` follows /api/v1/."""
        return self._decode(*self.exchange("GET", f"/api/v1/{path}", query), shape)

    def host(self, name: str) -> HostDetail:
        return self.get(f"hosts/{path_segment(name)}", HostDetail)

    def inject(self, fault: Fault) -> FaultResult:
        return self._decode(*self.exchange("POST", "/api/v1/demo/faults", body=msgspec.json.encode(fault)), FaultResult)

    def exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str | int] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> tuple[int, bytes]:
        """The status and the body, whatever they are."""
        timeout = timeout or self._timeout
        try:
            headers = {**self._authorization(), **(headers or {})}
            with self._http.stream(method, path, params=query, content=body, headers=headers, timeout=timeout) as reply:
                # httpx's timeout starts again with every byte, so it never ends a trickle.
                deadline, encoding = time.monotonic() + timeout, reply.headers.get("Content-Encoding")
                return reply.status_code, read_body(reply.iter_raw(), encoding, LARGEST_REPLY, deadline)
        except TooLargeError as error:
            raise ExporterError(f"the exporter at {self.shown_url} sent {error} in one reply") from error
        except (httpx.HTTPError, httpx.InvalidURL, InputError, TimeoutError) as error:
            raise ExporterError(f"cannot reach the exporter at {self.shown_url}: {error}") from error

    def close(self) -> None:
        self._http.close()

    def _authorization(self) -> dict[str, str]:
        """Read for each call, so that the token can be rotated."""
        return {"Authorization": f"Bearer {read_token(self._token_file)}"} if self._token_file else {}

    def _decode(self, status: int, content: bytes, shape: type[_T]) -> _T:
        try:
            if status == 200:
                return msgspec.json.decode(content, type=shape)
            message = msgspec.json.decode(content, type=Failure).error
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ExporterError(f"{self.shown_url} answered {status}, and not as a sparehost exporter does") from error
        raise ExporterError(message, status)


def polled(ask: Callable[[], _T], is_ready: Callable[[_T], bool], seconds: float) -> _T:
    """For what the exporter works out in the background. After `seconds` or Ctrl-C, the last answer is the result."""
    deadline, answer = time.monotonic() + seconds, ask()
    with contextlib.suppress(KeyboardInterrupt):
        while not is_ready(answer) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            answer = ask()
    return answer


def parse_url(text: str, service: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        if (url := httpx.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise InputError(f"the {service} URL {without_credentials(text)!r} is not of the form http://host:port")


def path_segment(name: str) -> str:
    """Dots are quoted too, or a host named `..` would climb the path."""
    return quote(name, safe="").replace(".", "%2E")
