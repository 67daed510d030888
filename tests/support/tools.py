"""Finding the real services."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def tool(name):
    """The path of a program, or a skip that says how to get it."""
    found = shutil.which(name, path=os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ["PATH"]]))
    if found is None:
        pytest.skip(f"needs {name}: run `make tools`")
    return found
