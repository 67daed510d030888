"""The connection to a cluster. The `kubernetes` package does the authentication; replies stay plain dicts."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import urllib3
from kubernetes import client, config

from sparehost.errors import ClusterError, InputError
from sparehost.text import shortened, without_credentials

PAGE_SIZE = 500
REQUEST_TIMEOUT = 30.0
WATCH_SECONDS = 30

_SERVICE_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_MOST_THROTTLED_TRIES = 4

Resource = dict[str, Any]


class Cluster:
    def __init__(self, kubeconfig: Path | None, context: str | None = None, namespace: str | None = None) -> None:
        """Without a kubeconfig, use the pod's service account. The user's own kubeconfig is never implied."""
        configuration = client.Configuration()
        own_namespace = _load(configuration, kubeconfig, context)
        self.namespace = namespace or own_namespace or "default"
        if not re.fullmatch(r"[a-z0-9-]{1,63}", self.namespace):
            raise InputError(f"{self.namespace!r} is not a valid namespace")
        configuration.retries = urllib3.Retry(connect=1, read=1, status=0, other=0, respect_retry_after_header=False)
        configuration.connection_pool_maxsize = 8
        self.address = without_credentials(configuration.host)
        self._api = client.ApiClient(configuration)
        self._watches: set[urllib3.BaseHTTPResponse] = set()
        self._lock = threading.Lock()

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, object] | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Resource:
        """Raises ClusterError, with the HTTP status if there was one."""
        if method in ("POST", "PUT"):
            query = {**(query or {}), "fieldValidation": "Strict", "fieldManager": "sparehost"}
        with self._translated_errors():
            response = self._open(method, path, body, query or {}, timeout)
            return msgspec.json.decode(response.read(), type=Resource)

    def apply(self, path: str, body: Mapping[str, Any], manager: str, *, dry_run: bool = False) -> Resource:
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

    def pages(self, path: str) -> Iterator[tuple[list[Resource], str]]:
        """Each page of one consistent list, with the version to watch from."""
        query: dict[str, object] = {"limit": PAGE_SIZE}
        while True:
            page = self.request("GET", path, query=query)
            yield page.get("items") or [], page["metadata"]["resourceVersion"]
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def watch(self, path: str, version: str) -> Iterator[tuple[str, Resource]]:
        """Events after a version, until the server ends the watch. A version too old gives status 410."""
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        with self._translated_errors():
            # The read timeout ends a watch whose server has gone silent.
            response = self._open("GET", path, None, query | {"timeoutSeconds": WATCH_SECONDS}, WATCH_SECONDS + 10)
            with self._lock:
                self._watches.add(response)
            try:
                for line in _lines(response):
                    event = msgspec.json.decode(line, type=Resource)
                    if event["type"] == "ERROR":
                        raise ClusterError(shortened(event["object"].get("message", "")), event["object"].get("code"))
                    yield event["type"], event["object"]
            finally:
                with self._lock:
                    self._watches.discard(response)
                response.close()

    def close(self) -> None:
        """Interrupt all watches."""
        with self._lock:
            for response in self._watches:
                with contextlib.suppress(OSError, RuntimeError, ValueError):
                    response.shutdown()

    def _open(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None,
        query: Mapping[str, object],
        timeout: float,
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
            response: urllib3.BaseHTTPResponse = self._api.call_api(*prepared, _request_timeout=timeout).response
            if response.status < 300:
                return response
            message = _message(response.read())
            if response.status != 429 or tries == _MOST_THROTTLED_TRIES:
                break
            time.sleep(0.25 * 2**tries)
        raise ClusterError(f"the cluster at {self.address} answered {response.status}: {message}", response.status)

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError, client.ApiException, config.ConfigException) as error:
            cause = shortened(str(getattr(error, "reason", None) or error).rpartition("): ")[2])
            raise ClusterError(f"cannot reach the cluster at {self.address}: {cause}") from error
        except msgspec.DecodeError as error:
            raise ClusterError(f"{self.address} did not answer as a Kubernetes API server does") from error


def _load(configuration: client.Configuration, kubeconfig: Path | None, context: str | None) -> str | None:
    """Fill in the configuration, and return its namespace."""
    if kubeconfig is None:
        try:
            config.load_incluster_config(client_configuration=configuration)
            return _SERVICE_ACCOUNT_NAMESPACE.read_text().strip()
        except (config.ConfigException, OSError) as error:
            raise InputError(f"no --kubeconfig is given, and no service account is at hand: {error}") from error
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


def _lines(response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    rest = b""
    for chunk in response.stream(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)


def _message(content: bytes) -> str:
    try:
        return shortened(str(msgspec.json.decode(content, type=Resource)["message"]), 300)
    except (msgspec.DecodeError, KeyError):
        return shortened(content.decode(errors="replace"))
