"""One URL must lead the schedule and Celery to the same Redis, or be refused by name."""

import pytest
from celery import Celery
from django.core.exceptions import ImproperlyConfigured

from config.environment import Environment
from recalc.checks.settings import check_services
from recalc.schedule.address import Address
from recalc.worker import broker_settings
from tests.support.servers import RedisServer


def broker(url):
    app = Celery(set_as_current=False)
    app.conf.update(broker_settings(url))
    return app.connection_for_write()


@pytest.fixture(scope="module")
def server():
    server = RedisServer(settings={"requirepass": "secret"})
    server.settings["unixsocket"] = str(server.directory / "a b.sock")
    with server:
        server.client.acl_setuser(
            "shop", True, passwords="+p/@;ss", commands=["+@all"], keys="*", channels="*"
        )
        yield server


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret@{host}/3",
        "redis://shop:p%2F%40%3Bss@{host}/3",
        "redis://{host}?db=3&password=secret",
        "redis://:secret@{host}/3?health_check_interval=30&socket_keepalive=true",
        "redis://:secret@{host}/3?protocol=3&client_name=shop&socket_timeout=1.5",
        "unix://:secret@{folder}/a%20b.sock?db=3&health_check_interval=30",
    ],
)
def test_both_clients_reach_the_same_database(server, url):
    url = url.format(host=f"127.0.0.1:{server.port}", folder=server.directory)
    server.client.flushall()
    with broker(url) as connection:
        connection.SimpleQueue("work").put("hello")
    assert Address.parse(url).client().llen("work") == 1
    assert list(server.client.info("keyspace")) == ["db3"]


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=/etc/ca.pem"])
@pytest.mark.parametrize("url", ["rediss://cache.example", "rediss+sentinel://a,b/orders"])
def test_celery_never_skips_certificate_checks_unasked(url, query):
    tls = broker(url + query).ssl
    assert (tls["ssl_cert_reqs"], "ssl_ca_certs" in tls) == ("required", bool(query))


def test_sentinels_get_their_own_port_and_login():
    address = Address.parse("rediss+sentinel://:one@a,b:7/orders/4?sentinel_password=two")
    settings = address.broker_settings()
    assert settings["broker_url"] == "sentinel://:one@a:26379/4;sentinel://:one@b:7/4"
    for_sentinels = settings["broker_transport_options"]["sentinel_kwargs"]
    assert (for_sentinels["password"], for_sentinels["ssl"]) == ("two", True)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("redis://:hunter2@a?virtual_host=3", "'virtual_host' is not one"),
        ("redis://:hunter2@a?visibility_timeout=60", "'visibility_timeout' is not one"),
        ("redis://:hunter2@a?ssl_cert_reqs=none", "'ssl_cert_reqs' is not one .* redis://"),
        ("rediss://:hunter2@a?ssl_cert_reqs=CERT_NONE", "'ssl_cert_reqs' has a value"),
        ("redis://a?socket_timeout=hunter2", "'socket_timeout' has a value"),
        ("redis://a?sentinel_password=hunter2", "'sentinel_password' is not one"),
        ("redis://:hunter2@a:1,b:2/0", r"Several hosts need redis\+sentinel://"),
        ("redis+sentinel://:hunter2@a,b/0", "Name the Sentinels and their service"),
        ("sentinel://:hunter2@a;sentinel://b", r"must start with .* redis\+sentinel://"),
        ("redis://:hunter2/x@a", "No valid host and port"),
    ],
)
def test_a_url_that_would_fail_later_is_refused_at_the_start(settings, url, message):
    with pytest.raises(ImproperlyConfigured, match=f"REDIS_URL: .*{message}") as raised:
        Environment.parse({"REDIS_URL": url})
    assert "hunter2" not in str(raised.value)

    settings.RECALC_REDIS_URL = url
    assert [error.msg for error in check_services()] == [f"RECALC_{raised.value}"]
