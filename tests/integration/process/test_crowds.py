"""`/healthz` answers while other clients still hang. The benchmark `health` measures how fast."""

import contextlib
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import trustme

from sparehost import http_server
from sparehost.client import ExporterClient
from sparehost.config.parsers import Address
from sparehost.config.settings import Settings
from sparehost.errors import ExporterError
from sparehost.http_server import MOST_ARRIVING, MOST_WAITING, TURNS
from sparehost.serving import serving
from tests.support.crowds import HALF_A_BODY, HALF_A_REQUEST, SILENT, asking_for, crowd, is_open
from tests.support.waiting import PATIENCE, until

LARGE = b"x" * (8 << 20)


class App:
    """`/large` is more than the kernel buffers, and `/costly` lasts until `may_end` is set."""

    def __init__(self):
        self.begun, self.may_end = [], threading.Event()

    def __call__(self, environ, respond):
        self.begun.append(path := environ["PATH_INFO"])
        if path == "/costly":
            self.may_end.wait()
        body = LARGE if path == "/large" else environ["wsgi.url_scheme"].encode()
        respond("200 OK", [("Content-Length", str(len(body)))])
        return [body]


@pytest.fixture
def app(monkeypatch):
    # So that no test passes because the crowd has timed out.
    monkeypatch.setattr(http_server, "SECONDS_OF_SILENCE", 10 * PATIENCE)
    yield (app := App())
    app.may_end.set()


def served(app, **settings):
    return serving(app, Address("127.0.0.1", 0), Settings(**settings), apart=["/costly"])


def get(url, verify=False):
    return httpx.get(url, timeout=PATIENCE, trust_env=False, verify=verify)


@pytest.mark.parametrize("sent", [SILENT, HALF_A_REQUEST, HALF_A_BODY], ids=["silent", "half-a-request", "half-a-body"])
def test_clients_that_do_not_finish_their_requests_hold_up_nobody_and_the_oldest_are_dropped(app, sent):
    with served(app) as url, crowd(url, MOST_ARRIVING + 20, sent) as connections:
        assert [get(url + path).status_code for path in ("/healthz", "/other")] == [200, 200]
        until(lambda: not any(map(is_open, connections[:20])))
        assert all(map(is_open, connections[24:]))


def test_clients_that_do_not_finish_the_tls_handshake_hold_up_nobody(app, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "tls.pem")
    authority.configure_trust(trusting)
    with served(app, tls_cert_file=pem) as url, crowd(url, MOST_ARRIVING + 20, SILENT) as connections:
        with pytest.raises(httpx.TransportError):
            get(url.replace("https", "http"))
        assert get(f"{url}/healthz", trusting).text == "https"
        until(lambda: not is_open(connections[0]))
        assert is_open(connections[-1])


def test_slow_readers_hold_only_a_few_replies_in_memory_and_not_the_health_check(app):
    with served(app, path_prefix="/prefix/") as url:
        with crowd(url, 24, asking_for("/large")):
            until(lambda: len(app.begun) >= TURNS)
            assert [get(url + path).status_code for path in ("/healthz", "/prefix/healthz")] == [200, 200]
            assert app.begun.count("/large") == TURNS
        assert get(f"{url}/large").content == LARGE


def test_costly_requests_hold_up_only_their_own_queue_which_refuses_too_many_and_recovers(app):
    def has_reply(connection):
        connection.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            return connection.recv(1, socket.MSG_PEEK)

    with served(app) as url, crowd(url, TURNS + MOST_WAITING + 1, asking_for("/costly")) as connections:
        until(lambda: any(map(has_reply, connections)), "the refusal of the one that is too many")
        assert [get(url + path).status_code for path in ("/healthz", "/other")] == [200, 200]
        assert get(f"{url}/costly").status_code == 503
        app.may_end.set()
        until(lambda: all(map(has_reply, connections)))
        assert app.begun.count("/costly") == TURNS + MOST_WAITING
        assert get(f"{url}/costly").status_code == 200


def test_a_command_shows_why_its_request_was_refused(app, monkeypatch):
    monkeypatch.setattr(http_server, "MOST_WAITING", 0)
    with (
        serving(app, Address("127.0.0.1", 0), Settings()) as url,
        crowd(url, TURNS, asking_for("/costly")),
        contextlib.closing(ExporterClient(url)) as client,
    ):
        until(lambda: len(app.begun) == TURNS)
        with pytest.raises(ExporterError, match="Try again later"):
            client.host("a")


def test_stopping_drops_silent_clients_and_waits_for_a_request_that_has_begun(app, monkeypatch):
    monkeypatch.setattr(http_server, "_SECONDS_TO_STOP", PATIENCE)
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as clients:
        with served(app) as url:
            [silent] = clients.enter_context(crowd(url, 1, SILENT))
            reply = pool.submit(get, f"{url}/costly")
            until(lambda: app.begun)
            pool.submit(lambda: until(lambda: not is_open(silent)) and app.may_end.set())
        assert app.may_end.is_set()
        assert reply.result().status_code == 200
