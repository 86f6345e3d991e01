"""Checks a request's token and one Django permission, in a single statement.

@router.get("/events", auth=requires("orders.view_event"))  # a ninja endpoint

@token_required("orders.view_order")  # a plain Django view
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, cast

import sqlalchemy as sa
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.models import ContentType
from django.http import HttpRequest, HttpResponse
from ninja.security import HttpBearer

from orders.api.problems import Problem, respond
from orders.models.tokens import Token, digest_of
from recalc.sql import PreparedStatement, table_of

View = Callable[..., HttpResponse]

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Caller(NamedTuple):
    user_id: int
    # How the history names this caller.
    actor: str


class BearerToken(HttpBearer):
    openapi_description = "From `manage.py create_token NAME`, or from API tokens in the admin."

    def __init__(self, permission: str) -> None:
        super().__init__()
        self.permission = permission
        self.app_label, self.codename = permission.split(".")

    def __call__(self, request: HttpRequest) -> Caller:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem(401, "Send the header Authorization: Bearer TOKEN.", _CHALLENGE)
        return self.authenticate(request, secret.strip())

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        rows = _token(digest=digest_of(token), app_label=self.app_label, codename=self.codename)
        if not rows:
            detail = "The token is unknown or revoked, or its user is inactive."
            raise Problem(401, detail, _CHALLENGE)
        user_id, name, read_only, permitted = rows[0]
        if read_only and not self.codename.startswith("view_"):
            raise Problem(403, "The token is read-only.")
        if not permitted:
            raise Problem(403, f"The token's user lacks the permission {self.permission}.")
        return Caller(user_id, f"{name} (API)")


def requires(permission: str) -> BearerToken:
    return BearerToken(permission)


def token_required(permission: str) -> Callable[[View], View]:
    check = requires(permission)

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                check(request)
            except Exception as error:
                return respond(request, error)
            return view(request, *args, **kwargs)

        return guarded

    return decorate


def caller(request: HttpRequest) -> Caller:
    return cast("Caller", request.auth)  # type: ignore[attr-defined]


@PreparedStatement
def _token() -> sa.ClauseElement:
    """Grants what Django's `ModelBackend` does."""
    token, user = table_of(Token).c, table_of(User).c
    permission, kind = table_of(Permission).c, table_of(ContentType).c
    own = table_of(User.user_permissions.through).c
    member, shared = table_of(User.groups.through).c, table_of(Group.permissions.through).c
    held = sa.union_all(
        sa.select(shared.permission_id)
        .where(member.user_id == user.id, member.group_id == shared.group_id)
        .correlate(table_of(User)),
        sa.select(own.permission_id).where(own.user_id == user.id).correlate(table_of(User)),
    )
    # Subqueries, not joins, which PostgreSQL takes longer to plan than to run.
    app_label = sa.select(kind.app_label).where(kind.id == permission.content_type_id)
    wanted = sa.select(permission.id).where(
        permission.codename == sa.bindparam("codename"),
        app_label.scalar_subquery() == sa.bindparam("app_label"),
    )
    permitted = user.is_superuser | wanted.scalar_subquery().in_(held)
    return sa.select(user.id, token.name, token.read_only, permitted).where(
        token.digest == sa.bindparam("digest"),
        token.revoked_at.is_(None),
        token.user_id == user.id,
        user.is_active,
    )
