"""`--listen [::]:PORT`, in a network namespace that has only loopback, so that nothing else can reach the port."""

import subprocess
import sys

import pytest

from tests.support.pods import needs_ipv6
from tests.support.waiting import PATIENCE

ALONE = ("unshare", "--map-root-user", "--net", "sh", "-c")
WHO_IS_ANSWERED = """
import contextlib, httpx
from sparehost.config.parsers import address
from sparehost.config.settings import Settings
from sparehost.serving import serving

def app(environ, respond):
    respond("200 OK", [])
    return []

with serving(app, address("[::]:9760"), Settings()):
    for host in ("127.0.0.1", "[::1]"):
        with contextlib.suppress(httpx.ConnectError):
            print(httpx.get(f"http://{host}:9760", trust_env=False).raise_for_status().url.host)
"""
# A stand-in for a kernel that was started with ipv6.disable=1.
NO_IPV6_SOCKETS = """
import errno, socket
real = socket.socket.__init__
def refusing(self, family=-1, *more, **named):
    if family == socket.AF_INET6:
        raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")
    real(self, family, *more, **named)
socket.socket.__init__ = refusing
"""


@needs_ipv6
@pytest.mark.parametrize(
    ("set_up", "prelude", "answered"),
    [
        ("true", "", ["127.0.0.1", "::1"]),
        ("echo 1 > /proc/sys/net/ipv6/bindv6only", "", ["127.0.0.1", "::1"]),
        ("echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6", "", ["127.0.0.1"]),
        ("true", NO_IPV6_SOCKETS, ["127.0.0.1"]),
    ],
    ids=["dual-stack", "bindv6only", "ipv4-pod", "kernel-without-ipv6"],
)
def test_every_address_means_both_families_or_the_one_that_there_is(set_up, prelude, answered):
    command = [*ALONE, f'ip link set lo up && {set_up} && echo ready && exec "$0" -c "$1"']
    try:
        result = subprocess.run(
            [*command, sys.executable, prelude + WHO_IS_ANSWERED], capture_output=True, text=True, timeout=PATIENCE
        )
    except FileNotFoundError:
        pytest.skip("needs unshare")
    if not result.stdout.startswith("ready"):
        pytest.skip(f"needs a network namespace of its own: {result.stderr.strip()}")
    assert result.stdout.split()[1:] == answered, result.stderr
