from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection, transaction

from orders.events import feed, numbering
from orders.models import Event
from orders.pruning import prune
from tests.integration.events.steps import add_events, age
from tests.support.api import Api, create_token

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def api():
    return Api(create_token("reader", "--read-only"))


def poll(api, after="", limit=100):
    response = api.get(f"/events?after={after}&limit={limit}")
    assert response.status_code == 200, response.text
    return [item["id"] for item in response.json()["items"]], response.json()["next"]


def prune_through(sequence):
    numbering.number_all()
    age(Event.objects.filter(sequence__lte=sequence), "created_at", days=31)
    prune()


def on_own_connection(function):
    with closing(connection):
        return function()


def test_pages_hold_every_event_once_and_the_end_can_be_polled(api, monkeypatch):
    monkeypatch.setattr(numbering, "CHUNK_EVENTS", 4)
    _, start = poll(api)
    ids = add_events(7)

    first, cursor = poll(api, start, 3)
    second, cursor = poll(api, cursor, 3)
    third, end = poll(api, cursor, 3)

    assert (first, second, third) == (ids[:3], ids[3:6], ids[6:])
    assert poll(api, end) == ([], end)
    assert poll(api, limit=3)[0] == first
    later = add_events(1)
    assert poll(api, end)[0] == later


def test_the_feed_needs_a_token():
    assert Api("unknown").get("/events").status_code == 401


@pytest.mark.parametrize(
    "query", ["after=7", "after=%00", f"after={'9' * 30}-{'0' * 32}", "limit=0", "limit=1001"]
)
def test_bad_input_names_its_field(api, query):
    response = api.get(f"/events?{query}")

    assert response.status_code == 422
    assert response.json()["errors"][0]["field"] == query.partition("=")[0]


def test_latest_is_past_a_backlog_of_many_chunks(api, monkeypatch):
    monkeypatch.setattr(numbering, "CHUNK_EVENTS", 10)
    add_events(95)
    items, end = poll(api, "latest")
    later = add_events(1)

    assert items == []
    assert poll(api, end)[0] == later


def test_an_idle_poll_writes_and_locks_nothing(api):
    add_events(2)
    _, end = poll(api)
    queries = []

    def note(execute, sql, *rest):
        queries.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        poll(api, end)
        poll(api, "latest")

    statements = " ".join(queries)
    assert "orders_event" in statements
    assert not any(word in statements for word in ("UPDATE", "INSERT", "IMMEDIATE"))


def test_a_reader_who_fell_behind_pruning_gets_410(api):
    _, empty = poll(api)
    ids = add_events(4)
    cursors = [poll(api, limit=limit)[1] for limit in (1, 2)]
    prune_through(2)

    for expired in empty, cursors[0]:
        response = api.get(f"/events?after={expired}")
        assert (response.status_code, "pruned" in response.json()["detail"]) == (410, True)
    assert poll(api, cursors[1])[0] == poll(api)[0] == ids[2:]


def test_a_caught_up_reader_outlives_the_pruning_of_every_event(api):
    add_events(3)
    _, end = poll(api)
    prune_through(3)

    assert not Event.objects.exists()
    assert poll(api, end) == poll(api) == poll(api, "latest") == ([], end)
    later = add_events(1)
    assert poll(api, end)[0] == later
    assert Event.objects.get().sequence == 4


@pytest.mark.parametrize("made_since", [0, 2, 5])
@pytest.mark.parametrize("pruned", [0, 4])
def test_a_cursor_from_before_a_restore_gets_410(api, made_since, pruned):
    add_events(4)
    _, lost = poll(api)
    Event.objects.filter(sequence__gt=2).delete()
    add_events(made_since)
    prune_through(pruned)

    response = api.get(f"/events?after={lost}")
    assert (response.status_code, "restore" in response.json()["detail"]) == (410, True)


def test_an_event_that_commits_late_is_not_skipped(api, database):
    if database == "sqlite":
        pytest.skip("SQLite has one writer at a time")
    with ThreadPoolExecutor(1) as other, transaction.atomic():
        slow = add_events(1)
        quick = other.submit(on_own_connection, lambda: add_events(1)).result()
        seen, cursor = other.submit(on_own_connection, lambda: poll(api)).result()

    assert seen == quick
    assert poll(api, cursor)[0] == slow


def test_readers_racing_writers_all_see_the_same_gapless_sequence():
    def write():
        return [uuid for _ in range(25) for uuid in add_events(4)]

    def read():
        seen, cursor = [], None
        while True:
            finished = all(writer.done() for writer in writers)
            events, cursor = feed.read(cursor, 17)
            seen += [(event.sequence, str(event.uuid)) for event in events]
            if finished and not events:
                return seen

    with ThreadPoolExecutor(7) as pool:
        writers = [pool.submit(on_own_connection, write) for _ in range(4)]
        first, *others = pool.map(on_own_connection, [read] * 3)

    assert others == [first, first]
    assert [sequence for sequence, _ in first] == list(range(1, 401))
    assert {uuid for _, uuid in first} == {uuid for writer in writers for uuid in writer.result()}
