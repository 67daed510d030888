"""An exporter that has seen three hosts fail in a week, with long names and with names that want to be markup."""

import contextlib
import threading
from uuid import UUID

from sparehost.api.adviser import Adviser
from sparehost.api.app import create_app
from sparehost.config.parsers import Address
from sparehost.control.incident_course import PATIENCE_SECONDS
from sparehost.serving import serving
from tests.support.fleets import host, vm, with_state, with_vm
from tests.support.rig import Rig
from tests.support.services import MARKUP

DAY = 86400
EVACUATED, INCOMPLETE, STILL_DOWN, BIG, SPARE, OTHER = (
    f"overcloud-novacompute-{number}.region-one.example.org" for number in range(6)
)
SHOP, ODD = "5d1c0a7e4b3f4c2d9e8f7a6b5c4d3e2f", "0f9e8d7c6b5a49382716a5b4c3d2e1f0"
FORMULA = '=HYPERLINK("http://example.invalid","a|b")'
MARKDOWN = "![x](http://example.invalid/x.png) `sparehost run` *a* | www.example.invalid"
WEB, DB, ODD_ONE, LATE, MOVED, WAITING, HUGE, IDLE = (str(UUID(int=(n + 1) * (2**124 // 7))) for n in range(8))


def live_through_the_week(folder, start=None):
    placed = [
        vm(EVACUATED, id=WEB, name="web-1", project=SHOP),
        vm(EVACUATED, id=DB, name="orders-postgresql-primary-production-eu-central-1a", project=SHOP),
        vm(INCOMPLETE, id=ODD_ONE, name=MARKUP, project=ODD),
        vm(INCOMPLETE, id=LATE, name=FORMULA, project=SHOP),
        vm(STILL_DOWN, id=MOVED, name=MARKDOWN, project=ODD),
        vm(STILL_DOWN, id=WAITING, name="mail-1", project=SHOP),
        vm(BIG, id=HUGE, name="hana-1", project=SHOP, memory_mb=1536 << 10),
        vm(OTHER, id=IDLE, project=SHOP),
    ]
    hosts = [host(name) for name in (EVACUATED, INCOMPLETE, STILL_DOWN, SPARE, OTHER)] + [host(BIG, "2Ti")]
    projects = [{"id": SHOP, "name": "shop"}, {"id": ODD, "name": "@everyone"}]
    rig = Rig(folder, {"hosts": hosts, "vms": placed, "projects": projects})
    rig.now = start or rig.now
    rig.run_pass()

    def later(seconds, document):
        rig.now += seconds
        rig.change(document)
        rig.run_pass()

    later(DAY, with_state(rig.document, "down", EVACUATED))
    later(200, with_vm(rig.document, WEB, rebuilding=True))
    later(40, with_vm(rig.document, WEB, rebuilding=False, host=OTHER))
    later(120, with_vm(rig.document, DB, host=OTHER))
    later(3600, with_state(rig.document, "up", EVACUATED))

    later(3 * DAY, with_state(rig.document, "down", INCOMPLETE))
    later(600, with_vm(with_vm(rig.document, ODD_ONE, host=OTHER), LATE, host=OTHER, state="stopped"))
    later(PATIENCE_SECONDS, with_state(rig.document, "up", INCOMPLETE))

    later(2 * DAY, with_state(rig.document, "down", STILL_DOWN))
    later(300, with_vm(rig.document, MOVED, host=OTHER))
    later(60, rig.document)
    return rig


@contextlib.contextmanager
def served(rig):
    """The URL of its API, with the adviser at work."""
    adviser, stopped = Adviser(rig.controller), threading.Event()
    thread = threading.Thread(target=adviser.run, args=[stopped])
    thread.start()
    try:
        with serving(
            create_app(rig.controller, lambda: True, adviser=adviser), Address("127.0.0.1", 0), rig.settings
        ) as url:
            yield url
    finally:
        stopped.set()
        thread.join()
