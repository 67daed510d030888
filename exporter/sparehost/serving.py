"""Serving a WSGI application until the process is told to stop."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Iterator
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from sparehost.config.settings import Address, Settings
from sparehost.errors import InputError
from sparehost.tls import server_context

log = logging.getLogger(__name__)


class _Server(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, "%s", msg, exc_info=traceback)


@contextlib.contextmanager
def serving(app: WSGIApplication, address: Address, settings: Settings) -> Iterator[str]:
    """Yields the URL, with the port that was really bound. `settings` say whether it is HTTPS."""
    # With this variable set, cheroot would take over file descriptor 3 as its socket.
    os.environ.pop("LISTEN_PID", None)
    server = _Server(
        tuple(address), app, numthreads=8, server_name="sparehost", request_queue_size=64, shutdown_timeout=1
    )
    server.max_request_header_size = 64 << 10
    if settings.tls_cert_file:
        certificate, key = settings.tls_cert_file, settings.tls_key_file
        context = server_context(certificate, key)
        server.ssl_adapter = BuiltinSSLAdapter(str(certificate), str(key or certificate))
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


def stop_signal() -> threading.Event:
    """Set on SIGTERM or SIGINT."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop
