"""A Redis URL, read once for both redis-py and Celery, which each spell it their own way.

redis://:PASSWORD@HOST:6379/0          rediss:// for TLS
unix:///PATH?db=0
redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/SERVICE/0?sentinel_password=PASSWORD
"""

import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote

from kombu.transport.redis import Channel
from redis import ConnectionPool, Redis, RedisError, Sentinel
from redis.connection import URL_QUERY_ARGUMENT_PARSERS, parse_url

from recalc.conf import hosts_of, split_url

SCHEMES = ("redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel")
SENTINEL_PORT = 26379
TEXT_OPTIONS = {"username", "password", "client_name"}
SENTINEL_LOGIN = {"sentinel_username": "username", "sentinel_password": "password"}

# Without these, a worker would wait for a silent host long after a failover.
BROKER_DEADLINES = {"socket_timeout": 2, "socket_connect_timeout": 2, "health_check_interval": 5}


@dataclass(frozen=True, repr=False)
class Address:
    # redis-py's arguments for a connection to the primary.
    options: dict[str, Any]
    tls: bool
    sentinels: list[tuple[str, int]] = field(default_factory=list)
    service: str = ""
    sentinel_login: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises `ValueError`, whose message repeats no value: it may be a secret."""
        scheme = url.partition("://")[0].lower()
        if scheme not in SCHEMES:
            raise ValueError(f"It must start with {' or '.join(f'{s}://' for s in SCHEMES)}")
        plain_scheme, _, by_sentinel = scheme.partition("+")
        hosts = hosts_of(url)
        parts = split_url(url)
        query = dict(parse_qsl(parts.query))
        login = {to: query.pop(n) for n, to in SENTINEL_LOGIN.items() if by_sentinel and n in query}
        for name, value in query.items():
            _check_option(plain_scheme, name, value)

        tls = plain_scheme == "rediss"
        if not by_sentinel:
            if len(hosts) > 1:
                raise ValueError("Several hosts need redis+sentinel://")
            return cls(_options(url), tls)

        path = re.fullmatch(r"/([^/]+)(/\d*)?", parts.path)
        if not path or path[1].isdigit() or not all(host for host, _ in hosts):
            raise ValueError("Name the Sentinels and their service, as in HOST,HOST/mymaster/0")
        user, at, _ = parts.netloc.rpartition("@")
        options = _options(f"{plain_scheme}://{user}{at}{path[2] or ''}?{parts.query}")
        for name in "connection_class", *SENTINEL_LOGIN:
            options.pop(name, None)
        sentinels = [(host, port or SENTINEL_PORT) for host, port in hosts]
        return cls(options, tls, sentinels, unquote(path[1]), login)

    def client(self, **defaults: Any) -> Redis:
        options = defaults | self.options
        if not self.sentinels:
            return Redis.from_pool(ConnectionPool(**options))
        finder = Sentinel(self.sentinels, sentinel_kwargs=self._for_sentinels(options))
        primary: Redis = finder.master_for(self.service, ssl=self.tls, **options)
        return primary

    def broker_settings(self) -> dict[str, Any]:
        """Celery's settings for this Redis. Options that it has no use for are left out."""
        shared = {n: v for n, v in self.options.items() if n in Channel.from_transport_options}
        transport: dict[str, Any] = BROKER_DEADLINES | shared
        if self.sentinels:
            transport["sentinel_kwargs"] = self._for_sentinels(transport | self.options)
            transport["master_name"] = self.service
        return {
            "broker_url": self._broker_url(),
            "broker_use_ssl": self._tls_options() or None,
            "broker_transport_options": transport,
        }

    def _broker_url(self) -> str:
        get = self.options.get
        user, password = (quote(get(name, ""), safe="") for name in ("username", "password"))
        login, db = f"{user}:{password}@" if user or password else "", get("db", 0)
        if path := get("path"):
            return f"redis+socket://{login}{quote(path)}?virtual_host={db}"
        scheme = "sentinel" if self.sentinels else "rediss" if self.tls else "redis"
        hosts = self.sentinels or [(get("host", "localhost"), get("port", 6379))]
        return ";".join(
            f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{port}/{db}"
            for host, port in hosts
        )

    def _tls_options(self) -> dict[str, Any]:
        """Unlike redis-py, Celery would by default not verify the server's certificate."""
        given = {name: value for name, value in self.options.items() if name.startswith("ssl_")}
        return {"ssl_cert_reqs": "required"} | given if self.tls else {}

    def _for_sentinels(self, options: dict[str, Any]) -> dict[str, Any]:
        shared = {n: v for n, v in options.items() if n.startswith("socket_") or n == "retry"}
        return shared | self.sentinel_login | self._tls_options() | {"ssl": self.tls}


def _check_option(scheme: str, name: str, value: str) -> None:
    refusal = f"The option '{name}' is not one that redis-py takes with {scheme}://"
    if not (name in URL_QUERY_ARGUMENT_PARSERS or name in TEXT_OPTIONS or name.startswith("ssl_")):
        raise ValueError(refusal)
    try:
        # Makes the object, but does not connect.
        ConnectionPool.from_url(f"{scheme}:///?{name}={quote(value)}").make_connection()
    except TypeError:
        raise ValueError(refusal) from None
    except (ValueError, RedisError):
        raise ValueError(f"The option '{name}' has a value that redis-py does not take") from None


def _options(url: str) -> dict[str, Any]:
    return dict(parse_url(url))  # type: ignore[no-untyped-call]
