"""The audit of Masakari as metrics. Without Masakari, every family is empty."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge
from sparehost.report.masakari import MasakariFault, MasakariOutcome
from sparehost.report.report import Report


def masakari_families(report: Report | None) -> Iterator[Metric]:
    audit = report.masakari if report else None
    hosts = [(name, report.hosts[name].zone, own) for name, own in audit.hosts.items()] if report and audit else []
    faults = Counter(finding.fault for finding in audit.findings) if audit else Counter()
    outcomes = Counter((own.outcome, zone) for _, zone, own in hosts)
    yield gauge(
        "sparehost_masakari_readable",
        "1 while Masakari can be read. It has no series if the cloud has no Masakari.",
        [],
        [([], audit.readable)] if audit else [],
    )
    yield gauge(
        "sparehost_masakari_findings",
        "What the audit of Masakari finds, by fault.",
        ["fault"],
        (([fault], faults[fault]) for fault in (MasakariFault if audit else ())),
    )
    yield gauge(
        "sparehost_masakari_hosts",
        "Hosts with VMs, by what Masakari would achieve if that host alone failed.",
        ["outcome", "zone"],
        (([o, zone], outcomes[o, zone]) for zone in sorted({zone for _, zone in outcomes}) for o in MasakariOutcome),
    )
    yield gauge(
        "sparehost_masakari_lost_vms",
        "About how many VMs Masakari would not bring back if this host failed. Only hosts with any have a series.",
        ["host", "zone"],
        (([name, zone], own.lost_vms) for name, zone, own in hosts if own.lost_vms),
    )
    yield gauge(
        "sparehost_masakari_recovering_hosts",
        "Hosts that Masakari is recovering now.",
        [],
        [([], sum(own.recovering for *_, own in hosts))] if audit else [],
    )
