"""The list of unprotected hosts as CSV."""

import csv
import io
from collections.abc import Iterable

from sparehost.text import timestamp
from sparehost_dashboard.risks import Entry

_COLUMNS = (
    "host zone status vms vms_at_risk memory_at_risk_bytes step reason cause evidence blocking_vms landing since stale"
)


def as_csv(entries: Iterable[Entry], *, stale: bool) -> str:
    """A file has no banner, so each row says whether it is stale."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS.split())
    for entry in entries:
        v = entry.verdict
        what = (entry.name, v.zone, v.status, v.vms, entry.vms_at_risk, v.memory_at_risk)
        why = (v.step, v.reason, v.cause, v.evidence, " ".join(v.blocking_vms), v.landing)
        writer.writerow(map(_inert, (*what, *why, v.since and timestamp(v.since), str(stale).lower())))
    return text.getvalue()


def _inert(value: object) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = "" if value is None else str(value)
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
