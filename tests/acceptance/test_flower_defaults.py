import re

import httpx
import psutil

from tests.support.stack import FLOWER_LOGIN
from tests.support.waiting import wait_until


def status(flower, login=None):
    return httpx.get(flower.url, auth=login, trust_env=False, timeout=60).status_code


def test_by_default_flower_is_on_loopback_behind_a_generated_login(make_stack):
    stack = make_stack()
    flower = stack.start_flower(login=False)
    password = (stack.data_dir / "flower_password").read_text()

    connections = psutil.Process(flower.pid).net_connections("tcp")
    assert {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert status(flower) == 401
    assert status(flower, ("admin", password)) == 200
    assert "flower_password" in flower.log
    assert password not in flower.log


def test_the_operator_can_replace_or_remove_the_login(make_stack):
    stack = make_stack()

    own = stack.start_flower("--basic-auth=ops:secret", login=False)
    open_to_all = stack.start_flower(login=False, env={"FLOWER_LOGIN": "off"})

    assert (status(own), status(own, ("ops", "secret"))) == (401, 200)
    assert status(open_to_all) == 200
    assert not (stack.data_dir / "flower_password").exists()


def test_the_broker_tab_counts_messages_in_our_queue(make_stack):
    stack = make_stack()
    flower = stack.start_flower()
    stack.manage("celery", "call", "celery.accumulate")

    lengths = httpx.get(
        f"{flower.url}/api/queues/length", auth=FLOWER_LOGIN, trust_env=False, timeout=60
    )

    assert lengths.json()["active_queues"] == [{"name": "recalc", "messages": 1}]


def test_the_task_list_shows_short_arguments_and_results(make_stack):
    stack = make_stack()
    stack.start_worker("--concurrency=1")
    flower, narrow = stack.start_flower(), stack.start_flower("--tasks-columns=name")

    def get(url):
        return httpx.get(url, auth=FLOWER_LOGIN, trust_env=False, timeout=60)

    def columns(process):
        return re.findall(r'data-column="(\w+)"', get(f"{process.url}/tasks").text)

    assert columns(flower)[:3] == ["name", "args", "result"]
    assert columns(narrow) == ["name"]
    stack.manage("demo", "--seconds=0")
    tasks = wait_until(lambda: get(f"{flower.url}/api/tasks?state=SUCCESS").json()).values()
    assert {task["name"] for task in tasks} == {"recalc.batch"}
    assert any(task["args"].startswith("totals: 1 row, live (") for task in tasks)
    assert max(len(task["result"]) for task in tasks) < 200


def test_password_guessing_is_slowed_for_the_guesser_alone(make_stack):
    flower = make_stack().start_flower()
    assert {status(flower, login) for login in (None, FLOWER_LOGIN) * 12} == {401, 200}

    guesses = [status(flower, ("flower", f"guess-{number}")) for number in range(12)]

    assert guesses == [401] * 10 + [429] * 2
    assert status(flower, FLOWER_LOGIN) == 429
    elsewhere = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(transport=elsewhere, trust_env=False, timeout=60) as colleague:
        assert colleague.get(flower.url, auth=FLOWER_LOGIN).status_code == 200
