"""What lets OpenStack's services run as plain processes, on SQLite and loopback."""

import socket
import socketserver
import sqlite3
import sys
import threading
from wsgiref import simple_server

LOOPBACK = "127.0.0.1"


def allow_only(ports):
    """Refuses every connection and name look-up, except to these ports of 127.0.0.1."""

    def audit(event, arguments):
        if event in ("socket.connect", "socket.sendto"):
            address = arguments[1]
            if not (isinstance(address, tuple) and address[0] == LOOPBACK and address[1] in ports):
                print("the lab refused", event, address, file=sys.stderr, flush=True)
                raise PermissionError(f"the lab may not reach {address!r}")
        elif event == "socket.getaddrinfo" and arguments[0] != LOOPBACK:
            print("the lab refused", event, arguments[0], file=sys.stderr, flush=True)
            raise socket.gaierror(f"the lab may not look up {arguments[0]!r}")

    sys.addaudithook(audit)
    socket.getfqdn = lambda name="": "localhost"
    from oslo_utils import netutils

    # Nova's options would probe the network for this while they are imported.
    netutils.get_my_ipv4 = lambda: LOOPBACK


def share_sqlite_between_threads():
    """oslo.db begins each transaction as a reader, and SQLite refuses two such that go on to write."""
    import sqlalchemy
    from oslo_db.sqlalchemy import engines

    create_engine, kept_open = engines.create_engine, []

    def on_connect(connection, _record):
        connection.isolation_level = "IMMEDIATE"
        connection.execute("PRAGMA busy_timeout=60000")

    def before_connect(_dialect, _record, _arguments, options):
        options["check_same_thread"] = False

    def create_shared_engine(*arguments, **options):
        engine = create_engine(*arguments, **options)
        sqlalchemy.event.listen(engine, "connect", on_connect)
        for listener in list(engine.dispatch.begin):
            engine.dispatch.begin.listeners.remove(listener)
        # Without a pool, every query parses the schema again.
        unpooled = engine.pool
        engine.pool = sqlalchemy.pool.QueuePool(
            unpooled._creator, pool_size=20, max_overflow=-1, _dispatch=unpooled.dispatch, dialect=unpooled._dialect
        )
        sqlalchemy.event.listen(engine, "do_connect", before_connect)
        kept_open.append(sqlite3.connect(engine.url.database, check_same_thread=False))
        kept_open[-1].execute("PRAGMA journal_mode=WAL")
        return engine

    engines.create_engine = create_shared_engine


class _Handler(simple_server.WSGIRequestHandler):
    def log_message(self, *arguments):
        pass

    def get_environ(self):
        environ = super().get_environ()
        if "content-type" not in self.headers:
            environ.pop("CONTENT_TYPE", None)  # wsgiref makes one up.
        environ["CONTENT_LENGTH"] = environ.get("CONTENT_LENGTH") or "0"
        return environ


class _ThreadedServer(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True


def serve(application, descriptor, *, threaded=True):
    """Serves in the background, on a socket that already listens."""
    server_class = _ThreadedServer if threaded else simple_server.WSGIServer
    server = server_class((LOOPBACK, 0), _Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = socket.socket(fileno=descriptor)
    server.server_name, server.server_port = server.socket.getsockname()
    server.setup_environ()
    server.set_app(application)
    threading.Thread(target=server.serve_forever, daemon=True).start()
