"""How the exporter is set up, and how it is doing."""

from collections.abc import Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge, single
from sparehost.report.activity import ExporterStatus
from sparehost.report.symptoms import Symptom


def status_families(status: ExporterStatus) -> Iterator[Metric]:
    """These are few, so they are rendered for each scrape."""
    yield gauge("sparehost_build_info", "Always 1.", ["version"], [([status.version], 1)])
    yield gauge(
        "sparehost_exporter_info",
        "Always 1. The labels say how the exporter is set up.",
        ["mode", "inventory", "scheduler", "store"],
        [([status.mode, status.inventory, status.scheduler, status.store], 1)],
    )
    yield single("sparehost_leader", "1 while this exporter is the one that plans.", status.leader)
    yield single(
        "sparehost_leader_since_timestamp_seconds", "When it became the leader, or 0.", status.leader_since or 0
    )
    yield single("sparehost_start_timestamp_seconds", "When the exporter started.", status.started_at)
    yield single("sparehost_pass_interval_seconds", "The configured time between passes.", status.interval_seconds)
    yield single(
        "sparehost_last_good_pass_timestamp_seconds",
        "When the pass that made the current plan completed, or 0 without a plan.",
        status.planned_at or 0,
    )
    present = {problem.symptom for problem in status.problems}
    yield gauge(
        "sparehost_problem",
        "1 while the exporter has this symptom.",
        ["symptom"],
        (([symptom], symptom in present) for symptom in Symptom),
    )
