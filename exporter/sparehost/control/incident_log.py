"""The incidents as they are kept: bounded by count in memory, and by bytes in the store.

When room is short, the lists of VMs go first, those of the oldest incidents before the others. Then whole incidents go.
"""

import logging
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from sparehost.errors import StoreError
from sparehost.ports.documents import pack, save_within, unpack
from sparehost.ports.store import DAMAGED_INCIDENTS_KEY, INCIDENTS_KEY, StateStore
from sparehost.report.incidents import Incident, IncidentList, Tally

log = logging.getLogger(__name__)

MOST_CLOSED = 1_000
MOST_CLOSED_VMS = 100_000
"""Open incidents need no such limits: they list no more hosts and VMs than the fleet has."""
MOST_STORED_VMS = 10_000
LARGEST_LOG = 250_000

_T = TypeVar("_T")


class IncidentLog(msgspec.Struct, frozen=True):
    """Stored as JSON. New fields need a default, so that an older log still opens."""

    incidents: tuple[Incident, ...] = ()
    """The open ones first, and then the newest first."""
    last_id: int = 0
    recorded_since: float | None = None
    tally: Tally = msgspec.field(default_factory=Tally)

    def shown(self) -> IncidentList:
        return IncidentList(incidents=self.incidents, matching=len(self.incidents), recorded_since=self.recorded_since)


def bounded(records: IncidentLog) -> IncidentLog:
    incidents = sorted(records.incidents, key=lambda incident: (not incident.is_open, -incident.id))
    still_open = [incident for incident in incidents if incident.is_open]
    most_vms = sum(len(incident.vms) for incident in still_open) + MOST_CLOSED_VMS
    return _cut(replace(records, incidents=tuple(incidents)), len(still_open) + MOST_CLOSED, most_vms)


class _Stored(msgspec.Struct):
    """An `IncidentLog` whose parts are read one by one, so that a damaged part costs no other."""

    incidents: tuple[msgspec.Raw, ...] = ()
    last_id: int = 0
    recorded_since: float | None = None
    tally: msgspec.Raw = msgspec.Raw(b"{}")


def load_incidents(store: StateStore) -> IncidentLog:
    """Damage is set aside, because the history must not keep the exporter from its work."""
    content, damage = store.load(INCIDENTS_KEY), list[object]()

    def read(part: msgspec.Raw, shape: type[_T]) -> _T | None:
        try:
            return msgspec.json.decode(part, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            damage.append(error)
            return None

    try:
        stored = unpack(content, INCIDENTS_KEY, _Stored) or _Stored()
    except StoreError as error:
        stored = _Stored()
        damage.append(error.__cause__)
    incidents = tuple(incident for part in stored.incidents if (incident := read(part, Incident)))
    # Nobody knows when a lost incident was, so the records are complete only from now on.
    since = None if damage else stored.recorded_since
    last_id = max([stored.last_id, *(incident.id for incident in incidents)])
    records = IncidentLog(incidents, last_id, since, read(stored.tally, Tally) or Tally())
    if damage:
        log.warning("The stored incidents are damaged: %s. A copy is kept as %r.", damage[0], DAMAGED_INCIDENTS_KEY)
        save_within(
            store, DAMAGED_INCIDENTS_KEY, lambda room: content if len(content or b"") <= room else None, LARGEST_LOG
        )
    return records


def save_incidents(store: StateStore, records: IncidentLog) -> None:
    save_within(store, INCIDENTS_KEY, partial(_packed, records), LARGEST_LOG)


def _packed(records: IncidentLog, room: int) -> bytes:
    records = _cut(records, len(records.incidents), MOST_STORED_VMS)
    while len(content := pack(records)) > room and records.incidents:
        count, vms = len(records.incidents), sum(len(incident.vms) for incident in records.incidents)
        records = _cut(records, count if vms else count * 3 // 4, vms * 3 // 4)
    return content


def _cut(records: IncidentLog, most: int, most_vms: int) -> IncidentLog:
    """A list of VMs is kept whole or not at all, so that nobody takes a part of it for the whole."""
    kept = []
    for incident in records.incidents[:most]:
        fits = len(incident.vms) <= most_vms
        most_vms -= len(incident.vms) if fits else 0
        kept.append(incident if fits else replace(incident, vms=()))
    lost_until = [incident.closed_at or incident.changed_at for incident in records.incidents[most:]]
    since = max([records.recorded_since or 0, *lost_until]) or None
    return replace(records, incidents=tuple(kept), recorded_since=since)
