import pytest


@pytest.fixture
def visit(admin_client):
    from tests.support.admin import Page, url_of  # pytest may load this file before Django

    return lambda order_id, query="": Page.open(admin_client, url_of(order_id) + query)
