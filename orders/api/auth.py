"""Checks a request's token and one Django permission, in a single statement.

@router.get("/events", auth=requires("orders.view_event"))  # a ninja endpoint

@token_required("orders.view_order")  # a plain Django view
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple, cast

import sqlalchemy as sa
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.models import ContentType
from django.http import HttpRequest, HttpResponse
from ninja.security import HttpBearer

from orders.api.problems import Problem, respond
from orders.editing import Guard
from orders.models.tokens import Token, digest_of
from recalc.outages import is_outage
from recalc.sql import PreparedStatement, table_of

View = Callable[..., HttpResponse]

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class Caller(NamedTuple):
    user_id: int
    # How the history names this caller.
    actor: str
    # For a token that is only known from an earlier request, the two ways to check it.
    guard: Guard | None = None
    look_up: "Callable[[], Caller] | None" = None


class BearerToken(HttpBearer):
    openapi_description = "From `manage.py create_token NAME`, or from API tokens in the admin."

    def __init__(self, permission: str, *, with_the_edit: bool) -> None:
        super().__init__()
        self.permission = permission
        self.app_label, self.codename = permission.split(".")
        self._with_the_edit = with_the_edit
        # By digest, the tokens that were good when last used.
        self._known: dict[str, Caller] = {}

    def __call__(self, request: HttpRequest) -> Caller:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem(401, "Send the header Authorization: Bearer TOKEN.", _CHALLENGE)
        return self.authenticate(request, secret.strip())

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        digest = digest_of(token)
        return self._known.get(digest) or self.look_up(digest)

    def look_up(self, digest: str) -> Caller:
        self._known.pop(digest, None)
        parameters = {"digest": digest, "app_label": self.app_label, "codename": self.codename}
        rows = _token(**parameters)
        if not rows:
            detail = "The token is unknown or revoked, or its user is inactive."
            raise Problem(401, detail, _CHALLENGE)
        user_id, name, read_only, permitted = rows[0]
        if read_only and not self.codename.startswith("view_"):
            raise Problem(403, "The token is read-only.")
        if not permitted:
            raise Problem(403, f"The token's user lacks the permission {self.permission}.")
        caller = Caller(user_id, f"{name} (API)")
        if self._with_the_edit:
            guard = Guard(_token, tuple(parameters.items()), rows[0])
            self._known[digest] = caller._replace(
                guard=guard, look_up=partial(self.look_up, digest)
            )
        return caller


def requires(permission: str, *, with_the_edit: bool = False) -> BearerToken:
    """`with_the_edit` is for a view that does nothing but `idempotency.submit`.

    A token that was good last time is then checked in the edit's own first round trip, or by
    `verify` before any other answer.
    """
    return BearerToken(permission, with_the_edit=with_the_edit)


def verify(request: HttpRequest) -> None:
    """Check the token now, unless it was checked on arrival."""
    known: Caller | None = getattr(request, "auth", None)
    if known and known.look_up:
        request.auth = None  # type: ignore[attr-defined]
        request.auth = known.look_up()  # type: ignore[attr-defined]


def refuse(request: HttpRequest, error: Any) -> HttpResponse:
    """Like `respond`, but a bad token is the first thing to be told."""
    try:
        if not is_outage(error):
            verify(request)
    except Exception as denial:
        return respond(request, denial)
    return respond(request, error)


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
