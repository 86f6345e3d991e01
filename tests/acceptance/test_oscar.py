"""The Oscar example, run as its own project. The first run installs Oscar into the cache."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from tests.support.bookshop import Bookshop
from tests.support.stack import ROOT, Stack

EXAMPLE = ROOT / "examples/oscarshop"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "order-recalc"

A_DAY_IN_THE_SHOP = """
import json
from datetime import timedelta
from time import sleep

from django.db import connection
from django.utils import timezone
from totals.derived import basket_total, rating
from totals.samples import make_basket, make_reviews, make_voucher

seen = []

def look():
    state = basket_total.wait(basket.pk, timeout=60)
    seen.append([state, str(BasketTotal.objects.get(basket=basket).total)])

basket = make_basket()
look()
starts = timezone.now() + timedelta(seconds=3)
basket.vouchers.add(make_voucher(start_datetime=starts))
sleep(3)
look()
connection.cursor().execute("UPDATE partner_stockrecord SET price = 15")
look()
Benefit.objects.update(value=50)
look()

make_reviews(basket, 5, 4)
ProductReview.objects.update(status=ProductReview.APPROVED)
seen.append([rating.wait(Product.objects.get().pk, timeout=60), Product.objects.get().rating])
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def oscar():
    """A folder of its own, so that Oscar's pytest plugins and libraries reach no other test."""
    pins = EXAMPLE / "requirements.txt"
    home = CACHE / f"oscar-{sha256(pins.read_bytes() + sys.version.encode()).hexdigest()[:12]}"
    if not home.exists():
        staging = home.with_suffix(f".{os.getpid()}")
        install = "-m", "pip", "install", "--quiet", "--no-deps", f"--target={staging}", "-r", pins
        subprocess.run([sys.executable, *install], check=True)
        staging.rename(home)
    return home


@pytest.fixture
def shop(oscar, database):
    with Stack(database, migrated=False) as stack:
        shop = Bookshop(stack, EXAMPLE)
        shop.env["PYTHONPATH"] += f"{os.pathsep}{oscar}"
        yield shop


def test_a_worker_keeps_oscars_totals_and_ratings_current(shop):
    shop.run("manage.py", "migrate")
    shop.run("manage.py", "makemigrations", "totals", "--check")
    shop.start_worker()

    output = shop.run("manage.py", "shell", "--command", A_DAY_IN_THE_SHOP)

    values = "20.00", "16.00", "24.00", "15.00", 4.5
    assert json.loads(output.splitlines()[-1]) == [["current", value] for value in values]
    assert shop.run("manage.py", "recalc", "audit").count("1 checked, 0 drifted") == 2


def test_the_examples_own_tests_pass(shop):
    assert " passed" in shop.run("-m", "pytest", "-q", "--no-migrations", "totals")
