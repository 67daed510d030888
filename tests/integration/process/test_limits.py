"""Past each limit the refusal names it, in a process that could not hold what it was offered."""

import gzip
import itertools
import json
import lzma
import resource
import socket
import subprocess
import sys
from contextlib import closing, suppress
from functools import cache
from urllib.parse import urlsplit

import httpx
import pytest

from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.ports.store import MEMORY_KEY
from sparehost.reading import documents
from tests.benchmarks.clouds import realistic_cloud
from tests.support.cortex import CortexStandIn, Raw
from tests.support.fleets import simple, write
from tests.support.processes import sparehost
from tests.support.waiting import PATIENCE, free_port

MIB = 1 << 20
OK = "HTTP/1.1 200 OK\r\n"


@pytest.fixture(autouse=True)
def _one_arena(monkeypatch):
    """glibc sets aside 64 MiB of address space for each thread, which the cap would count."""
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")


def capped(mib=600):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (mib * MIB, mib * MIB))}


def refusal(*arguments, mib=600, **options):
    result = sparehost(*arguments, **capped(mib), **options)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr[-2000:]
    assert len(result.stderr) < 1000
    return result.stderr


def refusal_of_an_endless_pipe(*arguments, **options):
    with subprocess.Popen(["yes", "# and so on"], stdout=subprocess.PIPE) as writer:
        return refusal(*arguments, stdin=writer.stdout, **options)


@cache
def bomb():
    """2 GiB in 2 MiB."""
    return gzip.compress(b" " * 16 * MIB) * 128


@pytest.fixture
def fleet(tmp_path):
    return write(tmp_path / "fleet.json", simple("a", "e"))


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    with (path := tmp_path / "sparse").open("wb") as stream:
        stream.truncate(documents.LARGEST_FILE + 1)
    assert "holds more than 1 GiB" in refusal("plan", path)
    assert "holds more than 16 MiB" in refusal("plan", "--config", path)


def test_a_pipe_is_read_to_its_end(fleet):
    padded = fleet.read_text().replace("{", "{" + " " * 3 * MIB, 1)
    assert "protected" in sparehost("plan", "/dev/stdin", input=padded).stdout


def test_a_pipe_or_a_device_without_end(fleet):
    assert "more than 16 MiB" in refusal_of_an_endless_pipe("plan", "--config", "/dev/stdin")
    assert "too large for the memory" in refusal_of_an_endless_pipe("plan", "/dev/stdin", mib=300)
    assert "is not a text file" in refusal("plan", "/dev/zero")
    cortex = ("plan", fleet, "--scheduler-url", f"https://127.0.0.1:{free_port()}")
    assert "more than 64 KiB" in refusal_of_an_endless_pipe(*cortex, "--scheduler-token-file", "/dev/stdin")
    assert "is a device" in refusal(*cortex, "--scheduler-ca-file", "/dev/zero")


@pytest.mark.long
def test_an_endless_fleet_stops_at_the_limit():
    assert "more than 1 GiB" in refusal_of_an_endless_pipe("plan", "/dev/stdin", mib=1400)


@pytest.mark.parametrize("step", [10, pytest.param(1, marks=pytest.mark.long)])
def test_wherever_memory_runs_out_in_a_plan_the_message_says_so(tmp_path, step):
    fleet = write(tmp_path / "fleet.json", realistic_cloud(2000))
    for refusals, mib in enumerate(range(40, 400, step)):
        result = sparehost("plan", fleet, "--output", "json", **capped(mib))
        if result.returncode == 0:
            assert refusals >= 2 and len(json.loads(result.stdout)["hosts"]) == 2000
            return
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), (mib, result.stderr)
        assert "too large for the memory" in result.stderr
    pytest.fail("it never had enough")


def test_json_output_that_does_not_fit_into_memory_is_no_crash():
    call = "from sparehost.cli.options import print_json; print_json(['x' * 1000] * 300_000)"
    result = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True, **capped(200))
    assert result.stderr.endswith("MemoryError\n")


def chain_of_aliases(first, each, length):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {each.format(f'*a{n}')}\n" for n in range(length))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "[" * 10 * MIB, "nested too deeply"),
        (lambda: "a: " + "[" * 500 + "]" * 500, "nested deeper than 64"),
        (lambda: chain_of_aliases("x", "[{0}]", 2000), "nested deeper than 64"),
        (lambda: chain_of_aliases("x", "[{0}, {0}, {0}]", 40), "aliases expand"),
        (lambda: chain_of_aliases("{k: v}", "{{<<: [{0}, {0}, {0}]}}", 40), "aliases expand"),
        (lambda: chain_of_aliases("x" * MIB, "[{0}, {0}, {0}]", 12), "aliases expand"),
        (lambda: "[" + "[]," * 5 * MIB + "[]]", "too large for the memory"),
    ],
    ids=["json", "yaml", "deep-aliases", "aliases", "merges", "long-text", "many-values"],
)
def test_nesting_and_expansion(tmp_path, content, message):
    (path := tmp_path / "fleet").write_text(content())
    assert message in refusal("plan", path, mib=250)


