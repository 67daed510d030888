"""Incidents that are too many or too large to store."""

import random

from sparehost.control.incident_log import IncidentLog, bounded
from sparehost.report.incidents import AffectedVM, Ending, Incident, Outcome


def crowded_log(closed, vms, still_open=1, name_bytes=16):
    """Names are random, so they do not compress. Incident N closed at the time N + 1, and the oldest are open."""
    rng = random.Random(0)

    def name():
        return rng.randbytes(name_bytes).hex()

    def incident(number):
        end = {} if number <= still_open else {"closed_at": number + 1, "ending": Ending.EVACUATED}
        rows = tuple(AffectedVM(id=name(), name=name()) for _ in range(vms))
        own = {"id": number, "host": name(), "zone": "az1", "opened_at": number, "changed_at": number}
        return Incident(**own, outcomes={Outcome.WAITING: vms}, vms=rows, **end)

    count = still_open + closed
    return bounded(IncidentLog(tuple(map(incident, range(1, count + 1))), last_id=count, recorded_since=0.5))
