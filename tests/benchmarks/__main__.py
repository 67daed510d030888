"""`python -m tests.benchmarks NAME` runs one benchmark. If a service is missing, it says how to get it."""

import runpy
import sys

import pytest

if __name__ == "__main__":
    name = sys.argv.pop(1)
    try:
        runpy.run_module(f"{__package__}.{name}", run_name="__main__", alter_sys=True)
    except pytest.skip.Exception as missing:
        sys.exit(f"The benchmark {name} {missing.msg}")
