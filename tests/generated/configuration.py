"""The table of settings in docs/configuration.md. The text around it is written by hand."""

from sparehost.config.settings import OPTIONS
from tests.support.tools import ROOT

PAGE = "docs/configuration.md"
MARK = "<!-- The rest is written by `make generate`. -->\n"


def _row(option):
    usage = f"{option.flag} {option.metavar}".strip().replace("|", "\\|")
    return f"| `{usage}` | `{option.key}` | {option.shown_default} | {option.help} |\n"


def files():
    head = (ROOT / PAGE).read_text("utf-8").partition(MARK)[0]
    table = "| Flag | Key in the file | Default | Meaning |\n|---|---|---|---|\n" + "".join(map(_row, OPTIONS.values()))
    return {PAGE: f"{head}{MARK}\n{table}"}
