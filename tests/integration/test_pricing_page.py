import re

from orders.pricing.rates import Rates
from orders.pricing.tax import price
from orders.totals import providers
from recalc.testing import settle
from tests.support import pricing
from tests.support.orders import line, make_order, totals
from tests.support.stack import ROOT

PAGE = (ROOT / "docs/pricing.md").read_text()


def test_the_worked_example():
    lines = pricing.line(1, 60, 19), pricing.line(1, 40, 7)
    order = pricing.order(*lines, discount_percent=10, shipping_amount=5)
    assert f"The total is {pricing.shown(price(order, Rates())).split()[-1]}." in PAGE


def test_the_custom_provider_prices_orders(db, settings, tmp_path, monkeypatch, request):
    [source] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "shop_tax.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    settings.ORDERS_PRICING_PROVIDER = "shop_tax.TenPercent"
    providers.provider.cache_clear()
    request.addfinalizer(providers.provider.cache_clear)

    kinds = {}, {"prices_include_tax": True}, {"prices_include_tax": True, "tax_exempt": True}
    orders = [make_order(line("110.00", tax_rate=None), **fields) for fields in kinds]
    settle()
    figures = [(totals(each).tax, totals(each).total) for each in orders]
    assert figures == [(1100, 12100), (1000, 11000), (0, 10000)]
