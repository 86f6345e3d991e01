import pytest


@pytest.fixture
def cart(shop):
    """Settled at 21.00: two of a product at 10.00 with a markup of 1.00, less a coupon of 1.00."""
    from recalc.testing import settle

    cart = shop.Cart.objects.create(customer=shop.Customer.objects.create())
    product = shop.Product.objects.create(price=10, brand=shop.Brand.objects.create(markup=1))
    cart.items.create(product=product, quantity=2)
    cart.coupons.create(amount=1)
    settle()
    cart.refresh_from_db()
    assert cart.total == 21
    return cart


@pytest.fixture
def row_locks(database):
    if database == "sqlite":
        pytest.skip("SQLite has one writer at a time, so this race cannot happen.")
