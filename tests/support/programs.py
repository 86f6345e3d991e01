"""Find the outside programs that some tests need.

    promtool = require("promtool")  # or "postgres", "pgbouncer"

A missing program skips the test, or fails it where REQUIRE_ALL is set, as it is in CI.
"""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NoReturn

OTHER_NAMES = {
    # The shell is the same engine with no windows, and halves the cost of a test.
    "chromium-headless-shell": ("chromium", "chromium-browser", "google-chrome"),
    "redis-server": ("valkey-server",),
}


def find(name: str) -> str | None:
    """Return the program's path. Debian keeps some off PATH, and puts a wrapper on RabbitMQ's."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = ["/usr/lib/rabbitmq/bin", *os.get_exec_path(), *map(str, debian), "/usr/sbin"]
    path = os.pathsep.join(folders)
    found = (shutil.which(each, path=path) for each in (name, *OTHER_NAMES.get(name, ())))
    return next(filter(None, found), None)


def require(name: str) -> str:
    return find(name) or give_up(f"{name} is not installed")


def require_axe() -> str:
    """The source of axe-core, from `npm install --global axe-core`."""
    modules = subprocess.check_output([require("npm"), "root", "--global"], text=True).strip()
    script = Path(modules, "axe-core", "axe.min.js")
    return script.read_text() if script.exists() else give_up("axe-core is not installed")


def give_up(reason: str) -> NoReturn:
    import pytest  # the benchmarks use `find` without it

    if os.environ.get("REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)
