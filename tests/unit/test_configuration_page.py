import re
from dataclasses import asdict

from recalc.policy import Policy
from tests.support.stack import ROOT

PAGE = (ROOT / "docs/configuration.md").read_text()


def test_the_page_gives_every_engine_setting_with_its_real_default():
    documented = dict(re.findall(r"^\| `RECALC_(\w+)` \| `(\w+)` \|", PAGE, re.MULTILINE))
    defaults = {name.upper(): str(value) for name, value in asdict(Policy()).items()}

    assert defaults.items() <= documented.items()


def test_the_page_names_every_variable_that_the_settings_read():
    source = (ROOT / "config/settings.py").read_text()
    read = set(re.findall(r'\b(?:text|flag|choice|url)\("(\w+)"', source))

    assert "DATA_DIR" in read
    assert {name for name in read if f"| `{name}` |" not in PAGE} == set()
