import pytest

from tests.support.admin import Page, url_of


@pytest.fixture
def visit(admin_client):
    return lambda order_id, query="": Page.open(admin_client, url_of(order_id) + query)
