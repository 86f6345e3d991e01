"""Nobody may gain or grant a right that they lack."""

import pytest
from django.contrib.auth.models import Group, Permission, User

from orders.models import Token
from tests.support.admin import client_with

USERS, GROUPS, TOKENS = "/admin/auth/user/", "/admin/auth/group/", "/admin/orders/token/"
PASSWORD = {"password1": "a new pass phrase", "password2": "a new pass phrase"}


@pytest.fixture
def clerk(db):
    rights = [f"{verb}_{kind}" for verb in ("change", "delete") for kind in ("user", "group")]
    return client_with(*rights, "change_token", "delete_token", "view_order")


def right(codename):
    return Permission.objects.get(codename=codename).pk


def group_with(codename):
    group = Group.objects.create(name=codename)
    group.permissions.add(right(codename))
    return group


def save(client, user, **fields):
    form = {"username": user.username, "is_active": "on", "is_staff": "on"}
    return client.post(f"{USERS}{user.pk}/change/", form | fields)


def test_only_rights_that_one_holds_can_be_given_to_oneself_or_others(clerk):
    for user in User.objects.create_user("other"), User.objects.first():
        for more in (
            {"user_permissions": right("change_order")},
            {"groups": group_with("add_order").pk},
        ):
            assert "Select a valid choice" in save(clerk, user, **more).text
        Group.objects.all().delete()
        held = {"user_permissions": right("change_user"), "groups": group_with("view_order").pk}
        assert save(clerk, user, is_superuser="on", **held).status_code == 302
        rights = User.objects.get(pk=user.pk).get_all_permissions()
        assert rights == {"auth.change_user", "orders.view_order"}
        Group.objects.all().delete()


@pytest.mark.parametrize("through", ["superuser", "permission", "group"])
@pytest.mark.parametrize("active", [True, False])
def test_a_user_with_more_rights_cannot_be_taken_over_or_removed(clerk, through, active):
    boss = User.objects.create_user("boss", is_active=active, is_superuser=through == "superuser")
    if through == "permission":
        boss.user_permissions.add(right("change_order"))
    if through == "group":
        boss.groups.add(group_with("change_order"))
    selected = {"action": "delete_selected", "_selected_action": boss.pk, "post": "yes"}

    assert clerk.post(f"{USERS}{boss.pk}/password/", PASSWORD).status_code == 403
    assert save(clerk, boss).status_code == 403
    assert clerk.post(f"{USERS}{boss.pk}/delete/", {"post": "yes"}).status_code == 403
    assert clerk.post(USERS, selected).status_code == 403


def test_a_password_can_be_set_for_a_user_with_no_more_rights(clerk):
    junior = User.objects.create_user("junior")
    junior.user_permissions.add(right("view_order"))
    clerk.post(f"{USERS}{junior.pk}/password/", PASSWORD)
    assert User.objects.get(pk=junior.pk).check_password(PASSWORD["password1"])


def test_a_group_is_bound_by_the_same_rule(clerk):
    own, higher = group_with("view_order"), group_with("change_order")
    more = {"name": "new", "permissions": right("change_order")}
    assert "Select a valid choice" in clerk.post(f"{GROUPS}{own.pk}/change/", more).text
    assert clerk.post(f"{GROUPS}{own.pk}/change/", {"name": "new"}).status_code == 302
    assert clerk.post(f"{GROUPS}{higher.pk}/change/", {"name": "other"}).status_code == 403
    assert clerk.post(f"{GROUPS}{higher.pk}/delete/", {"post": "yes"}).status_code == 403


def test_a_superuser_may_make_another(admin_client):
    save(admin_client, User.objects.create_user("heir"), is_superuser="on")
    assert User.objects.get(username="heir").is_superuser


def test_only_a_superuser_sees_or_revokes_the_tokens_of_others(clerk, admin_client, admin_user):
    own = Token(name="the till", user=User.objects.get(is_superuser=False))
    other = Token(name="the warehouse", user=admin_user)
    for token in own, other:
        token.issue()

    assert own.name in clerk.get(TOKENS).text
    assert other.name not in clerk.get(TOKENS).text
    assert other.name not in clerk.get(f"{TOKENS}{other.pk}/change/", follow=True).text
    assert own.name in admin_client.get(TOKENS).text
    clerk.post(f"{TOKENS}{other.pk}/delete/", {"post": "yes"})
    clerk.post(TOKENS, {"action": "revoke", "_selected_action": [own.pk, other.pk]})
    assert list(Token.objects.filter(revoked_at=None)) == [other]
