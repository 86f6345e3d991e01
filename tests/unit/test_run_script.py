"""`./run` in a toy checkout, on a PATH that holds only what each test puts there."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stack import ROOT

SHOW_ARGUMENTS = "import sys; print(*sys.argv[1:], sep='|')"


class Machine:
    def __init__(self, checkout, directory):
        self.checkout = checkout
        self.bin = directory
        for name in ("bash", "cat", "chmod", "cp", "dirname", "env", "ln", "mkdir"):
            (self.bin / name).symlink_to(shutil.which(name))
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        self.add("sudo", '[ "$1" = -n ] && shift; exec "$@"')

    def add(self, program, script=""):
        (self.bin / program).unlink(missing_ok=True)
        (self.bin / program).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / program).chmod(0o755)

    def run(self, *args, **env):
        return subprocess.run(
            [self.checkout / "run", *args],
            env={"PATH": str(self.bin)} | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )


def toy_checkout(directory):
    shutil.copy(ROOT / "run", directory)
    (directory / "manage.py").write_text(SHOW_ARGUMENTS)
    (directory / "requirements.txt").write_text("# nothing\n")
    return directory


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Shared, since making its venv takes seconds."""
    return toy_checkout(tmp_path_factory.mktemp("my checkout"))


@pytest.fixture
def machine(checkout, tmp_path):
    (checkout / ".venv/bin/redis-server").unlink(missing_ok=True)
    return Machine(checkout, tmp_path)


def test_commands_get_their_arguments_and_standard_output_to_themselves(machine):
    machine.add("valkey-server")

    assert machine.run("create_token", "my shop").stdout == "create_token|my shop\n"
    assert machine.run().stdout == "up|--samples\n"
    assert machine.run("--port", "81").stdout == "up|--samples|--port|81\n"


def test_requirements_are_installed_again_only_when_they_change(machine):
    machine.add("redis-server")
    machine.run()
    assert machine.run().stderr == ""

    (machine.checkout / "requirements.txt").write_text("# something else\n")

    assert "Installing requirements.txt" in machine.run().stderr


def test_without_a_suitable_python_it_says_how_to_get_one(tmp_path_factory, tmp_path):
    machine = Machine(toy_checkout(tmp_path_factory.mktemp("fresh")), tmp_path)
    machine.add("python3", "exit 1")

    result = machine.run()

    assert result.returncode == 1
    assert "apt-get install python3 python3-venv" in result.stderr


def creates(path):
    return f'target={path}; mkdir -p "${{target%/*}}"; echo > "$target"; chmod +x "$target"'


@pytest.mark.parametrize(
    ("manager", "script"),
    [
        ("apt-get", creates("${0%/*}/redis-check-rdb")),
        ("brew", creates("${0%/*}/keg/bin/redis-server") + '; echo "${0%/*}/keg"'),
        ("micromamba", creates("$5/bin/redis-server")),
    ],
    ids=["apt", "homebrew", "conda-forge"],
)
def test_a_missing_redis_is_announced_and_installed_once(machine, manager, script):
    machine.add("apt-get", "exit 100")  # a manager that fails gives way to the next
    machine.add(manager, script)

    first, second = machine.run(), machine.run()

    assert "Redis is not installed. Installing" in first.stderr
    assert first.stdout == "up|--samples\n"
    assert (machine.checkout / ".venv/bin/redis-server").exists()
    assert second.stderr == ""


def test_with_no_package_manager_it_stops_with_commands_unless_redis_is_elsewhere(machine):
    result = machine.run()

    assert (result.returncode, result.stdout) == (1, "")
    assert "Without root" in result.stderr
    assert machine.run(REDIS_URL="redis://127.0.0.1").stdout == "up|--samples\n"


PYTEST = """
import os, sys
print(*sys.argv[4:])  # after the options that spread tests over the cores
raise SystemExit(int(os.environ.get("ON_PG" if "--no-cov" in sys.argv else "ON_SQLITE", 0)))
"""
PROGRAMS = "import shutil; find = shutil.which"
EVERYTHING = "--override-ini=testpaths=tests"


@pytest.fixture
def developer(machine):
    """A machine with both servers, whose pytest shows its arguments and exits as it is told."""
    (machine.checkout / "requirements-dev.txt").touch()
    (machine.checkout / "pytest.py").write_text(PYTEST)
    (machine.checkout / "tests/support").mkdir(parents=True, exist_ok=True)
    (machine.checkout / "tests/support/programs.py").write_text(PROGRAMS)
    machine.add("redis-server")
    machine.add("postgres")
    return machine


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        ("", [""]),
        ("--database=postgresql a.py", ["--database=postgresql a.py"]),
        ("--all --database postgresql", [f"{EVERYTHING} --database postgresql"]),
        (
            "-x --all a.py",
            [
                f"{EVERYTHING} -x a.py",
                f"--database=postgresql -m uses_database {EVERYTHING} -x a.py --no-cov",
            ],
        ),
    ],
)
def test_only_all_widens_the_tests_and_adds_postgresql(developer, arguments, runs):
    result = developer.run("test", *arguments.split())

    assert (result.returncode, result.stdout.splitlines()) == (0, runs)


@pytest.mark.parametrize(
    ("on_sqlite", "on_pg", "status", "runs"),
    [("1", "0", 1, 2), ("0", "1", 1, 2), ("0", "5", 0, 2), ("2", "0", 2, 1), ("5", "0", 5, 1)],
    ids=["SQLite fails", "PostgreSQL fails", "no database test", "interrupted", "no test at all"],
)
def test_all_passes_only_if_both_databases_do(developer, on_sqlite, on_pg, status, runs):
    result = developer.run("test", "--all", ON_SQLITE=on_sqlite, ON_PG=on_pg)

    assert (result.returncode, len(result.stdout.splitlines())) == (status, runs)


def test_without_postgresql_all_says_so_and_fails_only_in_ci(developer):
    (developer.bin / "postgres").unlink()

    result = developer.run("test", "--all")

    assert result.returncode == 0
    assert "SQLite only" in result.stderr
    assert developer.run("test", "--all", REQUIRE_ALL="1").returncode == 1
