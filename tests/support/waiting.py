"""Waiting for conditions, never for fixed times."""

import socket
import time

PATIENCE = 60


def until(condition, what="", timeout=PATIENCE):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what or condition}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
