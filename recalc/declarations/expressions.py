"""Looks into ORM expressions: what they read, and how to run them with no row counted twice."""

from collections.abc import Collection, Iterator
from numbers import Number
from typing import Any

from django.db.models import Aggregate, F, OuterRef, Q, Subquery, Value, Window

from recalc.compat.django import query_parts
from recalc.watching.inbox import rows_of
from recalc.watching.paths import Model


def lookups_in(expression: Any) -> Iterator[str]:
    for node in _nodes(expression):
        if isinstance(node, F):
            yield vars(node)["name"]
        elif isinstance(node, Q):
            yield from (child[0] for child in node.children if isinstance(child, tuple))
        else:
            # All that is still unresolved in a subquery is an `OuterRef` to this row.
            yield from (vars(part)["name"] for part in _inside(node) if isinstance(part, F))


def has_window(expression: Any) -> bool:
    return any(isinstance(node, Window) for node in _nodes(expression))


def unjoined(source: Model, expression: Any) -> Any:
    """Of several aggregates, make each a subquery of its own."""
    aggregates = [node for node in _nodes(expression) if isinstance(node, Aggregate)]
    if len(aggregates) < 2:
        return expression
    own_row = rows_of(source).filter(pk=OuterRef("pk")).order_by().values("pk")
    return expression.replace_expressions(
        {each: Subquery(own_row.annotate(_value=each).values("_value")) for each in aggregates}
    )


def fingerprint(expressions: Collection[Any]) -> str:
    """Changes with the formula, and is the same in every process."""
    nodes = [node for expression in expressions for node in _nodes(expression)]
    nodes += [part for node in nodes for part in _inside(node)]
    parts = [
        *(type(node).__name__ for node in nodes),
        *(
            getattr(node, name, "")
            for node in nodes
            for name in ("connector", "negated", "distinct", "rhs")
        ),
        *(str(node.target) for node in nodes if hasattr(node, "target")),
        *(text for expression in expressions for text in lookups_in(expression)),
        *(node.value if isinstance(node, Value) else node for node in nodes),
    ]
    return repr([part for part in parts if isinstance(part, str | Number)])


def _inside(node: Any) -> Iterator[Any]:
    """The nodes of a subquery, and of those within it."""
    for part in query_parts(node):
        for each in _nodes(part):
            yield each
            yield from _inside(each)


def _nodes(node: Any) -> Iterator[Any]:
    """A subquery's inside is left out: its names are those of another model."""
    yield node
    if isinstance(node, Q):
        children = [child[1] if isinstance(child, tuple) else child for child in node.children]
    elif isinstance(node, list | tuple):
        children = list(node)
    elif hasattr(node, "get_source_expressions") and not isinstance(node, Subquery):
        children = (
            [*node.get_source_expressions(), getattr(node, "default", None)]
            if isinstance(node, Aggregate)
            else node.get_source_expressions()
        )
    else:
        children = []
    for child in children:
        yield from _nodes(child)
