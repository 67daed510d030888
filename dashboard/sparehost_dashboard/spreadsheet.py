"""Cells for CSV files."""


def inert(value: object) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    cell = "" if value is None else str(value)
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
