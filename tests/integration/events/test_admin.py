from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from orders.events.webhooks import endpoints
from orders.models import Delivery, Endpoint, Event
from orders.models.webhooks import new_secret
from orders.pruning import prune
from tests.integration.events.steps import add_events, age, run_round, run_until
from tests.support.receiver import Reply

pytestmark = pytest.mark.django_db(transaction=True)

ENDPOINTS, LOG = "/admin/orders/endpoint/", "/admin/orders/delivery/"


def form(**fields):
    given = {"name": "Mail", "url": "https://example.com/hook", "secret": new_secret()}
    return given | {"enabled": "on"} | fields


def replay(client, deliveries):
    chosen = {
        "action": "replay_selected",
        "_selected_action": [delivery.pk for delivery in deliveries],
    }
    return client.post(LOG, chosen, follow=True).text


def test_an_added_endpoint_starts_at_the_end_of_the_feed(admin_client):
    add_events(3)
    admin_client.post(f"{ENDPOINTS}add/", form(event_types=["order.failed"]))

    assert Endpoint.objects.values_list("sent_sequence", "event_types").get() == (
        3,
        ["order.failed"],
    )
    assert "0 waiting, 0 to retry" in admin_client.get(ENDPOINTS).text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "example.com"}, "Enter a URL such as"),
        ({"url": "http://localhost:9000/"}, "ORDERS_WEBHOOKS_ALLOW_PRIVATE"),
        ({"secret": "hunter2"}, "whsec_ followed by"),
    ],
)
def test_a_bad_endpoint_is_explained(admin_client, fields, message):
    assert message in admin_client.post(f"{ENDPOINTS}add/", form(**fields)).text
    assert not Endpoint.objects.exists()


def test_mending_the_secret_sends_the_backlog_at_once(admin_client, subscribe):
    receiver, endpoint = subscribe(secret=new_secret())
    ids = add_events(1)
    run_round()
    fixed = form(url=receiver.url, secret=receiver.secret)
    admin_client.post(f"{ENDPOINTS}{endpoint.pk}/change/", fixed)
    run_round()

    assert list(receiver.events()) == ids


def test_the_test_button_reports_and_logs_the_response_as_text(admin_client, subscribe):
    receiver, endpoint = subscribe(Reply(500, b"<script>alert(1)</script>"))
    button = f"{ENDPOINTS}{endpoint.pk}/test/"

    assert admin_client.get(button).status_code == 405
    assert "answered 500" in admin_client.post(button, follow=True).text
    entry = admin_client.get(f"{LOG}{Delivery.objects.get().pk}/change/")
    assert "&lt;script&gt;alert(1)" in entry.text
    receiver.reply = Reply()
    assert "was delivered" in admin_client.post(button, follow=True).text
    assert [request.payload["type"] for request in receiver.requests] == ["webhook.test"] * 2


def test_retry_now_ends_a_pause(admin_client, subscribe):
    receiver, endpoint = subscribe(Reply(503, headers={"Retry-After": "600"}))
    ids = add_events(1)
    run_round()
    receiver.reply = Reply()
    admin_client.post(f"{ENDPOINTS}{endpoint.pk}/retry/")
    run_round()

    assert list(receiver.events()) == ids


def test_retry_now_says_that_an_endpoint_is_disabled_and_keeps_the_reason(admin_client, subscribe):
    _, endpoint = subscribe(Reply(410))
    add_events(1)
    run_round()
    page = admin_client.post(f"{ENDPOINTS}{endpoint.pk}/retry/", follow=True).text

    assert "Enable it to send" in page
    assert "answered 410" in page


def test_replay_sends_the_chosen_events_again_while_they_are_kept(admin_client, subscribe):
    receiver, _ = subscribe()
    ids = add_events(3)
    run_until(lambda: Delivery.objects.count() == 3)
    age(Event.objects.filter(sequence=1), "created_at", days=31)
    prune()
    page = replay(admin_client, Delivery.objects.filter(sequence__lte=2))
    run_round()

    assert "1 event will be sent again" in page
    assert "cannot be replayed" in page
    assert [request.id for request in receiver.requests[3:]] == [ids[1]]


def test_too_large_a_replay_is_refused(admin_client, subscribe, monkeypatch):
    monkeypatch.setattr(endpoints, "MAX_REPLAY", 1)
    subscribe()
    add_events(2)
    run_until(lambda: Delivery.objects.count() == 2)

    assert "Select up to 1 events" in replay(admin_client, Delivery.objects.all())


def test_replay_since_reaches_back_before_the_endpoint_was_added(admin_client, subscribe):
    add_events(2)
    age(Event.objects.all(), "created_at", days=3)
    ids = add_events(2)
    receiver, endpoint = subscribe()

    def replay_since(since):
        button = f"{ENDPOINTS}{endpoint.pk}/replay/"
        return admin_client.post(button, {"since": since}, follow=True).text

    assert "Enter the date" in replay_since("soon")
    assert "no events since" in replay_since("2999-01-01T00:00")
    assert "sent again" in replay_since(timezone.now() - timedelta(days=1))
    run_until(lambda: endpoints.backlog(Endpoint.objects.get()) == (0, 0))
    assert receiver.events().keys() == set(ids)


def test_replay_since_misses_no_event_for_one_that_committed_late(subscribe):
    add_events(40)
    age(Event.objects.all(), "created_at", days=3)
    since = timezone.now() - timedelta(minutes=1)
    add_events(1)
    late = add_events(60)
    Event.objects.filter(uuid__in=late).update(created_at=since - timedelta(minutes=10))
    _, endpoint = subscribe()

    assert endpoints.replay_since(endpoint, since)
    assert Endpoint.objects.get().sent_sequence == 40


def test_the_log_is_searched_by_order_or_event(admin_client, subscribe):
    subscribe()
    ids = add_events(2)
    run_until(lambda: Delivery.objects.count() == 2)

    def found(term):
        rows = admin_client.get(LOG, {"q": term}).context["cl"].result_list
        return [str(row.event_id) for row in rows]

    assert (found("2"), found(ids[0])) == (ids[1:], ids[:1])
    assert found("nothing") == found("9" * 40) == []


def test_an_endpoint_with_a_log_and_retries_can_be_deleted(admin_client, subscribe):
    _, endpoint = subscribe(Reply(500))
    add_events(1)
    run_round()
    question = admin_client.get(f"{ENDPOINTS}{endpoint.pk}/delete/").text
    admin_client.post(f"{ENDPOINTS}{endpoint.pk}/delete/", {"post": "yes"})

    assert "(0 waiting, 1 to retry)" in question
    assert "Retry of event" not in question
    assert not Endpoint.objects.exists()
    assert admin_client.get(LOG).context["cl"].result_count == 0


def test_a_viewer_sees_no_secret_and_can_send_nothing(client, django_user_model, subscribe):
    receiver, endpoint = subscribe()
    viewer = django_user_model.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    client.force_login(viewer)
    page = client.get(f"{ENDPOINTS}{endpoint.pk}/change/").text

    assert endpoint.name in page
    assert receiver.secret not in page
    assert receiver.url not in page
    for button in "test", "retry", "replay":
        assert client.post(f"{ENDPOINTS}{endpoint.pk}/{button}/").status_code == 403
