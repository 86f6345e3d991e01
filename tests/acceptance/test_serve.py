import json
import signal
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

from config.bodies import MAX_BYTES, PIECE_BYTES
from config.local.ports import is_listening
from tests.support.api import problem
from tests.support.waiting import wait_until


def test_the_admin_is_served_with_its_styles(stack):
    page = httpx.get(stack.url, follow_redirects=True, trust_env=False)
    styles = httpx.get(f"{stack.url}/static/admin/css/base.css", trust_env=False)

    assert page.url.path == "/admin/login/"
    assert "/static/admin/css/base.css" in page.text
    assert styles.headers["Content-Type"].startswith("text/css")


def test_a_port_in_use_gets_a_clear_message(stack):
    result = stack.manage("serve", f"--port={stack.port}", check=False, timeout=60)

    assert result.returncode == 1
    assert f"Port {stack.port} is in use" in result.stderr


def test_killing_the_server_frees_its_port(make_stack):
    stack = make_stack()
    web = stack.start_web("--workers=2")

    web.signal(signal.SIGKILL)

    wait_until(lambda: not is_listening(("127.0.0.1", stack.port)))


def test_behind_a_proxy_only_probes_may_use_plain_http_and_any_host(make_stack):
    stack = make_stack({"BEHIND_TLS_PROXY": "true", "ALLOWED_HOSTS": "a.example, b.example"})
    stack.start_web()

    def get(path, host, scheme):
        headers = {"Host": host, "X-Forwarded-Proto": scheme}
        return httpx.get(stack.url + path, headers=headers, trust_env=False)

    assert get("/admin/login/", "b.example", "http").status_code == 301
    assert "Secure" in get("/admin/login/", "b.example", "https").headers["Set-Cookie"]
    assert get("/api/orders", "b.example", "https").status_code == 401
    assert get("/api/orders", "c.example", "https").status_code == 400
    assert get("/healthz", "c.example", "http").status_code == 200


def test_both_roles_log_their_backends_as_json_without_secrets(make_stack):
    stack = make_stack({"LOG_FORMAT": "json"})
    stack.redis.client.config_set("requirepass", "p@ss/hunter2")
    stack.env["REDIS_URL"] = stack.redis.url.replace("//", "//:p%40ss%2Fhunter2@")

    for process in (stack.start_web(), stack.start_worker("-c1")):
        (line,) = [line for line in process.log.splitlines() if "config.startup" in line]
        assert json.loads(line)["redis"] == f"127.0.0.1:{stack.redis.port}/0"
        assert json.loads(line)["database"].lower().startswith(stack.database)
        assert "hunter2" not in process.log


def test_a_failed_system_check_stops_both_roles(make_stack):
    stack = make_stack({"RECALC_QUIET_MS": "9000", "RECALC_MAX_WAIT_MS": "100"})

    web = stack.spawn("web", "manage.py", "serve", f"--port={stack.port}")
    worker = stack.start_worker(wait=False)

    for process in (web, worker):
        assert process.wait() == 1
        assert "RECALC_MAX_WAIT_MS" in process.log


SERVE_WITH_SHORT_LIVED_THREADS = """
import functools, granian.server
granian.server.Server = functools.partial(granian.server.Server, blocking_threads_idle_timeout=5)
from config.cli import main
main()
"""


def database_connections(stack, process):
    if stack.postgres:
        peers = [link.raddr for link in process.net_connections()]
        return peers.count(("127.0.0.1", stack.postgres.port))
    return sum(file.path.endswith("db.sqlite3-wal") for file in process.open_files())


def test_idle_threads_give_up_their_connections_and_the_process_lives_on(make_stack):
    stack = make_stack()
    web = stack.spawn("web", "-c", SERVE_WITH_SHORT_LIVED_THREADS, "serve", f"--port={stack.port}")
    web.wait_ready(lambda: is_listening(("127.0.0.1", stack.port)))
    order = stack.http.post("/api/orders", json={"currency": "EUR"}).json()["id"]
    process = max(web.children(), key=lambda child: child.num_threads())

    for _ in range(2):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(stack.http.get, [f"/api/orders/{order}/totals?wait=1"] * 8))
        assert database_connections(stack, process) > 4
        wait_until(lambda: database_connections(stack, process) <= 1, 20)  # one thread stays

    assert stack.http.get("/readyz").status_code == 200
    assert process in web.children()
    assert "ERROR" not in web.log