REPLIES = {
    "endless": lambda: Raw(itertools.chain([OK + "\r\n"], itertools.repeat(b" " * MIB))),
    "inflating": lambda: Raw([f"{OK}Content-Encoding: gzip\r\n\r\n", bomb()]),
}


@pytest.mark.parametrize("reply", REPLIES)
def test_a_reply_that_is_too_large(fleet, reply):
    with CortexStandIn({}) as server:
        server.respond = lambda *_: REPLIES[reply]()
        assert "sent more than 16 MiB" in refusal("plan", fleet, "--scheduler-url", server.url)
        call = f"from sparehost.client import *; ExporterClient({server.url!r}, timeout=60).exchange('POST', '/')"
        result = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True, **capped())
        assert result.stderr.endswith("sent more than 256 MiB in one reply\n")


@pytest.mark.parametrize("reply", REPLIES)
@pytest.mark.parametrize("first_asked", ["Keystone", "Nova"])
def test_a_reply_from_a_cloud_that_is_too_large(tmp_path, monkeypatch, first_asked, reply):
    with CortexStandIn({}) as server:
        server.respond = lambda *_: REPLIES[reply]()
        address = f"http://{urlsplit(server.url).netloc}"
        entries = {
            "Keystone": {"auth_type": "v3token", "auth": {"auth_url": f"{address}/v3", "token": "secret"}},
            "Nova": {"auth_type": "none", "compute_endpoint_override": address},
        }
        clouds = write(tmp_path / "clouds.json", {"clouds": {"large": entries[first_asked]}})
        for variable in ("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"):
            monkeypatch.setenv(variable, str(clouds))
        assert "sent more than 128 MiB" in refusal("plan", "--os-cloud", "large")


@pytest.mark.parametrize("form", ["gzip", "xz"])
def test_stored_state_that_inflates_is_refused_and_kept(fleet, tmp_path, form):
    packed = bomb()[: len(bomb()) // 128 * 48] if form == "gzip" else lzma.compress(b" " * 129 * MIB, preset=0)
    with closing(SQLiteStore(tmp_path)) as store:
        store.save(MEMORY_KEY, packed)
        assert "more than 128 MiB" in refusal("plan", fleet, "--state-dir", tmp_path)
        assert store.load(MEMORY_KEY) == packed


def megabytes_taken(url, head, filler):
    """Offers a request of 2 GiB."""
    sent = 0
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), PATIENCE) as connection, suppress(ConnectionError):
        connection.sendall(head.encode())
        while sent < 2048:
            connection.sendall(filler)
            sent += 1
    return sent


@pytest.mark.parametrize("command", ["run", "dashboard"])
def test_a_request_that_is_too_large(start, fleet, tmp_path, command):
    arguments = {
        "run": ("--fleet", fleet, "--state-dir", tmp_path),
        "dashboard": ("--exporter", f"http://127.0.0.1:{free_port()}"),
    }
    service = start(command, *arguments[command], **capped(1000))
    request, chunked = "GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n", "Transfer-Encoding: chunked\r\n\r\n"
    for head, filler in (
        ("GET /", b"x" * MIB),
        (request + "X-Long: ", b"x" * MIB),
        (request + f"Content-Length: {2048 * MIB}\r\n\r\n", b"x" * MIB),
        (request + chunked, b"1" * MIB),
        (request + chunked + "7fffffff\r\n", b"x" * MIB),
        (request + chunked, b"400\r\n%s\r\n" % (b"x" * 1024) * 1024),
    ):
        assert megabytes_taken(service.url, head, filler) < 64, head
    with httpx.Client(base_url=service.url, timeout=PATIENCE) as caller:
        assert caller.request("GET", "/healthz", content=iter([b"a", b"b"])).status_code == 200
        assert caller.get("/healthz").status_code == 200
        if command == "dashboard":
            body, as_json = b" " * (MIB // 2), {"Content-Type": "application/json"}
            for content in (body, iter([body])):
                assert caller.post("/_dash-update-component", content=content, headers=as_json).status_code == 413
    assert "MemoryError" not in service.log
