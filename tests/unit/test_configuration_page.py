import re

import pytest

from config.environment import Environment
from orders.conf import OrdersSettings
from recalc.policy import Policy
from tests.support.stack import ROOT

PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("configuration.md", "pricing.md"))
# The project sets it from REDIS_URL.
NOT_A_VARIABLE = {"RECALC_REDIS_URL"}


@pytest.mark.parametrize("settings", [Environment, OrdersSettings, Policy])
def test_the_manual_gives_every_setting_with_its_real_default(settings):
    rows = dict(re.findall(r"^\| `(\w+)` \| (?:`([^`]+)` \|)?", PAGES, re.MULTILINE))
    defaults = {settings.name_of(field): value for field, value in settings()}
    stated = {name: rows[name] for name, value in defaults.items() if rows.get(name)}

    assert defaults.keys() - rows.keys() <= NOT_A_VARIABLE
    assert {name for name, value in defaults.items() if value} <= stated.keys()
    assert settings.parse(stated) == settings()
