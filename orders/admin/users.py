"""Users and groups. Nobody may gain or grant a right that they lack."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, Permission, User
from django.db.models import Q, QuerySet
from django.http import HttpRequest

admin.site.unregister([User, Group])


def permissions_of(user: Any) -> QuerySet[Permission]:
    """Unlike Django's own answer, this holds for an inactive user, who may be made active."""
    if user.is_superuser:
        return Permission.objects.all()
    granted = Permission.objects.filter(Q(user=user) | Q(group__user=user))
    return Permission.objects.filter(pk__in=granted)


def _lacked_by(request: HttpRequest) -> QuerySet[Permission]:
    return Permission.objects.exclude(pk__in=permissions_of(request.user))


class WithinOwnRights(admin.ModelAdmin[Any]):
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
            grantable = permissions_of(request.user).select_related("content_type")
        return super().formfield_for_manytomany(db_field, request, queryset=grantable, **options)


@admin.register(User)
class UserAdmin(WithinOwnRights, stock.UserAdmin[User]):
    def exceeds(self, request: HttpRequest, obj: User) -> bool:
        if obj.is_superuser:
            return not request.user.is_superuser
        return _lacked_by(request).filter(pk__in=permissions_of(obj)).exists()

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        return () if request.user.is_superuser else ("is_superuser",)


@admin.register(Group)
class GroupAdmin(WithinOwnRights, stock.GroupAdmin):  # type: ignore[misc]
    def exceeds(self, request: HttpRequest, obj: Group) -> bool:
        return _lacked_by(request).filter(group=obj).exists()
