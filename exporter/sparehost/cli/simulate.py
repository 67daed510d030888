"""The command `simulate`. It imports what it needs when it runs, so that `plan` starts quickly."""

from pathlib import Path

import click

from sparehost.cli.common import files_argument, with_files
from sparehost.cli.options import EXPORTER, ONE_PASS, with_settings
from sparehost.config.settings import Settings


@click.command()
@files_argument
@click.option("--fail", "hosts", metavar="HOST", multiple=True, help="Fail this host. Repeat it for more.")
@click.option("--fail-domain", "domains", metavar="NAME", multiple=True, help="Fail every host of this failure domain.")
@click.option("--try-ratio", metavar="0..1", help="Compare the cost of this ratio with today's.")
@click.option("--try-minimum", metavar="N", help="Compare the cost of this minimum with today's.")
@click.option("--all", "show_all", is_flag=True, help="List every row, not only the first.")
@with_settings((*EXPORTER, *ONE_PASS))
def simulate(
    settings: Settings,
    *,
    files: tuple[Path, ...],
    hosts: tuple[str, ...],
    domains: tuple[str, ...],
    try_ratio: str | None,
    try_minimum: str | None,
    show_all: bool,
) -> None:
    """Ask what would happen if hosts failed now, or what another ratio would cost. Changes nothing.

    Without a question, it shows the worst single host and the worst failure domain.
    With --exporter, the answer is by what is really stored. Without, it is as if the plan were stored.

    \b
    Examples:
      sparehost simulate fleet.yaml
      sparehost simulate fleet.yaml --fail node041 --fail node042
      sparehost simulate fleet.yaml --failure-domain-label rack --fail-domain r7 --minimum 2
      sparehost simulate --exporter http://127.0.0.1:9760 --try-ratio 0.2
    """
    from sparehost.cli.simulate_answers import Question, answer

    question = Question.of(hosts, domains, try_ratio, try_minimum)
    answer(with_files(settings, files), question, remote=bool(settings.exporter and not files), show_all=show_all)
