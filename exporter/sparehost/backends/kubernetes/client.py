"""The connection to a cluster. The `kubernetes` package does the authentication; replies stay plain dicts.

Every reply is read within a limit of size and of time.
"""

import contextlib
import re
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import urllib3
from kubernetes import client, config

from sparehost.errors import ClusterError, InputError
from sparehost.text import shortened, without_credentials

PAGE_SIZE = 500
REQUEST_TIMEOUT = 30.0
MOST_PAGES = 4_000
WATCH_SECONDS = 5
"""The server ends each watch after this time, which is the only sign of life that a quiet one gives."""
SILENCE_SECONDS = 15

_SERVICE_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_MOST_THROTTLED_TRIES = 4

_T = TypeVar("_T")

LARGEST_REPLY = 128 << 20
"""Bytes. A page of 500 resources may then average 256 KiB each."""
LARGEST_EVENT = 8 << 20
"""Bytes. etcd stores no resource above 1.5 MiB by default."""

_CHUNK = 1 << 18

Resource = dict[str, Any]
Query = Mapping[str, object]
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class _ListMetadata(msgspec.Struct):
    version: str = msgspec.field(name="resourceVersion")
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct):
    """Both fields are required, so that no other reply passes for an empty list."""

    items: list[msgspec.Raw] | None
    metadata: _ListMetadata


class _Event(msgspec.Struct):
    type: str
    object: Resource


