"""The one way to declare settings: as the typed fields of a class, which pydantic checks.

A field `quiet_ms` of a class whose prefix is `RECALC_` is the setting `RECALC_QUIET_MS`.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import ParseResult, urlparse

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Flag = Annotated[bool, AnyCase]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    prefix: ClassVar[str] = ""

    @classmethod
    @cache
    def configured(cls) -> Self:
        """The values in Django's settings."""
        names = (name for name in dir(settings) if name.startswith(cls.prefix))
        return cls.parse({name: getattr(settings, name) for name in names})

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Raise `ImproperlyConfigured` with every fault, but no value: it may be a secret."""
        fields = {cls.name_of(field): field for field in cls.model_fields}
        faults = [
            f"{name} is not a setting. Did you mean {get_close_matches(name, fields, 1, 0)[0]}?"
            for name in given
            if cls.prefix and name not in fields
        ]
        try:
            parsed = cls(**{field: given[name] for name, field in fields.items() if name in given})
        except ValidationError as error:
            for fault in error.errors():
                subject = f"{cls.name_of(str(fault['loc'][0]))}: " if fault["loc"] else ""
                faults.append(f"{subject}{fault['msg'].removeprefix('Value error, ')}.")
        if faults:
            raise ImproperlyConfigured(" ".join(faults))
        return parsed

    @classmethod
    def name_of(cls, field: str) -> str:
        return cls.prefix + field.upper()


@receiver(setting_changed)
def _forget_settings(**_: Any) -> None:
    Settings.configured.cache_clear()


def split_url(url: str) -> ParseResult:
    """Recent versions of `urlparse` refuse a list of hosts that has an IPv6 address in it."""
    scheme, _, rest = url.partition("://")
    netloc = re.split("[/?#]", rest, maxsplit=1)[0]
    return urlparse(f"{scheme}://host{rest.removeprefix(netloc)}")._replace(netloc=netloc)


def hosts_of(url: str) -> list[tuple[str, int | None]]:
    """Each host and port of a URL that may list several."""
    listed = split_url(url).netloc.rpartition("@")[2].split(",")
    try:
        return [(h.hostname or "", h.port) for h in (urlparse(f"//{host}") for host in listed)]
    except ValueError:
        raise ValueError(
            "No valid host and port. In a password, write / as %2F, ? as %3F and # as %23"
        ) from None
