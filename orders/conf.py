"""The `ORDERS_*` settings."""

import re
from typing import Annotated, Any, Literal

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from recalc.conf import Flag, Settings

Days = Annotated[float, Field(gt=0, le=36_500)]

_TAX_CODE = re.compile(r"txcd_\d{8}", re.ASCII)
# The key travels in each request, so plain HTTP is for a stand-in on this machine alone.
_API_BASE = re.compile(r"https://[\w.:/-]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/?")


def _tax_codes(text: str) -> dict[str, str]:
    codes: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        tax_class, _, code = map(str.strip, pair.rpartition("="))
        if not tax_class or tax_class in codes or not _TAX_CODE.fullmatch(code):
            raise ValueError(
                "Name each class once, as in standard=txcd_99999999,books=txcd_35010000"
            )
        codes[tax_class] = code
    return codes


class OrdersSettings(Settings):
    model_config = ConfigDict(str_strip_whitespace=True)

    prefix = "ORDERS_"

    tax_rounding: Annotated[Literal["per_rate", "per_line"], BeforeValidator(str.strip)] = (
        "per_rate"
    )
    pricing_provider: str = "tables"

    stripe_key: str = Field(default="", repr=False)
    stripe_api_base: str = "https://api.stripe.com"
    stripe_tax_codes: Annotated[dict[str, str], BeforeValidator(_tax_codes)] = {}
    stripe_rate_limit: int = Field(default=20, ge=1, le=1000)
    stripe_reuse_hours: int = Field(default=24, ge=0, le=24 * 90)

    webhooks_allow_private: Flag = False
    webhooks_timeout_s: float = Field(default=15, gt=0, le=60)

    keep_events_days: Days = 30
    keep_deliveries_days: Days = 7
    keep_history_days: Days = 3650
    keep_idempotency_days: Days = 7

    @field_validator("stripe_api_base")
    @classmethod
    def _check_api_base(cls, url: str) -> str:
        if not _API_BASE.fullmatch(url):
            raise ValueError("Use https, or http on loopback")
        return url.rstrip("/")


@checks.register("orders", "recalc")  # commands run only the latter
def check_settings(**_: Any) -> list[checks.CheckMessage]:
    try:
        OrdersSettings.configured()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), hint="Correct that setting.", id="orders.E020")]
    return []
