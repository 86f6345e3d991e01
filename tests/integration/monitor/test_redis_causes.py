"""The status names what is wrong with a Redis that answers."""

import pytest

from recalc.monitor import workers_running
from recalc.schedule import connection, leases
from tests.support.monitor import status
from tests.support.processes import free_port


def causes():
    return " ".join(trouble["cause"] for trouble in status()["troubles"])


@pytest.fixture
def redis(redis_server):
    """Restarted afterwards, which undoes whatever a test has set."""
    leases.heartbeat("worker", 4, 600_000)
    yield redis_server.client
    redis_server.kill()
    connection.breaker.rest_until = 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("CONFIG SET maxmemory 1", "Redis is full"),
        ("REPLICAOF 127.0.0.1 {port}", "Redis is a read-only replica"),
        ("CONFIG SET min-replicas-to-write 1", "It says: NOREPLICAS"),
        ("ACL SETUSER default -@scripting", "Redis refuses the engine's scripts"),
    ],
)
def test_a_redis_that_refuses_is_not_taken_for_a_lack_of_workers(redis, command, cause):
    assert causes() == ""
    redis.execute_command(*command.format(port=free_port()).split())
    assert cause in causes()
    assert "No worker" not in causes()
    assert workers_running() is None


def test_a_missing_password_is_named(redis):
    redis.config_set("requirepass", "hunter2")
    redis.client_kill_filter(_type="normal", skipme=True)
    assert "Redis asks for a login" in causes()


def test_a_service_that_refuses_scripts_with_no_keys(redis, monkeypatch):
    refusal = "ERR Lua scripts without any input keys are not supported."
    serverless = connection.client().register_script(f"return redis.error_reply('{refusal}')")
    monkeypatch.setattr(connection, "_script", lambda *_: serverless)
    [trouble] = status()["troubles"]
    assert "without any input keys" in trouble["cause"]
    assert "Serverless" in trouble["next_step"]


def test_a_redis_that_evicts_is_named_before_it_is_full(redis):
    redis.config_set("maxmemory-policy", "allkeys-lru")
    assert causes() == "", "With no limit, it never evicts."
    redis.config_set("maxmemory", "1gb")
    assert "Redis evicts keys when it is full (allkeys-lru)" in causes()
    redis.config_set("maxmemory-policy", "noeviction")
    assert causes() == ""
