"""Puts the question of `simulate` to a running exporter, or to a pass of its own."""

from fractions import Fraction
from typing import Any, NamedTuple, Self

import msgspec

from sparehost.cli.common import print_json
from sparehost.cli.options import CLOUD, CLUSTER, POLICY, SCHEDULER, SCOPE, STORE, flagged_settings
from sparehost.config.settings import OPTIONS, Output, Settings
from sparehost.errors import InputError
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost.whatif.sizing import parse_proposal, size_up

EXPORTER_TIMEOUT = 60

_THE_EXPORTERS = (*POLICY, *SCOPE, *CLOUD, *CLUSTER, *SCHEDULER, *STORE)


class Question(NamedTuple):
    hosts: tuple[str, ...]
    domains: tuple[str, ...]
    ratio: Fraction | None
    minimum: int | None
    proposal: dict[str, str]
    """The ratio and the minimum as they were spelled, which is exact."""

    @classmethod
    def of(cls, hosts: tuple[str, ...], domains: tuple[str, ...], ratio: str | None, minimum: str | None) -> Self:
        proposal = {name: text for name, text in (("ratio", ratio), ("minimum", minimum)) if text is not None}
        if proposal and (hosts or domains):
            raise InputError(
                "ask about failures and about a cost separately; "
                "to fail hosts under other settings, use --ratio and --minimum"
            )
        return cls(hosts, domains, *parse_proposal(proposal, "--try-"), proposal)

    @property
    def is_open(self) -> bool:
        return not (self.hosts or self.domains or self.proposal)


class Answer(NamedTuple):
    simulation: Simulation
    worst: WorstCases | None
    sizing: Sizing | None
    notes: list[str]


def answer(settings: Settings, question: Question, *, remote: bool, show_all: bool) -> None:
    simulation, worst, sizing, notes = _ask_exporter(settings, question) if remote else _work_out(settings, question)
    if settings.output is Output.JSON:
        print_json(msgspec.to_builtins(simulation) | {"worst": worst, "sizing": sizing, "notes": notes})
        return
    from sparehost.cli.simulate_table import Printer

    printer = Printer(show_all=show_all)
    printer.notes(notes)
    if sizing:
        printer.sizing(sizing)
    elif worst:
        printer.worst_cases(simulation, worst)
    else:
        printer.simulation(simulation)
    printer.footer("By what the exporter has stored." if remote else "As if the plan were stored.")


def _ask_exporter(settings: Settings, question: Question) -> Answer:
    from sparehost.client import ExporterClient
    from sparehost.report.activity import ExporterStatus

    if ignored := [OPTIONS[name].flag for name in _THE_EXPORTERS if name in flagged_settings()]:
        raise InputError(
            f"the exporter answers by its own settings, so {ignored[0]} would do nothing; "
            "--try-ratio and --try-minimum ask it about others"
        )
    client = ExporterClient.of(settings, EXPORTER_TIMEOUT)
    failures: dict[str, Any] = {"fail": question.hosts, "domain": question.domains}
    return Answer(
        client.get("whatif", Simulation, **failures),
        client.get("whatif/worst", WorstCases) if question.is_open else None,
        client.get("whatif/sizing", Sizing, **question.proposal) if question.proposal else None,
        [problem.message for problem in client.get("status", ExporterStatus).problems],
    )


def _work_out(settings: Settings, question: Question) -> Answer:
    from sparehost.cli.once import plan_once
    from sparehost.cli.pool_table import unmatched_rules
    from sparehost.whatif.failures import Simulator
    from sparehost.whatif.worst import worst_cases

    once = plan_once(settings)
    simulator, report = Simulator(once.judgement), once.judgement.report
    return Answer(
        simulator.fail(question.hosts, question.domains),
        worst_cases(simulator) if question.is_open else None,
        size_up(once.judgement, once.stored, question.ratio, question.minimum) if question.proposal else None,
        list(filter(None, (report.frozen, *report.warnings, *unmatched_rules(report.pools)))),
    )
