"""`sparehost advise`."""

import click


@click.command()
def advise() -> None:
    """Find the cheapest way to make every VM safe."""
    raise NotImplementedError
