import gzip
from contextlib import closing

import pytest

from sparehost import client, http_server, tls
from sparehost.api.app import LARGEST_REQUEST
from sparehost.backends.cortex.scheduler import LARGEST_REPLY, PATH
from sparehost.backends.kubernetes import client as kubernetes
from sparehost.backends.openstack import client as openstack
from sparehost.config.load import LARGEST_CONFIGURATION
from sparehost.errors import ExporterError, InputError
from sparehost.ports.documents import LARGEST_UNPACKED
from sparehost.reading import documents, yaml_text
from sparehost.reading.bounded import TooLargeError
from tests.support.cortex import CortexStandIn, Raw
from tests.support.tools import ROOT

OK = "HTTP/1.1 200 OK\r\n"


def test_a_file_at_the_limit_is_read(tmp_path):
    (path := tmp_path / "token").write_text("x" * documents.LARGEST_SECRET)
    assert len(documents.read_token(path)) == documents.LARGEST_SECRET
    path.write_text("x" * (documents.LARGEST_SECRET + 1))
    with pytest.raises(InputError, match="more than 64 KiB"):
        documents.read_token(path)


def test_the_exporters_client_unpacks_a_reply_and_ends_a_trickle():
    def drip():
        while not server.closed.wait(0.02):
            yield " "

    with CortexStandIn({}) as server, closing(client.ExporterClient(server.url)) as exporter:
        server.respond = lambda *_: Raw([f"{OK}Content-Encoding: gzip\r\n\r\n", gzip.compress(b"[]")])
        assert exporter.exchange("POST", PATH, body=b"{}") == (200, b"[]")
        server.respond = lambda *_: (200, drip())
        with pytest.raises(ExporterError, match="timed out"):
            exporter.exchange("POST", PATH, body=b"{}", timeout=0.2)


def test_the_page_states_each_limit():
    page = (ROOT / "docs" / "reference" / "limits.md").read_text()
    sizes = {
        "fleet file": documents.LARGEST_FILE,
        "configuration file": LARGEST_CONFIGURATION,
        "certificate": tls.LARGEST_PEM,
        "token": documents.LARGEST_SECRET,
        "reply from an OpenStack API": openstack.LARGEST_REPLY,
        "reply from Cortex": LARGEST_REPLY,
        "reply from an exporter": client.LARGEST_REPLY,
        "reply from the Kubernetes": kubernetes.LARGEST_REPLY,
        "event of a watch": kubernetes.LARGEST_EVENT,
        "headers": http_server.LARGEST_HEADERS,
        "body to the API": LARGEST_REQUEST,
        "body that no route reads": http_server.LARGEST_BODY,
        "unpacked": LARGEST_UNPACKED,
    }
    limits = {what: str(TooLargeError(size)).removeprefix("more than ") for what, size in sizes.items()}
    limits |= {"Nesting in YAML": f"{yaml_text.DEEPEST} levels", "aliases": f"{yaml_text.MOST_ALIASED_VALUES:,} values"}
    limits |= {
        "not fully arrived": http_server.MOST_ARRIVING,
        "worked on at the same time": http_server.TURNS,
        "wait for their turn": http_server.MOST_WAITING,
        "sends or reads nothing": f"{http_server.SECONDS_OF_SILENCE} s",
    }
    for what, limit in limits.items():
        assert any(what in row and f"| {limit} |" in row for row in page.splitlines()), what
