"""Users and groups. Nobody may gain or grant a right that they lack."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.http import HttpRequest

from orders.admin.conflicts import ConflictAdmin, ConflictForm
from orders.desk.permissions import held_by, useful

admin.site.unregister([User, Group])


def _lacked_by(request: HttpRequest) -> QuerySet[Permission]:
    return useful().exclude(pk__in=held_by(request.user))


class WithinOwnRights(ConflictAdmin):
    """Whoever may change a user can set their password, and so has all their rights."""

    def exceeds(self, request: HttpRequest, obj: Any) -> bool:
        """Whether `obj` has a right that the visitor lacks."""
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request) and not (obj and self.exceeds(request, obj))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and not (obj and self.exceeds(request, obj))

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        grantable: QuerySet[Any]
        if db_field.related_model is Group:
            grantable = Group.objects.exclude(permissions__in=_lacked_by(request)).order_by("name")
        else:
            grantable = held_by(request.user).select_related("content_type")
        return super().formfield_for_manytomany(db_field, request, queryset=grantable, **options)


class UserForm(ConflictForm, UserChangeForm[User]):
    pass


@admin.register(User)
class UserAdmin(WithinOwnRights, stock.UserAdmin[User]):
    form = UserForm

    def exceeds(self, request: HttpRequest, obj: User) -> bool:
        if obj.is_superuser:
            return not request.user.is_superuser
        return _lacked_by(request).filter(pk__in=held_by(obj)).exists()

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        dates = "last_login", "date_joined"
        return dates if request.user.is_superuser else (*dates, "is_superuser")


@admin.register(Group)
class GroupAdmin(WithinOwnRights, stock.GroupAdmin):  # type: ignore[misc]
    def exceeds(self, request: HttpRequest, obj: Group) -> bool:
        return _lacked_by(request).filter(group=obj).exists()
