"""The pools as metrics."""

from collections.abc import Iterator

from prometheus_client import Metric

from sparehost.report.report import Report


def pool_families(report: Report | None) -> Iterator[Metric]:
    yield from ()
