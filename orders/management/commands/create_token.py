from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.db import transaction
from django.db.models import Q

from orders.models import Token
from recalc.management.base import DatabaseCommand

GROUP = "API clients"


class Command(DatabaseCommand):
    help = "Print a new API token. It is stored as a hash, so it cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="who or what will use it; shown in orders' history")
        parser.add_argument("--read-only", action="store_true", help="refuse every write")
        parser.add_argument(
            "--user", help=f'act for this user; default: an account api.NAME in the group "{GROUP}"'
        )

    def handle(self, *, name: str, read_only: bool, user: str | None, **_: Any) -> None:
        token = Token(name=name.strip(), read_only=read_only)
        try:
            token.clean_fields(exclude=["user", "digest", "hint"])
        except ValidationError as error:
            raise CommandError(f"NAME: {error.messages[0]}") from None
        with transaction.atomic():
            token.user = _existing_user(user) if user else _service_account(token.name)
            if not token.user.is_active:
                raise CommandError(f"The user {token.user} is inactive, so a token would not work.")
            token.issue()
        self.stdout.write(token.secret)


def _existing_user(username: str) -> User:
    try:
        return User.objects.get(username=username)
    except User.DoesNotExist:
        raise CommandError(f'There is no user "{username}".') from None


def _service_account(name: str) -> User:
    """An account that cannot log in. Tokens of one name share it, so a token can be rotated."""
    account, is_new = User.objects.get_or_create(
        username=f"api.{name}", defaults={"password": make_password(None)}
    )
    if is_new:
        account.groups.add(_client_group())
    return account


def _client_group() -> Group:
    """Filled only once, so that what an administrator takes away stays away."""
    group, is_new = Group.objects.get_or_create(name=GROUP)
    if is_new:
        wanted = Q(content_type__model__in=["order", "line", "taxrate", "shippingrate", "event"])
        group.permissions.set(Permission.objects.filter(wanted, content_type__app_label="orders"))
    return group
