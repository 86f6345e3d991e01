"""The project's own environment variables. An empty variable counts as unset."""

import os
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from recalc.conf import AnyCase, Flag, Settings, hosts_of
from recalc.schedule.address import Address

# Kubernetes sets these for a service that is named "orders" or "recalc-web".
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_HOST|PORT(_\w+)?)")


def variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value}


def app_settings() -> dict[str, str]:
    """The variables that `recalc` and `orders` declare and check for themselves."""
    return {
        name: value
        for name, value in variables().items()
        if name.startswith(("RECALC_", "ORDERS_")) and not _SERVICE_LINK.fullmatch(name)
    }


def _url(*schemes: str) -> AfterValidator:
    prefixes = tuple(f"{scheme}://" for scheme in schemes)

    def check(url: str) -> str:
        url = url.strip()
        if not url.startswith(prefixes):
            raise ValueError(f"It must start with {' or '.join(prefixes)}")
        hosts_of(url)
        return url

    return AfterValidator(check)


def _redis_url(url: str) -> str:
    Address.parse(url.strip())
    return url.strip()


class Environment(Settings):
    data_dir: str = ""
    database_url: Annotated[str, _url("postgresql", "postgres", "sqlite")] = Field(
        default="", repr=False
    )
    database_prepare: Flag = True
    redis_url: Annotated[str, AfterValidator(_redis_url)] = Field(default="", repr=False)

    secret_key: str = Field(default="", repr=False)
    allowed_hosts: str = "localhost,127.0.0.1,[::1]"
    behind_tls_proxy: Flag = False
    debug: Flag = False

    log_format: Annotated[Literal["text", "json"], AnyCase] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