class Cluster:
    """The namespace and the shard say which Lease, ConfigMap and reservations are this connection's own."""

    def __init__(
        self, kubeconfig: Path | None, context: str | None = None, namespace: str | None = None, shard: str = ""
    ) -> None:
        """Without a kubeconfig, use the pod's service account. The user's own kubeconfig is never implied."""
        configuration = client.Configuration()
        own_namespace = _load(configuration, kubeconfig, context)
        self.namespace = namespace or own_namespace or "default"
        if not re.fullmatch(r"[a-z0-9-]{1,63}", self.namespace):
            raise InputError(f"{self.namespace!r} is not a valid namespace")
        self.shard = shard
        # A write that is sent again could land twice, or after the lease has ended.
        configuration.retries = urllib3.Retry(
            connect=0, read=1, status=0, other=0, allowed_methods=["GET"], respect_retry_after_header=False
        )
        configuration.connection_pool_maxsize = 8
        self.address = without_credentials(configuration.host)
        self._api = client.ApiClient(configuration)
        self._watches: set[urllib3.BaseHTTPResponse] = set()
        self._lock = threading.Lock()

    def request(
        self,
        method: str,
        path: str,
        body: Resource | None = None,
        query: Query | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Resource:
        """Raises ClusterError, with the HTTP status if there was one. No write is sent after `timeout`."""
        if method in ("POST", "PUT"):
            query = {**(query or {}), "fieldValidation": "Strict", "fieldManager": "sparehost"}
        return self._exchange(Resource, method, path, body, query or {}, timeout)

    def apply(self, path: str, body: Resource, manager: str, *, dry_run: bool = False) -> Resource:
        """Server-side apply, which takes over the fields that other managers hold."""
        query = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
        return self.request("PATCH", path, body, query | ({"dryRun": "All"} if dry_run else {}))

    def find(self, path: str, timeout: float = REQUEST_TIMEOUT) -> Resource | None:
        try:
            return self.request("GET", path, timeout=timeout)
        except ClusterError as error:
            if error.status == 404:
                return None
            raise

    def pages(self, path: str, size: int | None = None) -> Iterator[tuple[Iterator[Resource], str]]:
        """Each page of one consistent list, with the version to watch from."""
        query: dict[str, object] = {"limit": size or PAGE_SIZE}
        for _ in range(MOST_PAGES):
            page = self._exchange(_Page, "GET", path, None, query, REQUEST_TIMEOUT)
            yield self._one_by_one(page.items or []), page.metadata.version
            if not page.metadata.next_page:
                return
            if page.metadata.next_page == query.get("continue"):
                break
            query["continue"] = page.metadata.next_page
        raise ClusterError(f"the cluster at {self.address} does not end its list of {path.rpartition('/')[2]}")

    def watch(self, path: str, version: str) -> Iterator[tuple[str, Resource]]:
        """Events after a version, until the server ends the watch. A version too old gives status 410."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        with self._translated_errors():
            deadline = time.monotonic() + SILENCE_SECONDS
            response = self._open("GET", path, None, query | {"timeoutSeconds": WATCH_SECONDS}, deadline)
            with self._lock:
                self._watches.add(response)
            try:
                for line in self._lines(response):
                    event = msgspec.json.decode(line, type=_Event)
                    if event.type == "ERROR":
                        raise ClusterError(shortened(str(event.object.get("message"))), event.object.get("code"))
                    yield event.type, event.object
            finally:
                with self._lock:
                    self._watches.discard(response)
                response.close()

    def close(self) -> None:
        """Interrupt all watches."""
        with self._lock:
            watches = list(self._watches)
        for response in watches:
            with contextlib.suppress(OSError, RuntimeError, ValueError):
                response.shutdown()

    def _one_by_one(self, items: list[msgspec.Raw]) -> Iterator[Resource]:
        """Decoding a whole page at once costs more in garbage collection than in decoding."""
        decode = msgspec.json.Decoder(Resource).decode
        with self._translated_errors():
            yield from map(decode, items)

    def _exchange(
        self, shape: type[_T], method: str, path: str, body: Resource | None, query: Query, timeout: float
    ) -> _T:
        deadline = time.monotonic() + timeout
        with self._translated_errors():
            response = self._open(method, path, body, query, deadline)
            return msgspec.json.decode(self._read(response, deadline), type=shape)

    def _read(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytearray:
        content = bytearray()
        with contextlib.closing(response):
            while chunk := response.read1(_CHUNK):
                content += chunk
                if len(content) > LARGEST_REPLY:
                    raise self._too_large("a reply", LARGEST_REPLY)
                if time.monotonic() > deadline:
                    raise ClusterError(f"the cluster at {self.address} sent its reply too slowly")
        return content

    def _lines(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        rest = b""
        while chunk := response.read1(_CHUNK):
            *complete, rest = (rest + chunk).split(b"\n")
            yield from filter(None, complete)
            if len(rest) > LARGEST_EVENT:
                raise self._too_large("an event", LARGEST_EVENT)
        if rest:
            yield rest

    def _too_large(self, what: str, limit: int) -> ClusterError:
        return ClusterError(f"{what} from the cluster at {self.address} is over the limit of {limit >> 20} MiB")

    def _open(
        self, method: str, path: str, body: Resource | None, query: Query, deadline: float
    ) -> urllib3.BaseHTTPResponse:
        content_type = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        for tries in range(1, _MOST_THROTTLED_TRIES + 1):
            prepared = self._api.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
            )
            if (left := deadline - time.monotonic()) <= 0:
                raise ClusterError(f"a request to the cluster at {self.address} timed out")
            response: urllib3.BaseHTTPResponse = self._api.call_api(*prepared, _request_timeout=left).response
            if response.status < 300:
                return response
            message, pause = _message_of(self._read(response, deadline)), _pause(response, tries)
            if response.status != 429 or tries == _MOST_THROTTLED_TRIES or time.monotonic() + pause >= deadline:
                break
            time.sleep(pause)
        raise ClusterError(f"the cluster at {self.address} answered {response.status}: {message}", response.status)

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError, client.ApiException, config.ConfigException) as error:
            cause = shortened(str(getattr(error, "reason", None) or error).rpartition("): ")[2])
            raise ClusterError(f"cannot reach the cluster at {self.address}: {cause}") from error
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ClusterError(f"{self.address} did not answer as a Kubernetes API server does") from error


def _load(configuration: client.Configuration, kubeconfig: Path | None, context: str | None) -> str | None:
    """Fill in the configuration, and return its namespace."""
    if kubeconfig is None:
        try:
            config.load_incluster_config(client_configuration=configuration)
            return _SERVICE_ACCOUNT_NAMESPACE.read_text().strip()
        except (config.ConfigException, OSError) as error:
            raise InputError(
                f"no --kubeconfig is given, and there is no service account to use instead: {error}"
            ) from error
    if not kubeconfig.is_file():
        raise InputError(f"{kubeconfig}: no such kubeconfig file")
    try:
        config.load_kube_config(str(kubeconfig), context, configuration, persist_config=False)
        contexts, current = config.list_kube_config_contexts(str(kubeconfig))
    except Exception as error:  # The loader raises whatever it meets, and its messages may quote a secret.
        wanted = f"the context {context!r}" if context else "a current context"
        raise InputError(f"{kubeconfig}: not a usable kubeconfig with {wanted} ({type(error).__name__})") from None
    chosen = next((entry for entry in contexts if entry["name"] == context), current)
    namespace: str | None = chosen["context"].get("namespace")
    return namespace


def _pause(throttled: urllib3.BaseHTTPResponse, tries: int) -> float:
    asked = throttled.headers.get("Retry-After", "")
    return float(asked) if re.fullmatch(r"[0-9]{1,6}", asked) else 0.25 * 2.0**tries


def _message_of(refusal: bytearray) -> str:
    try:
        return shortened(str(msgspec.json.decode(refusal, type=Resource)["message"]), 300)
    except (ValueError, msgspec.DecodeError, RecursionError, KeyError):
        return shortened(refusal[:1000].decode(errors="replace"))


def uptime() -> float:
    """The clock for leases and watches. Unlike `time.monotonic` on Linux, it counts suspended time."""
    return time.clock_gettime(_CLOCK)
