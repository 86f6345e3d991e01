"""Safe defaults for Flower, which by itself listens on every interface and asks for no login."""

import logging
import os
from collections.abc import Callable, MutableMapping
from math import ceil
from typing import Any

from django.conf import settings
from kombu.utils.functional import LRUCache
from kombu.utils.limits import TokenBucket

from config.datadir import DataDir
from recalc.compat import flower
from recalc.schedule.address import Address

logger = logging.getLogger(__name__)

USERNAME = "admin"
PASSWORD_FILE = "flower_password"  # noqa: S105
TASK_COLUMNS = "name,args,result,state,received,runtime,uuid"
FREE_GUESSES = 10
SECONDS_PER_GUESS = 30

_tries: MutableMapping[str, TokenBucket] = LRUCache(limit=10_000)


def show_arguments_and_results() -> None:
    """Flower reads the environment first, so its arguments and its file still override this."""
    os.environ["FLOWER_TASKS_COLUMNS"] = os.environ.get("FLOWER_TASKS_COLUMNS") or TASK_COLUMNS


def generated_password() -> str:
    return DataDir(settings.DATA_DIR).secret(PASSWORD_FILE, size=15)


def prepare_flower(options: Any) -> None:
    _secure(options)
    flower.around_each_login(_slow_guessing)
    flower.keep_capturing_events()
    flower.ask_every_sentinel(Address.parse(settings.RECALC_REDIS_URL).sentinels)


def _slow_guessing(request: Any, check_login: Callable[[], Any]) -> Any:
    """An address that is out of tries is refused unheard, or it could tell a right guess."""
    from tornado.web import HTTPError  # only Flower's process needs Tornado

    if "Authorization" not in request.headers:
        return check_login()
    if request.remote_ip not in _tries:
        _tries[request.remote_ip] = TokenBucket(1 / SECONDS_PER_GUESS, FREE_GUESSES)
    tries = _tries[request.remote_ip]
    if wait_s := tries.expected_time():
        raise HTTPError(429, f"Too many wrong passwords. Try again in {ceil(wait_s)} s.")
    try:
        return check_login()
    except HTTPError:
        tries.can_consume()
        raise


def _secure(options: Any) -> None:
    """Fill in what the operator left unsaid."""
    options.address = options.address or "127.0.0.1"
    if not (options.basic_auth or options.auth or os.environ.get("FLOWER_LOGIN") == "off"):
        options.basic_auth = [f"{USERNAME}:{generated_password()}"]
        logger.info(
            "Flower's login is %s, with the password in %s",
            USERNAME,
            settings.DATA_DIR / PASSWORD_FILE,
        )