def start_post(stack, path, length, start):
    client = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
    headers = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
        f"Cookie: csrftoken={'a' * 32}\r\nAuthorization: Bearer {stack.token}\r\n"
        "Content-Type: application/x-www-form-urlencoded\r\n\r\n"
    )
    client.sendall(headers.encode() + start)
    return client


def test_clients_that_stall_in_a_body_get_408_and_stop_no_one(stack):
    with ExitStack() as sockets:
        stalled = [
            sockets.enter_context(start_post(stack, path, 100, b"{"))
            for path in ["/admin/login/", "/api/orders"] * 20
        ]

        assert stack.http.get("/healthz", timeout=8).status_code == 200
        for client in stalled:
            with client.makefile("rb") as answer:
                assert answer.read().startswith(b"HTTP/1.1 408")  # and the server hangs up
        assert stack.http.post("/api/orders", json={"currency": "EUR"}).status_code == 202


def test_more_bodies_than_threads_may_pause(stack):
    body = b'{"currency": "EUR"}'
    with ExitStack() as sockets:
        clients = [
            sockets.enter_context(start_post(stack, "/api/orders", len(body), body[:5]))
            for _ in range(32)
        ]
        time.sleep(1)
        for client in clients:
            client.sendall(body[5:])
        assert {client.recv(12) for client in clients} == {b"HTTP/1.1 202"}


def test_a_body_that_is_cut_short_is_not_acted_on(stack):
    with start_post(stack, "/api/orders", 100, b'{"currency": "EUR"}') as client:
        client.shutdown(socket.SHUT_WR)
        assert client.recv(12) == b"HTTP/1.1 400"


def test_no_body_may_fill_the_disk(stack):
    start = bytes(MAX_BYTES + PIECE_BYTES)
    with start_post(stack, "/admin/login/", 2 * MAX_BYTES, start) as client:
        assert client.recv(12) == b"HTTP/1.1 413"


def test_clients_that_stop_reading_a_large_file_stop_no_one(stack):
    request = b"GET /static/ninja/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as sockets:
        for _ in range(20):
            client = sockets.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.settimeout(20)
            client.connect(("127.0.0.1", stack.port))
            client.sendall(request * 8)  # more than the kernel's buffers take
            assert client.recv(12) == b"HTTP/1.1 200"
        time.sleep(1)

        assert stack.http.get("/healthz", timeout=8).status_code == 200


def test_edits_that_wait_for_sqlites_lock_leave_threads_for_readers(make_stack, database):
    if database != "sqlite":
        pytest.skip("concerns SQLite only")
    stack = make_stack()
    stack.start_web()
    order = stack.http.post("/api/orders", json={"currency": "EUR"}).json()["id"]
    url = f"/api/orders/{order}"

    with ThreadPoolExecutor(40) as pool:
        with closing(sqlite3.connect(stack.data_dir / "db.sqlite3")) as holder:
            holder.execute("BEGIN IMMEDIATE")
            edits = [pool.submit(stack.http.patch, url, json={}) for _ in range(40)]
            wait_until(lambda: sum(edit.done() for edit in edits) > 20, 20)
            assert stack.http.get("/healthz", timeout=8).status_code == 200
            assert stack.http.get(url, timeout=8).status_code == 200
        answers = [edit.result() for edit in edits]

    saved = [answer for answer in answers if answer.status_code == 202]
    assert len(saved) > 8
    assert stack.http.get(url).json()["generation"] == 1 + len(saved)
    for refused in {*answers} - {*saved}:
        assert "holds a lock" in problem(refused, 503)
        assert refused.headers["Retry-After"]
