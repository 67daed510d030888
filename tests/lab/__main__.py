"""`python -m tests.lab SERVICE FOLDER SOCKET`: runs one service, for as long as its parent lives."""

import importlib
import json
import os
import sys
import time
import traceback
from pathlib import Path

from tests.lab.plumbing import allow_only


def main():
    parent = os.getppid()
    service, folder, descriptor = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    del sys.argv[1:]  # The services would parse these.
    layout = json.loads((folder / "layout.json").read_text())
    allow_only(set(layout["ports"]))
    tick = importlib.import_module(f"tests.lab.{service}_service").start(folder, layout, descriptor)
    (folder / f"{service}.ready").touch()
    while os.getppid() == parent:
        time.sleep(0.1)
        if tick:
            tick()


try:
    main()
except BaseException:
    traceback.print_exc()
sys.stderr.flush()
os._exit(1)  # The services leave threads that would never end.
