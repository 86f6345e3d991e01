"""Rotating an endpoint's secret."""

import pytest

from orders.events.webhooks import endpoints
from orders.models import Endpoint
from orders.models.webhooks import MAX_OLD_SECRETS, new_secret
from tests.integration.events.steps import add_events, run_round
from tests.support.admin import Page

pytestmark = pytest.mark.django_db(transaction=True)


def accepts(receiver, secret):
    receiver.secret = secret
    [event] = add_events(1)
    run_round()
    return event in receiver.events()


def test_old_and_new_secrets_all_sign_for_a_day(subscribe, admin_client):
    receiver, endpoint = subscribe()
    url, first, typed = f"/admin/orders/endpoint/{endpoint.pk}/", receiver.secret, new_secret()
    Page.open(admin_client, url + "change/").submit(secret=typed)
    admin_client.post(url + "rotate/")
    endpoint.refresh_from_db()

    assert len({first, typed, endpoint.secret}) == 3
    assert all(accepts(receiver, secret) for secret in (first, typed, endpoint.secret))

    a_day_on = {old: until - 24 * 3_600_000 for old, until in endpoint.old_secrets.items()}
    Endpoint.objects.update(old_secrets=a_day_on)
    assert accepts(receiver, endpoint.secret)
    assert not accepts(receiver, typed)


def test_a_test_tells_whether_the_receiver_has_the_new_secret(subscribe):
    receiver, endpoint = subscribe()
    endpoints.rotate_secret(endpoint, new_secret())
    endpoint.refresh_from_db()
    assert not endpoints.send_test(endpoint).delivered
    receiver.secret = endpoint.secret
    assert endpoints.send_test(endpoint).delivered


def test_the_signatures_are_bounded(subscribe):
    _, endpoint = subscribe()
    for _ in range(MAX_OLD_SECRETS + 3):
        endpoints.rotate_secret(endpoint, new_secret())
    assert len(Endpoint.objects.get().signing_secrets) == 1 + MAX_OLD_SECRETS
