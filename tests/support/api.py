"""A client for the API in this process, with no server."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import StringIO
from threading import Barrier

from django.core.management import call_command
from django.db import connections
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


def problem(response, status):
    """Check that a response is an RFC 9457 problem of this status, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def at_once(*calls):
    """Run each call on a thread and a connection of its own, and return their results."""
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        with closing(connections["default"]):
            return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
