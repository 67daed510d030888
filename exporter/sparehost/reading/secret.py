"""Tokens come from files, so that they show in no command line."""

import re
from pathlib import Path

from sparehost.errors import InputError
from sparehost.reading.documents import read_text

LARGEST_SECRET = 64 << 10


def read_token(path: Path) -> str:
    token = read_text(path, LARGEST_SECRET).strip()
    if not token:
        raise InputError(f"{path}: the file is empty, but must hold one token")
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{path}: must hold one token, with no spaces or special characters")
    return token
