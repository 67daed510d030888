"""`sparehost report`."""

import click


@click.command()
def report() -> None:
    """Write a page in Markdown for the weekly meeting."""
    raise NotImplementedError
