"""The OpenAPI description, generated from the routes and the report's types."""

import re
from typing import Any

import msgspec

from sparehost import __version__
from sparehost.api.call import Route
from sparehost.api.routes import EVACUATIONS_PATH, FAULTS_PATH, PREFIX, ROUTES
from sparehost.report.activity import Failure, Fault, FaultResult
from sparehost.report.evacuation import Evacuation, EvacuationRequest


def describe_api() -> dict[str, Any]:
    shapes = [Failure, Fault, FaultResult, EvacuationRequest, Evacuation, *(route.reply for route in ROUTES)]
    (failure, fault, fault_result, asked, evacuation, *replies), schemas = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    errors = {"default": _body("4xx: a wrong request. 503: there is no report yet.", failure)}
    paths: dict[str, Any] = {
        PREFIX + route.path: {
            "get": {
                "summary": route.summary,
                "parameters": _parameters(route),
                "responses": {"200": _body(route.summary, reply), **errors},
            }
        }
        for route, reply in zip(ROUTES, replies, strict=True)
    }
    paths[PREFIX + FAULTS_PATH] = {
        "post": {
            "summary": "Do something to the demo's cloud. Only `sparehost demo` has this route.",
            "security": [{"token": []}],
            "requestBody": {**_body("The fault.", fault), "required": True},
            "responses": {"200": _body("What was done.", fault_result), **errors},
        }
    }
    paths[PREFIX + EVACUATIONS_PATH] = {
        "post": {
            "summary": "Evacuate a host that is forced down. Takes the evacuation token. Safe to repeat.",
            "security": [{"token": []}],
            "requestBody": {**_body("What to evacuate.", asked), "required": True},
            "responses": {
                "200": _body("The plan, for a dry run.", evacuation),
                "202": _body("It has started, or is already running.", evacuation),
                "409": _body("The host is not forced down, still sends heartbeats, or has no ready spare.", failure),
                **errors,
            },
        },
        "get": {
            "summary": "The progress or the result of this exporter's latest evacuation of a host.",
            "security": [{"token": []}],
            "parameters": [{"name": "host", "in": "query", "required": True, "schema": {"type": "string"}}],
            "responses": {"200": _body("The evacuation.", evacuation), **errors},
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "sparehost",
            "version": __version__,
            "description": "Times are seconds since 1970, and memory is in bytes. Version 1 only ever gains fields.",
        },
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _body(description: str, schema: object) -> dict[str, object]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _parameters(route: Route) -> list[dict[str, object]]:
    text = {"type": "string"}
    return [
        *(
            {"name": name, "in": "path", "required": True, "schema": text}
            for name in re.findall(r"{(\w+)}", route.path)
        ),
        *(
            {
                "name": name,
                "in": "query",
                "required": name in route.required,
                "description": about,
                "schema": {"type": "array", "items": text} if name in route.repeatable else text,
            }
            for name, about in route.query.items()
        ),
    ]
