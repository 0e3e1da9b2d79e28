"""The OpenAPI document, from the routes' types."""

from importlib.metadata import version
from typing import Any, get_type_hints

import msgspec

from itemstream.web.routes import ROUTES, Problem, Route

_PROBLEMS = {"400": "A bad parameter", "404": "No such topic or partition", "422": "Too much work"}


def openapi() -> dict[str, Any]:
    answers = [get_type_hints(route.method)["return"] for route in ROUTES.values()]
    (problem, *references), schemas = msgspec.json.schema_components(
        [Problem, *answers], ref_template="#/components/schemas/{name}"
    )
    problems = {status: _response(text, problem) for status, text in _PROBLEMS.items()}
    paths = {
        path: {
            "get": {
                "operationId": route.method.__name__,
                "summary": route.method.__doc__,
                "parameters": _parameters(route),
                "responses": {"200": _response("The answer", answer), **problems},
            }
        }
        for (path, route), answer in zip(ROUTES.items(), references, strict=True)
    }
    info = {"title": "itemstream", "version": version("itemstream")}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}}


def _parameters(route: Route) -> list[dict[str, Any]]:
    query = msgspec.json.schema(route.query)["$defs"][route.query.__name__]
    return [
        {
            "name": name,
            "in": "query",
            "required": name in query["required"],
            "schema": _plain(schema),
        }
        for name, schema in query["properties"].items()
    ]


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """In an address, a parameter is left out rather than null."""
    return next((each for each in schema.get("anyOf", ()) if each["type"] != "null"), schema)


def _response(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
