"""A client for the API in this process, with no server."""

import json
from io import StringIO

from django.core.management import call_command
from django.test import Client

LINE = {"quantity": "1", "unit_price": "10.00", "tax_rate": "0"}


def create_token(name="tests", *options):
    out = StringIO()
    call_command("create_token", name, *options, stdout=out)
    return out.getvalue().strip()


class Api:
    """Paths start after /api. Keywords are headers: `if_match=` sends If-Match."""

    def __init__(self, token=None):
        self.token = token or create_token()

    def send(self, method, path, body=None, **headers):
        if not isinstance(body, str | bytes):
            body = "" if body is None else json.dumps(body)
        headers = {"authorization": f"Bearer {self.token}"} | headers
        return Client().generic(method, f"/api{path}", body, "application/json", headers=headers)

    def get(self, path, **headers):
        return self.send("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.send("POST", path, body, **headers)

    def patch(self, path, body=None, **headers):
        return self.send("PATCH", path, body, **headers)

    def delete(self, path, **headers):
        return self.send("DELETE", path, **headers)

    def create(self, *lines, **fields):
        """Create an order, with one line of 10.00 unless given others, and return its path."""
        response = self.post("/orders", {"currency": "EUR", "lines": lines or [LINE], **fields})
        assert response.status_code == 202, response.text
        return f"/orders/{response.json()['id']}"

    def totals(self, path):
        return self.get(path).json()["totals"]
