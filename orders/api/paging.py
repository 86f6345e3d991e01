"""Cursor paging, oldest first. A cursor is the last id of the page before."""

from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import QuerySet
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from orders import limits

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    items: list[Item]
    next: str | None


class Paging(BaseModel):
    limit: Annotated[int, Field(ge=1, le=limits.MAX_PAGE)] = 100
    cursor: Annotated[
        str, Field(pattern="^[0-9]{0,18}$", description="The previous page's `next`.")
    ] = ""

    @property
    def after(self) -> int:
        return int(self.cursor or 0)

    def cut(self, ids: Sequence[int]) -> tuple[Sequence[int], str | None]:
        """Given up to one id more than the limit, return the page's ids and `next`."""
        page = ids[: self.limit]
        return page, str(page[-1]) if len(ids) > self.limit else None

    def of(self, rows: QuerySet[Any]) -> tuple[list[Any], str | None]:
        """Return the page's model instances and `next`."""
        found = list(rows.filter(pk__gt=self.after).order_by("pk")[: self.limit + 1])
        return found[: self.limit], self.cut([row.pk for row in found])[1]
