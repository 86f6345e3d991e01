import json
import signal

import httpx

from config.local.ports import is_listening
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
