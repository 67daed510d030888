"""Serving a WSGI application until the process is told to stop."""

import contextlib
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from wsgiref.types import WSGIApplication

from sparehost.config.parsers import Address
from sparehost.config.settings import Settings
from sparehost.errors import InputError
from sparehost.http_server import LateHandshake, Server
from sparehost.tls import server_context


@contextlib.contextmanager
def serving(app: WSGIApplication, address: Address, settings: Settings, apart: Sequence[str] = ()) -> Iterator[str]:
    """Yields the URL, with the port that was really bound. `settings` say whether it is HTTPS.

    Each of `apart` is the start of some paths, whose requests neither wait for others nor hold them up.
    """

    def queue_of(path: str) -> str | None:
        if path in ("/healthz", f"{settings.path_prefix}healthz"):
            return None
        return next(filter(path.startswith, apart), "/")

    # With this variable set, cheroot would take over file descriptor 3 as its socket.
    os.environ.pop("LISTEN_PID", None)
    if address.host == "::" and not socket.has_dualstack_ipv6():
        # It means every address, also on a kernel without IPv6.
        address = Address("0.0.0.0", address.port)
    server = Server(app, (address.host, address.port), queue_of)
    if settings.tls_cert_file:
        certificate, key = settings.tls_cert_file, settings.tls_key_file
        context = server_context(certificate, key)
        server.ssl_adapter = LateHandshake(str(certificate), str(key or certificate))
        server.ssl_adapter.context = context
    elif settings.tls_key_file:
        raise InputError("--tls-key-file needs --tls-cert-file")
    try:
        server.prepare()
    except OSError as error:
        cause = str(error).rpartition("] ")[2].rstrip(")")
        raise InputError(f"cannot listen on {address}: {cause}") from error
    thread = threading.Thread(target=server.serve, name="http", daemon=True)
    thread.start()
    try:
        yield f"{'https' if server.ssl_adapter else 'http'}://{Address(address.host, int(server.bind_addr[1]))}"
    finally:
        server.stop()
        thread.join()


class StopSignal:
    """Set on SIGTERM or SIGINT.

    Python runs a handler only when the main thread wakes, and a signal that reaches another thread does not wake it.
    So `wait` sleeps in short steps. It takes no lock, because the handler may interrupt it anywhere.
    """

    def __init__(self) -> None:
        self._is_set = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.set())

    def set(self) -> None:
        self._is_set = True

    def wait(self, seconds: float = math.inf) -> bool:
        deadline = time.monotonic() + seconds
        while not self._is_set and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return self._is_set
