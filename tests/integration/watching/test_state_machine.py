"""However writes interleave with the workers' steps, no wrong value reads as current."""

from decimal import Decimal

from django.db import connection
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from recalc.engine import drain
from recalc.engine.compute import compute
from recalc.engine.registry import jobs
from recalc.engine.report import Report
from recalc.engine.write import write
from recalc.models import Change
from recalc.testing import settle

CARTS = 4
a_cart, one_of_two, an_amount = st.integers(0, CARTS - 1), st.integers(0, 1), st.integers(1, 9)
a_job = st.sampled_from(["cart_total", "cart_total", "customer_spend"])


class Shop(RuleBasedStateMachine):
    def __init__(self, shop):
        super().__init__()
        self.shop = shop
        for model in shop.Customer, shop.Product, shop.Coupon, shop.Brand:
            model.objects.all().delete()
        self.customers = [shop.Customer.objects.create() for _ in range(2)]
        self.carts = [
            shop.Cart.objects.create(customer=self.customers[n % 2]) for n in range(CARTS)
        ]
        self.brand = shop.Brand.objects.create()
        self.products = [shop.Product.objects.create(price=1, brand=b) for b in (self.brand, None)]
        self.coupon = shop.Coupon.objects.create(amount=1)
        self.items = [cart.items.create(product=self.products[0]) for cart in self.carts]
        # The truth, kept without the database.
        self.lines = [{"cart": n, "product": 0, "quantity": 1} for n in range(CARTS)]
        self.prices, self.markup, self.discount, self.with_coupon = [1, 1], 0, 1, set()
        self.runs = []
        settle()

    def total(self, cart):
        goods = sum(
            line["quantity"] * (self.prices[line["product"]] + self.markup * (not line["product"]))
            for line in self.lines
            if line["cart"] == cart
        )
        return goods - self.discount * (cart in self.with_coupon)

    @rule(item=a_cart, cart=a_cart, product=one_of_two, quantity=an_amount)
    def change_a_line_by_sql(self, item, cart, product, quantity):
        values = self.carts[cart].pk, self.products[product].pk, quantity, self.items[item].pk
        with connection.cursor() as cursor:
            query = (
                "UPDATE shop_item SET cart_id = %s, product_id = %s, quantity = %s WHERE id = %s"
            )
            cursor.execute(query, values)
        self.lines[item] = {"cart": cart, "product": product, "quantity": quantity}

    @rule(product=one_of_two, amount=an_amount)
    def change_a_price(self, product, amount):
        self.shop.Sellable.objects.filter(pk=self.products[product].pk).update(price=amount)
        self.prices[product] = amount

    @rule(amount=an_amount)
    def change_the_markup(self, amount):
        self.shop.Brand.objects.update(markup=amount)
        self.markup = amount

    @rule(cart=a_cart, amount=an_amount)
    def toggle_and_change_the_coupon(self, cart, amount):
        coupons = self.carts[cart].coupons
        (coupons.remove if cart in self.with_coupon else coupons.add)(self.coupon)
        self.shop.Coupon.objects.update(amount=amount)
        self.with_coupon, self.discount = self.with_coupon ^ {cart}, amount

    @rule(cart=a_cart)
    def save_stale_instances(self, cart):
        self.carts[cart].save()
        self.customers[cart % 2].save()

    @rule(name=a_job, then_compute=st.booleans())
    def drain_a_step(self, name, then_compute):
        job = jobs[name]
        drain.drain(job)
        if then_compute:
            keys = list(job.model.objects.pending().values_list("pk", flat=True))
            self.runs += [(job, outcomes) for outcomes in compute(job, keys, Report())]

    @precondition(lambda self: self.runs)
    @rule(data=st.data())
    def write_a_run(self, data):
        write(*self.runs.pop(data.draw(st.integers(0, len(self.runs) - 1))), Report())

    @rule(cart=a_cart)
    def refresh(self, cart):
        assert self.shop.cart_total.refresh(self.carts[cart].pk) == {"total": self.total(cart)}

    def current(self):
        carts = self.shop.cart_total.filter(self.shop.Cart.objects.all(), "current")
        customers = self.shop.customer_spend.filter(self.shop.Customer.objects.all(), "current")
        return dict(carts.values_list("pk", "total")) | dict(customers.values_list("pk", "spend"))

    def truth(self):
        totals = [Decimal(self.total(n)) for n in range(CARTS)]
        spends = {each.pk: sum(totals[n::2]) for n, each in enumerate(self.customers)}
        return {cart.pk: totals[n] for n, cart in enumerate(self.carts)} | spends

    @invariant()
    def no_wrong_value_reads_as_current(self):
        assert self.current().items() <= self.truth().items()

    def teardown(self):
        settle()
        assert self.current() == self.truth()
        assert not Change.objects.exists()


def test_no_wrong_value_reads_as_current(shop, monkeypatch):
    # A change that reaches over two carts is then walked, one cart at a step.
    monkeypatch.setattr(drain, "PAGE", 2)
    monkeypatch.setattr(drain, "WALK_ROWS", 1)
    run_state_machine_as_test(
        lambda: Shop(shop), settings=settings(max_examples=12, stateful_step_count=30)
    )
