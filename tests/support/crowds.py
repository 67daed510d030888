"""Clients that keep a server waiting. They connect only to a server that the test has started."""

import contextlib
import json
import socket
from urllib.parse import urlsplit

from tests.support.waiting import PATIENCE

SILENT = b""
HALF_A_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Slow: "
HALF_A_BODY = b"POST /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9\r\n\r\nhalf"


def asking_for(path):
    return f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def posting(path, document):
    body = json.dumps(document)
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()


@contextlib.contextmanager
def crowd(url, count, sent):
    """Yields connections that have each sent this, and read nothing."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(socket.socket()) for _ in range(count)]
        for connection in connections:
            connection.settimeout(PATIENCE)
            # So that the kernel cannot take a large reply off the server's hands.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", urlsplit(url).port))
            connection.sendall(sent)
        yield connections


def is_open(connection):
    """Whether the server still holds its end. It reads nothing."""
    established = 1
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == established
