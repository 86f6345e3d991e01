"""Which requests pass through the middleware that only browsers need."""

import pytest


@pytest.mark.parametrize("path", ["/api/orders", "/healthz"])
def test_requests_from_programs_skip_it(client, path):
    response = client.get(path)

    assert not hasattr(response.wsgi_request, "session")
    assert response["Content-Length"] == str(len(response.content))
    assert response["X-Content-Type-Options"] == "nosniff"


def test_the_admin_keeps_it(db, client):
    client.handler.enforce_csrf_checks = True

    assert client.get("/admin/login/")["X-Frame-Options"] == "DENY"
    assert client.post("/admin/login/").status_code == 403
