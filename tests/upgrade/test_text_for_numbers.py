"""SQL could put text in a number's column of SQLite. The upgrade names it, and guesses nothing."""

from tests.support.stack import ROOT, Stack

ORDER = """
from orders.models import Line, Order
order = Order.objects.create(currency="EUR")
Line.objects.create(order=order, quantity=1, unit_price=1, tax_rate=0)
"""


def test_the_upgrade_stops_at_text_and_goes_on_once_it_is_corrected(release):
    with Stack("sqlite", migrated=False) as stack:
        stack.use_source(release)
        stack.manage("migrate")
        stack.manage("shell", "--command", ORDER)
        stack.sql("UPDATE orders_line SET unit_price = '1,50'")
        stack.manage("recalc", "flush")
        assert stack.sql("SELECT total FROM orders_totals") == [(100,)]

        stack.use_source(ROOT)
        refused = stack.manage("migrate", check=False)
        assert refused.returncode == 1
        assert "orders_line 1: unit_price is '1,50'" in refused.stderr
        assert "Traceback" not in refused.stderr

        stack.sql("UPDATE orders_line SET unit_price = 1.50", watched=True)
        stack.manage("migrate")
        stack.manage("recalc", "flush")
        assert stack.sql("SELECT total FROM orders_totals") == [(150,)]
