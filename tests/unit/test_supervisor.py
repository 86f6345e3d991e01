import sys

import pytest
from django.core.management import CommandError

from config.local import supervisor
from config.local.process import Child
from config.local.supervisor import Service, Supervisor
from tests.support.waiting import wait_until


def test_a_service_that_dies_before_it_is_ready_fails_the_start():
    with pytest.raises(CommandError, match="Broken could not start"), Supervisor() as services:
        services.start(Service("Broken", ["false"], lambda: False))


def test_a_service_that_never_gets_ready_fails_the_start(monkeypatch):
    monkeypatch.setattr(supervisor, "START_SECONDS", 0)
    with pytest.raises(CommandError, match="Slow did not start"), Supervisor() as services:
        services.start(Service("Slow", ["sleep", "600"], lambda: False))


def test_a_crash_loop_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_QUICK_DEATHS", 1)
    with Supervisor() as services:
        services.start(Service("Flaky", ["sh", "-c", "echo >> runs"], lambda: True, cwd=tmp_path))
        with pytest.raises(CommandError, match="Flaky keeps stopping"):
            services.keep_running()
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_groups_stop_in_reverse_so_that_redis_outlives_the_worker(tmp_path):
    def service(name):
        script = f"trap 'echo {name} >> stopped; exit' TERM; touch {name}; sleep 600 & wait"
        return Service(name, ["sh", "-c", script], (tmp_path / name).exists, cwd=tmp_path)

    with Supervisor() as services:
        services.start(service("redis"))
        services.start(service("worker"))

    assert (tmp_path / "stopped").read_text().split() == ["worker", "redis"]


def test_a_child_that_ignores_sigterm_is_killed(tmp_path):
    child = Child(["sh", "-c", "trap '' TERM; touch ready; sleep 600"], cwd=tmp_path)
    wait_until((tmp_path / "ready").exists)

    assert child.terminate(timeout=0.1) == -9


def test_a_missing_program_raises():
    with pytest.raises(FileNotFoundError):
        Child([f"{sys.executable}-missing"])
