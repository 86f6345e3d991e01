"""The faults that other tests inject must really happen, or those tests would prove nothing."""

import psycopg
import pytest
import redis

from tests.support.programs import require
from tests.support.servers import PostgresServer, RedisServer


def test_a_frozen_redis_hangs_until_thawed(redis_server):
    impatient = redis.Redis.from_url(redis_server.url, socket_timeout=0.2)
    redis_server.freeze()
    with pytest.raises(redis.TimeoutError):
        impatient.ping()
    redis_server.thaw()
    assert redis_server.answers()


@pytest.mark.parametrize(("durable", "kept"), [(False, None), (True, b"1")])
def test_only_a_durable_redis_remembers_through_a_restart(durable, kept):
    with RedisServer(durable=durable) as server:
        server.client.set("key", 1)
        server.restart()
        assert server.client.get("key") == kept


def test_postgresql_drops_its_clients_but_keeps_its_data_when_killed():
    require("postgres")
    with PostgresServer() as server:
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7")
            server.kill()
            with pytest.raises(psycopg.OperationalError):
                connection.execute("SELECT 1")
        server.start()
        with psycopg.connect(server.url) as connection:
            assert connection.execute("TABLE kept").fetchall() == [(7,)]
