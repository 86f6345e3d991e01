"""What the docs page offers under "Try it out"."""

from orders.api.examples import BODIES
from recalc.testing import settle


def test_every_example_is_accepted_as_it_stands(api):
    paths = api.get("/openapi.json").json()["paths"]
    created, tried = {}, set()
    for method in "post", "patch":
        for path, operations in paths.items():
            if body := operations.get(method, {}).get("requestBody"):
                kind = path.split("/")[2]
                address = path.removeprefix("/api").format(id=created.get(kind))
                example = body["content"]["application/json"]["example"]
                response = api.send(method.upper(), address, example)
                assert response.status_code in {200, 201, 202}, response.text
                created[kind] = response.json().get("id")
                tried.add(operations[method]["operationId"])
    assert tried == BODIES.keys()
    settle()
    assert api.totals(f"/orders/{created['orders']}")["total"] == "25.70"
