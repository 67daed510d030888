"""A measured figure beside its baseline and its target, and the table of them."""

import os
import platform
import sys
from typing import NamedTuple


class Figure(NamedTuple):
    measure: str
    ours: str
    baseline: str
    target: str
    met: bool


def print_table(figures):
    """Prints Markdown as the figures come in, and fails if one misses its target."""
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f}\n")
    print("| Measure | sparehost | Beside | Target | Met |\n|---|---|---|---|---|", flush=True)
    missed = []
    for *cells, met in figures:
        print(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |", flush=True)
        missed += [] if met else cells[:1]
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")
