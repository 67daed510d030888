"""An HTTP server on which no client can hold up the health check.

cheroot's fixed pool of threads is soon used up by clients that send or read slowly, and it does every TLS handshake in
the one thread that accepts connections. So here each request has a thread of its own, and goes through two stages:

1. It is *arriving* until the handshake is done and the whole request is read. If too many are arriving, the oldest
   is dropped. A real client is through in a moment, so this hits those that hang.
2. It waits for a turn in its *queue*, and keeps the turn until the reply is sent. That bounds the CPU and the memory
   for replies. If the queue is full, the answer is 503. The health check has no queue.
"""

import _thread
import contextlib
import io
import logging
import socket
import ssl
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from cheroot import wsgi
from cheroot.errors import FatalSSLAlert, MaxSizeExceeded
from cheroot.server import ChunkedRFile, HTTPConnection, SizeCheckWrapper
from cheroot.ssl.builtin import BuiltinSSLAdapter

log = logging.getLogger(__name__)

LARGEST_HEADERS = 64 << 10
LARGEST_BODY = 1 << 20
"""The applications allow less, but every body is read before they see it."""
MOST_ARRIVING = 128
TURNS = 8
MOST_WAITING = 64
"""For a turn, in each queue."""
SECONDS_OF_SILENCE = 10
_SECONDS_TO_STOP = 1


class Server(wsgi.Server):
    def __init__(self, app: WSGIApplication, address: tuple[str, int], queue_of: Callable[[str], str | None]) -> None:
        """`queue_of` names the queue for a path, or None for one that must be answered at once."""
        # The pool cannot be empty, but its one thread gets no work.
        super().__init__(
            address, app, numthreads=1, server_name="sparehost", request_queue_size=1024, timeout=SECONDS_OF_SILENCE
        )
        self.gateway = _Gateway
        self.max_request_header_size = LARGEST_HEADERS
        self.max_request_body_size = LARGEST_BODY
        self._queue_of = queue_of
        self._changed = threading.Condition()
        """Guards the three below."""
        self._arriving: dict[HTTPConnection, None] = {}
        """Oldest first."""
        self._queued: Counter[str] = Counter()
        self._turns: defaultdict[str, threading.Semaphore] = defaultdict(partial(threading.Semaphore, TURNS))

    def process_conn(self, conn: HTTPConnection) -> None:
        """cheroot calls this for a new connection, and for a kept one that has sent more."""
        with self._changed:
            self._arriving[conn] = None
            if len(self._arriving) > MOST_ARRIVING:
                self._drop(next(iter(self._arriving)))
        try:
            # Thread.start would wait until the thread runs. On a busy machine that adds up to seconds in a burst.
            _thread.start_new_thread(self._serve_request, (conn,))
        except RuntimeError as error:
            log.warning("A connection is dropped: %s", error)
            self._finish(conn, keep=False)

    def _serve_request(self, conn: HTTPConnection) -> None:
        keep = False
        try:
            if isinstance(conn.socket, ssl.SSLSocket):
                conn.socket.do_handshake()
            keep = conn.communicate()  # type: ignore[no-untyped-call]
        except OSError as error:
            log.info("The connection from %s failed: %s", conn.remote_addr, error)
        finally:
            self._finish(conn, keep=keep)

    def _finish(self, conn: HTTPConnection, *, keep: bool) -> None:
        with self._changed:
            self._arriving.pop(conn, None)
        if keep:
            self.put_conn(conn)
        else:
            with contextlib.suppress(OSError):
                conn.close()

    def _drop(self, conn: HTTPConnection) -> None:
        """This wakes its thread, which closes it."""
        del self._arriving[conn]
        with contextlib.suppress(OSError):
            # The method of a TLS socket would also take away the state that the thread is using.
            socket.socket.shutdown(conn.socket, socket.SHUT_RDWR)

    @contextlib.contextmanager
    def turn(self, conn: HTTPConnection, path: str) -> Iterator[bool]:
        """Waits for the request's turn. Yields False at once if its queue is full."""
        queue = self._queue_of(path)
        with self._changed:
            has_room = queue is not None and self._queued[queue] < TURNS + MOST_WAITING
            if queue is not None and has_room:
                self._arriving.pop(conn, None)
                self._queued[queue] += 1
                turns = self._turns[queue]
        if queue is None or not has_room:
            yield queue is None
            return
        try:
            with turns:
                yield True
        finally:
            with self._changed:
                self._queued[queue] -= 1
                self._changed.notify_all()

    def stop(self) -> None:
        super().stop()
        with self._changed:
            for conn in list(self._arriving):
                self._drop(conn)
            self._changed.wait_for(lambda: not self._queued.total(), _SECONDS_TO_STOP)

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, "%s", msg, exc_info=traceback)


class LateHandshake(BuiltinSSLAdapter):
    """Leaves the TLS handshake to the request's thread."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, Any]]:
        try:
            return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}
        except OSError as error:
            raise FatalSSLAlert(*error.args) from error


class _Gateway(wsgi.Gateway_10):
    def respond(self) -> None:
        if not _read_body(self.env):
            too_large = f"The body is badly chunked, or holds more than {LARGEST_BODY >> 20} MiB."
            self._refuse("413 Request Entity Too Large", too_large)
            return
        with self.req.server.turn(self.req.conn, self.env["PATH_INFO"]) as has_turn:
            if has_turn:
                super().respond()
            else:
                self._refuse("503 Service Unavailable", f"{MOST_WAITING} such requests are waiting. Try again later.")

    def _refuse(self, status: str, reason: str) -> None:
        """In the form of the API's errors, so that the dashboard and the commands show the reason."""
        body = b'{"error": "%s"}\n' % reason.encode()
        self.start_response(status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        self.write(body)


def _read_body(environ: WSGIEnvironment) -> bool:
    """False for a bad chunked body. cheroot does not limit its framing, and Flask would cut it short in silence."""
    stream = environ["wsgi.input"]
    if isinstance(stream, ChunkedRFile):
        stream.rfile = SizeCheckWrapper(stream.rfile, LARGEST_BODY)
        try:
            body = b"".join(iter(partial(stream.read, 8192), b""))
        except (MaxSizeExceeded, OSError, ValueError):
            return False
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ["CONTENT_LENGTH"] = str(len(body))
    else:
        body = stream.read() if stream.remaining > 0 else b""
    environ["wsgi.input"] = io.BytesIO(body)
    return True
