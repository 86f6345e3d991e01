import re

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError
from django.test import Client

from orders.api.urls import api as ninja_api
from orders.models import Token
from tests.support.api import Api, create_token, problem

pytestmark = pytest.mark.django_db(transaction=True)

TOKENS = "/admin/orders/token/"


def operations():
    for path, methods in ninja_api.get_openapi_schema()["paths"].items():
        for method in methods:
            yield method.upper(), path.removeprefix("/api").replace("{id}", "1")


def permissions(*codenames):
    return Permission.objects.filter(content_type__app_label="orders", codename__in=codenames)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic YTpi", "Bearer é"])
def test_every_endpoint_needs_a_valid_token(api, header):
    for method, path in operations():
        response = api.send(method, path, authorization=header)
        problem(response, 401)
        assert response["WWW-Authenticate"] == "Bearer"


def test_every_endpoint_needs_a_permission():
    User.objects.create_user("nobody")
    api = Api(create_token("bare", "--user=nobody"))
    for method, path in operations():
        assert "lacks the permission orders." in problem(api.send(method, path), 403)


def test_a_read_only_token_cannot_write_even_for_a_superuser(admin_user):
    api = Api(create_token("report", "--read-only", "--user=admin"))
    for method, path in operations():
        assert (api.send(method, path).status_code == 403) == (method != "GET"), (method, path)


def test_the_docs_need_no_token_and_no_other_host():
    page = Client().get("/api/docs")
    assert page.status_code == 200
    assert "//" not in page.text
    assert "/api/orders" in Client().get("/api/openapi.json").json()["paths"]


def test_permissions_follow_the_user_and_their_groups():
    clerk, other = User.objects.create_user("clerk"), User.objects.create_user("other")
    group = Group.objects.create(name="Sales")
    group.permissions.set(permissions("add_order"))
    other.groups.add(group)
    other.user_permissions.set(permissions("view_order"))
    api = Api(create_token("desk", "--user=clerk"))
    problem(api.get("/orders"), 403)
    problem(api.post("/orders", {"currency": "EUR"}), 403)

    clerk.user_permissions.set(permissions("view_order"))
    clerk.groups.add(group)
    order = api.create()
    assert api.get(order).status_code == 200
    assert "orders.change_order" in problem(api.patch(order, {}), 403)
    assert "orders.delete_order" in problem(api.delete(order), 403)

    User.objects.filter(pk=clerk.pk).update(is_active=False)
    problem(api.get(order), 401)


def test_only_a_hash_is_stored(api):
    assert api.token not in str(list(Token.objects.values()))
    assert not Token.objects.get().user.has_usable_password()


def test_a_new_token_does_not_give_back_what_was_taken_from_the_group(api):
    Group.objects.get().permissions.remove(*permissions("delete_order"))
    problem(Api(create_token("second")).delete(api.create()), 403)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "blank"),
        (["x" * 65], "at most 64"),
        (["x", "--user=ghost"], 'no user "ghost"'),
        (["x", "--user=gone"], "inactive"),
    ],
)
def test_create_token_explains_a_refusal(arguments, message):
    User.objects.create_user("gone", is_active=False)
    with pytest.raises(CommandError, match=message):
        create_token(*arguments)
    assert not Token.objects.exists()


def test_the_admin_shows_a_new_token_once_and_revokes_it(admin_client, admin_user):
    page = admin_client.post(f"{TOKENS}add/", {"name": "shop", "user": admin_user.pk})
    api = Api(re.search(r">(orc_[^<]+)<", page.text)[1])
    assert "no-store" in page["Cache-Control"]
    assert api.get("/orders").status_code == 200
    key = Token.objects.get().pk
    assert api.token not in admin_client.get(f"{TOKENS}{key}/change/").text

    page = admin_client.post(TOKENS, {"action": "revoke", "_selected_action": key}, follow=True)
    assert "Revoked 1 token." in page.text
    problem(api.get("/orders"), 401)


def test_staff_cannot_borrow_permissions_through_a_token(client, admin_user):
    clerk = User.objects.create_user("clerk", is_staff=True)
    clerk.user_permissions.set(permissions("add_token", "change_token"))
    client.force_login(clerk)
    page = client.post(f"{TOKENS}add/", {"name": "mine", "user": admin_user.pk})
    assert "Select a valid choice" in page.text

    client.post(f"{TOKENS}add/", {"name": "mine", "user": clerk.pk, "read_only": "on"})
    client.post(f"{TOKENS}{Token.objects.get().pk}/change/", {"name": "new", "user": admin_user.pk})
    assert list(Token.objects.values_list("name", "user", "read_only")) == [("new", clerk.pk, True)]
