"""Start `up` as a user would, from a checkout or an installed package, and read its banner."""

import re
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.processes import Process, free_port
from tests.support.stack import clean_environment
from tests.support.waiting import wait_until


class Up(Process):
    def __init__(self, program, directory: Path, *args, env=None):
        self.port, self.flower_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.flower_url = f"http://127.0.0.1:{self.flower_port}"
        self.env = clean_environment() | (env or {})
        super().__init__(
            [*program, "up", f"--port={self.port}", f"--flower-port={self.flower_port}", *args],
            directory / f"up-{self.port}.log",
            env=self.env,
            cwd=directory,
        )

    def ready(self):
        self.wait_ready(lambda: "is running" in self.log)
        return self

    def printed(self, label):
        """The value beside `label` in the banner, or None."""
        match = re.search(rf"^  {label}: +(\S+)$", self.log, re.MULTILINE)
        return match and match[1]

    @contextmanager
    def api(self, token=None):
        headers = {"Authorization": f"Bearer {token or self.printed('API token')}"}
        with httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False) as http:
            yield http

    def price_an_order(self):
        """Do the main job over HTTP: create, edit, and return the total once a worker has it."""
        line = {"quantity": "2", "unit_price": "5.00", "tax_rate": "10"}
        with self.api() as http:
            created = http.post("/api/orders", json={"currency": "EUR", "lines": [line]})
            assert created.status_code == 202, created.text
            edit = http.patch(f"/api/orders/{created.json()['id']}/lines", json={"add": [line]})
            assert edit.status_code == 202, edit.text
            wait_until(lambda: http.get(edit.headers["Location"]).status_code == 200)
            return http.get(edit.headers["Location"]).json()["total"]
