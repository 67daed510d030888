"""Tokens come from files, so that they show in no command line."""

import re
from pathlib import Path

from sparehost.errors import InputError
from sparehost.reading.documents import read_text


def read_token(path: Path) -> str:
    token = read_text(path).strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{path}: must hold one token, with no spaces or special characters")
    return token
