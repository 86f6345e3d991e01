import pytest

from orders.api.urls import api as ninja_api
from recalc.testing import settle
from tests.support.api import problem


def test_every_operation_refuses_an_unknown_parameter(api):
    order = api.create()
    paths = ninja_api.get_openapi_schema(path_prefix="")["paths"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            content = operation.get("requestBody", {}).get("content", {})
            body = content.get("application/json", {}).get("example")
            address = path.replace("{id}", order.removeprefix("/orders/"))
            refusal = api.send(method.upper(), f"{address}?colour=red", body)
            assert "colour: Is not a known parameter" in problem(refusal, 422), (method, path)
            if body is None:
                refusal = api.send(method.upper(), address, {"colour": "red"})
                assert "colour: This request takes no body" in problem(refusal, 422)
    assert api.get(order).json()["generation"] == 1


@pytest.mark.parametrize(
    ("query", "body", "status", "told"),
    [
        ("", {"total": "1.00"}, 422, "total: Belongs in the query string"),
        ("?expected_total=1.00", None, 422, "This request takes total."),
        ("?total=1.00&total=10.00", None, 422, "total: Is given more than once."),
        ("", "total=1.00", 400, "not valid JSON"),
        ("", [], 422, "body: This request takes no body."),
    ],
)
def test_a_misplaced_total_confirms_nothing(api, query, body, status, told):
    order = api.create()
    settle()
    assert told in problem(api.post(f"{order}/confirm{query}", body), status)
    assert api.get(order).json()["status"] == "open"


@pytest.mark.parametrize("body", ["{}", "null", "\n"])
def test_an_empty_body_counts_as_none(api, body):
    assert api.post(f"{api.create()}/confirm", body).status_code == 200
