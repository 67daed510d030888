"""A route of the JSON API, and one request to it."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple

from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest, NotFound, ServiceUnavailable

from sparehost.api.adviser import Adviser
from sparehost.api.whatif_cache import WhatIfCache
from sparehost.control.controller import Controller, View
from sparehost.errors import InputError
from sparehost.reading.fields import parse_count
from sparehost.text import shortened, suggestion
from sparehost.verdict.judge import Judgement


class Call(NamedTuple):
    controller: Controller
    view: View
    arguments: MultiDict[str, str]
    """From the path and the query."""
    what_if: WhatIfCache
    adviser: Adviser

    @property
    def judgement(self) -> Judgement:
        if self.view.judgement is None:
            raise ServiceUnavailable(no_report(self.controller, self.view))
        return self.view.judgement

    @property
    def view_with_report(self) -> View:
        _ = self.judgement
        return self.view

    def host(self, argument: str) -> str:
        name, hosts = self.required(argument), self.judgement.report.hosts
        if name not in hosts:
            raise NotFound(f"there is no host named {shortened(name)!r}{suggestion(name, hosts)}")
        return name

    def required(self, argument: str) -> str:
        if not self.arguments.get(argument):
            raise BadRequest(f"the parameter {argument!r} is missing")
        return self.arguments[argument]

    def number(self, argument: str, default: int) -> int:
        try:
            return parse_count(self.arguments.get(argument, str(default)))
        except InputError as error:
            raise BadRequest(f"{argument}: {error}") from error

    def check(self, argument: str, choices: type[StrEnum]) -> None:
        """A misspelt filter must not look like good news."""
        if argument in self.arguments and self.arguments[argument] not in list(choices):
            raise BadRequest(f"{argument}: must be one of {', '.join(choices)}")

    def selects(self, **values: str | None) -> bool:
        return all(values[name] == self.arguments[name] for name in self.arguments if name in values)


class Route(NamedTuple):
    path: str
    summary: str
    reply: object
    answer: Callable[[Call], object]
    query: Mapping[str, str] = {}
    required: tuple[str, ...] = ()
    repeatable: tuple[str, ...] = ()


def no_report(controller: Controller, view: View) -> str:
    return " ".join(problem.message for problem in controller.status(view).problems)
