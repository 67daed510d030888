"""`sparehost report`."""

import click

from sparehost.cli import options
from sparehost.cli.options import flagged_settings, with_settings
from sparehost.cli.plan_commands import refuse_own_settings
from sparehost.config.settings import Output, Settings
from sparehost.errors import ExporterError, InputError
from sparehost.model.units import parse_duration
from sparehost.reading.moments import parse_period
from sparehost.report.activity import ExporterStatus
from sparehost.report.advice import Goal
from sparehost.report.incidents import IncidentList
from sparehost.report.latest_advice import LatestAdvice

_EVERY_INCIDENT = 1_000_000


@click.command()
@click.option(
    "--since",
    metavar="TIME",
    default="7d",
    show_default=True,
    help="List the incidents from then on: an age such as 7d, or a date or time in UTC such as 2026-03-01.",
)
@click.option("--until", metavar="TIME", help="List only the incidents that began before then.")
@click.option(
    "--goal",
    type=click.Choice([goal.value for goal in Goal]),
    default=Goal.RECOVERY.value,
    show_default=True,
    help="Of the advice. recovery: every VM would come back. protection: a ready spare would take every VM.",
)
@click.option("--time-limit", metavar="DURATION", default="2m", show_default=True, help="How long to wait for advice.")
@click.option("--all", "show_all", is_flag=True, help="List every incident, VM and step.")
@with_settings((*options.EXPORTER, *options.LOGGING))
def report(settings: Settings, *, since: str, until: str | None, goal: str, time_limit: str, show_all: bool) -> None:
    """Write a page in Markdown for the weekly meeting.

    It has today's coverage and cost, the incidents with their VMs, and what to do next. It asks a running exporter,
    and changes nothing.

    \b
    Examples:
      sparehost report --exporter http://127.0.0.1:9760 > week.md
      sparehost report --exporter http://127.0.0.1:9760 --since 2026-03-01 --until 2026-04-01 --all
    """
    from sparehost.cli.weekly_report import Week, weekly_report
    from sparehost.client import ExporterClient, polled

    refuse_own_settings("leave it out")
    if "output" in flagged_settings() and settings.output is Output.JSON:
        raise InputError("the report is always Markdown; /api/v1/incidents and /api/v1/advice give JSON")
    try:
        seconds = parse_duration(time_limit)
    except InputError as error:
        raise InputError(f"--time-limit: {error}") from error
    client = ExporterClient.of(settings)
    status = client.get("status", ExporterStatus)
    start, end = parse_period(since, until, status.now, "--")
    if not 0 <= start <= status.now:
        raise InputError("--since: must be between 1970 and now")
    end = min(end, status.now)

    # A part that cannot be read leaves a warning in its place, and the other parts are still worth having.
    incidents: IncidentList | str
    try:
        period = {"since": since} | ({"until": until} if until else {})
        incidents = client.get("incidents", IncidentList, vms="true", limit=_EVERY_INCIDENT, **period)
    except ExporterError as error:
        incidents = "this exporter is too old to record them" if error.status == 404 else str(error)
    try:
        # A busy cloud changes during every search. The report has no commands, so the first result will do.
        advice = polled(
            lambda: client.get("advice", LatestAdvice, goal=goal), lambda own: bool(own.advice or own.problem), seconds
        )
    except ExporterError as error:
        advice = LatestAdvice(problem="this exporter is too old to give advice" if error.status == 404 else str(error))
    week = Week(status, start, end, incidents, advice)
    # Markdown is UTF-8, whatever the locale of a cron job says.
    click.echo(weekly_report(week, show_all=show_all).encode())
