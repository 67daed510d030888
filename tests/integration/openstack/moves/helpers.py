import sqlite3
from contextlib import closing

from sparehost.backends.openstack.nova import HOLD_REASON
from tests.support.openstack import host_of
from tests.support.waiting import PATIENCE


def held(cloud):
    services = cloud.nova("GET", "/os-services", binary="nova-compute")["services"]
    return {s["host"] for s in services if s["status"] == "disabled" and s["disabled_reason"] == HOLD_REASON}


def whereabouts(cloud, ids):
    return [(host_of(server), server["status"]) for server in map(cloud.server, ids)]


def moves_of(cloud, server):
    """Nova's records, oldest first."""
    records = cloud.nova("GET", "/os-migrations", instance_uuid=server)["migrations"]
    return [(record["migration_type"], record["status"]) for record in sorted(records, key=lambda r: r["id"])]


def phases(exporter):
    return {spare["host"]: spare["phase"] for spare in exporter.api("spares")}


def fence(cloud, *hosts):
    """As if that had been an hour ago, so that no evacuation waits for a heartbeat."""
    for host in hosts:
        cloud.kill(host)
        cloud.force_down(host)
        in_database(cloud, "cell1", "UPDATE services SET updated_at = datetime('now', '-1 hour') WHERE host = ?", host)


def in_database(cloud, name, statement, *values):
    with closing(sqlite3.connect(cloud.folder / f"{name}.db", timeout=PATIENCE)) as database, database:
        database.execute(statement, values)
