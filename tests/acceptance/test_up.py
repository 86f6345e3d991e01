import signal
import socket
import stat
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support.processes import Process, free_port
from tests.support.stack import ROOT, Stack
from tests.support.up import Up
from tests.support.waiting import wait_until

MANAGE = [sys.executable, ROOT / "manage.py"]


@pytest.fixture
def data_dir(tmp_path):
    """Too long for a socket's address, and with characters that mean something in a URL."""
    return tmp_path / "Zoë's 100% #1 data?" / ("long" * 30)


@pytest.fixture
def up(tmp_path, data_dir, database):
    started = []

    def start(*args, **env):
        env = {"DATA_DIR": str(data_dir)} | base | env
        started.append(Up(MANAGE, tmp_path, *args, env=env))
        return started[-1]

    with Stack(database, migrated=False) as empty:
        base = {"DATABASE_URL": empty.postgres.url} if empty.postgres else {}
        yield start
        for process in started:
            print(process.log)
            process.terminate()


def still_running(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def log_in(stack):
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
        form = {
            "csrfmiddlewaretoken": browser.get("/admin/login/").cookies["csrftoken"],
            "username": stack.printed("Username"),
            "password": stack.printed("Password"),
        }
        return browser.post("/admin/login/?next=/admin/", data=form, follow_redirects=True)


def test_the_first_run_works_and_the_second_keeps_its_data(up):
    first = up("--samples").ready()
    token = first.printed("API token")
    login = (first.printed("Username"), first.printed("Password"))
    with first.api() as http:
        samples = http.get("/api/orders").json()["items"]

    assert samples
    assert first.price_an_order() == "22.00"
    assert log_in(first).url.path == "/admin/"
    assert httpx.get(first.printed("API docs"), trust_env=False).status_code == 200
    assert httpx.get(first.printed("Flower"), trust_env=False).status_code == 401
    broker = httpx.get(f"{first.flower_url}/broker", auth=login, trust_env=False, timeout=60)
    assert 'id="recalc"' in broker.text

    assert first.terminate() == 0
    second = up("--samples").ready()

    assert second.printed("Password") is None
    with second.api(token) as http:
        assert len(http.get("/api/orders").json()["items"]) == len(samples) + 1


def test_nothing_is_open_to_other_machines_or_users(up, data_dir):
    stack = up().ready()

    listening = {
        tuple(connection.laddr)
        for process in stack.children()
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", stack.port), ("127.0.0.1", stack.flower_port)}
    assert (data_dir / "redis.sock").is_socket()
    for path in (data_dir, *data_dir.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_no_process_is_left_however_it_ends(up, how):
    stack = up().ready()
    children = stack.children()
    assert len(children) > 8

    stack.signal(how)

    assert stack.wait() == (-how if how == signal.SIGKILL else 0)
    if how == signal.SIGKILL:
        wait_until(lambda: not still_running(children))
        up().ready()  # neither the lock nor the old socket is in the way
    wait_until(lambda: not still_running(children))
    assert "Traceback" not in stack.log


def test_a_second_worker_joins_but_a_second_up_is_refused(up, tmp_path):
    stack = up().ready()

    second = up()
    assert second.wait() == 1
    assert "Another `up` is already running" in second.log

    command = [sys.executable, "-m", "celery", "-A", "config", "worker", "-c1", "--loglevel=info"]
    worker = Process(command, tmp_path / "worker.log", env=stack.env, cwd=ROOT)
    try:
        worker.wait_ready(lambda: "mingle: sync with 1 nodes" in worker.log)
    finally:
        worker.terminate()


def test_a_killed_redis_is_started_again(up):
    stack = up().ready()
    (redis,) = [p for p in stack.children() if p.name().startswith(("redis", "valkey"))]

    redis.kill()

    wait_until(lambda: "Redis stopped with status -9" in stack.log)
    assert stack.price_an_order() == "22.00"


@pytest.mark.parametrize("option", ["--port", "--flower-port"])
def test_a_port_in_use_is_named_with_the_option_that_changes_it(up, option):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        stack = up(f"{option}={port}")
        assert stack.wait() == 1
    assert f"Port {port} is in use" in stack.log
    assert f"with {option}." in stack.log


@pytest.mark.parametrize(
    ("variable", "scheme", "message"),
    [("REDIS_URL", "redis", "Cannot use Redis"), ("DATABASE_URL", "postgresql", "use PostgreSQL")],
)
def test_a_server_that_is_down_is_named_without_its_password(up, variable, scheme, message):
    address = f"127.0.0.1:{free_port()}/1"

    stack = up(**{variable: f"{scheme}://user:hunter2@{address}"})

    assert stack.wait() == 1
    assert f"{message} at {address}" in stack.log
    assert "hunter2" not in stack.log
    assert "Traceback" not in stack.log
