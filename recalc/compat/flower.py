"""What Flower has no option or hook for."""

import logging
from collections.abc import Callable
from time import sleep
from typing import Any

import click
from celery import signals

logger = logging.getLogger("recalc")

# Workers send a heartbeat every two seconds, so a longer silence may be a host that has died.
SILENCE_S = 10
RETRY_S = 2


def before_flower_listens(adjust: Callable[[Any], None]) -> None:
    """Have `adjust` called with Flower's options, however they were given.

    Flower imports the app's tasks after it has read its options and before it opens its port.
    """

    def on_import(**_: Any) -> None:
        command = click.get_current_context(silent=True)
        if command is not None and command.info_name == "flower":
            from flower.options import options

            adjust(options)

    signals.import_modules.connect(on_import, weak=False)


def keep_capturing_events() -> None:
    """Flower doubles its wait after each failure without limit, and never leaves a silent host."""
    from flower.events import Events

    def capture(events: Any) -> None:
        failing = False
        while True:
            try:
                with events.capp.connection() as connection:
                    receiver = events.capp.events.Receiver(connection, {"*": events.on_event})
                    failing = False
                    receiver.capture(timeout=SILENCE_S, wakeup=True)
            except TimeoutError:
                continue
            except Exception as error:
                if not failing:
                    logger.warning("Flower cannot hear the workers, and keeps trying: %s", error)
                failing = True
                sleep(RETRY_S)

    Events.run = capture


def ask_every_sentinel(sentinels: list[tuple[str, int]]) -> None:
    """Flower's Broker tab asks only the first Sentinel, and reads database 0 whatever the URL."""
    from flower.utils import broker

    def connect(self: Any, options: dict[str, Any], tls: dict[str, Any] | None) -> Any:
        finder = broker.redis.sentinel.Sentinel(
            sentinels, sentinel_kwargs=options["sentinel_kwargs"] | {"retry": no_retry}
        )
        login = {"username": self.username, "password": self.password, "db": self.vhost}
        limits = {"socket_timeout": self.socket_timeout, "retry": no_retry}
        return finder.master_for(self.master_name, ssl=bool(tls), **login, **limits, **tls or {})

    no_retry = broker.Retry(broker.NoBackoff(), 0)
    broker.RedisSentinel._get_redis_client = connect


def around_each_login(guard: Callable[[Any, Callable[[], Any]], Any]) -> None:
    """Have `guard` called with each request and the function that checks its credentials."""
    from flower.views import BaseHandler

    check = BaseHandler.get_current_user
    BaseHandler.get_current_user = lambda handler: guard(handler.request, lambda: check(handler))
