"""`check --deploy` objects to the conveniences that only work on one machine."""

from typing import Any

from django.conf import settings
from django.core import checks


@checks.register(checks.Tags.security, deploy=True)
def check_for_production(**_: Any) -> list[checks.CheckMessage]:
    problems: list[checks.CheckMessage] = []
    if settings.SECRET_KEY_IS_GENERATED:
        problems.append(
            checks.Error(
                "SECRET_KEY was generated on this host, so other hosts would not share it.",
                hint="Set SECRET_KEY to the same 50 or more random characters on every host.",
                id="config.E001",
            )
        )
    if settings.REDIS_IS_PRIVATE:
        problems.append(
            checks.Error(
                "The private Redis exists only while `manage.py up` runs, and only on this host.",
                hint="Set REDIS_URL to a Redis that every web and worker host can reach.",
                id="config.E002",
            )
        )
    return problems
