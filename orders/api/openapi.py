"""Adds what all endpoints share to the OpenAPI document: problems, headers and examples."""

from http import HTTPStatus
from typing import Any

from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation

from orders import limits
from orders.api import examples, idempotency, problems

_TEXT = {"type": "string"}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _problem(description: str, *required: str, **own: Any) -> dict[str, Any]:
    shared = {"type": _TEXT, "title": _TEXT, "status": {"type": "integer"}, "detail": _TEXT}
    return {
        "type": "object",
        "description": description,
        "required": [*shared, *required],
        "properties": shared | own,
    }


_PROBLEMS = {
    "Problem": _problem("An RFC 9457 problem."),
    "InputProblem": _problem(
        "The input is invalid, unknown or a duplicate.",
        "errors",
        errors={"type": "array", "items": _reference("Fault")},
        order_id={"type": "integer", "description": "The order that has this reference already."},
    ),
    "TotalsProblem": _problem(
        "The generation will never be settled: pricing failed, or the order was frozen before.",
        "totals",
        totals=_reference("OrderTotals"),
        cause=_reference("Cause"),
    ),
    "Cause": {
        "type": "object",
        "description": "Why pricing failed. Further keys name what is missing or at fault.",
        "required": ["code"],
        "properties": {"code": _TEXT | {"examples": ["missing_tax_rate"]}},
    },
}
_IF_MATCH = {
    "in": "header",
    "name": "If-Match",
    "description": "The `ETag` that you read. If outdated, nothing changes and you get 412.",
    "schema": _TEXT,
}
_IDEMPOTENCY_KEY = {
    "in": "header",
    "name": idempotency.HEADER,
    "description": "Makes a retry safe: a repeat gets the first answer, and changes nothing.",
    "schema": _TEXT | {"minLength": 1, "maxLength": limits.IDEMPOTENCY_KEY_LENGTH},
}
_ACCEPTED_HEADERS = {
    "Location": {"description": "The totals that include this edit.", "schema": _TEXT},
    "ETag": {"description": "For the next write's `If-Match`.", "schema": _TEXT},
}


class DocumentedAPI(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        document = super().get_openapi_schema(**options)
        schemas = document["components"]["schemas"]
        # Generators name their classes by title, and every `Page` would have the same one.
        for name, schema in schemas.items():
            schema["title"] = name
        schemas |= _PROBLEMS
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                _complete(operation, names_one="{id}" in path, writes=method != "get")
        return document


def _complete(operation: dict[str, Any], *, names_one: bool, writes: bool) -> None:
    statuses = [400, 401, 403, 422, 503]
    if names_one:
        statuses += [404, 409]
    if writes:
        operation["parameters"].append(_IDEMPOTENCY_KEY)
    if writes and names_one:
        operation["parameters"].append(_IF_MATCH)
        statuses.append(412)
    if "requestBody" in operation:
        statuses.append(413)
        body = operation["requestBody"]["content"]["application/json"]
        body["example"] = examples.BODIES[operation["operationId"]]
    responses = operation["responses"]
    if writes and 202 in responses and operation["operationId"] != "apply_edits":
        responses[202]["headers"] = _ACCEPTED_HEADERS
    # An endpoint may declare further errors, such as `response={200: Feed, 410: None}`.
    for status in sorted({*statuses, *(status for status in responses if status >= 400)}):
        kind = "InputProblem" if status == 422 else "Problem"
        if (operation["operationId"], status) == ("get_totals", 409):
            kind = "TotalsProblem"
        content = {problems.MEDIA_TYPE: {"schema": _reference(kind)}}
        responses[status] = {"description": HTTPStatus(status).phrase, "content": content}
