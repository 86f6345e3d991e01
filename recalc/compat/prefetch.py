"""`prefetch_related_objects`, with a short cut for plain foreign keys in either direction.

Django's way calls a dozen functions for each row, and that was most of a batch's time.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from django.db.models import ForeignKey, Q, prefetch_related_objects
from django.db.models.fields.related_descriptors import (
    ForwardManyToOneDescriptor,
    ReverseManyToOneDescriptor,
)

OneOf = Callable[[str, Collection[Any]], Q]


def prefetch(instances: Sequence[Any], paths: Iterable[Sequence[str]], one_of: OneOf) -> None:
    """Each path is a list of attributes. The instances are of one model, and freshly loaded."""
    onward: dict[str, list[Sequence[str]]] = defaultdict(list)
    for path in filter(None, paths if instances else ()):
        onward[path[0]].append(path[1:])
    for name, rests in onward.items():
        descriptor = getattr(type(instances[0]), name)
        fetch = _SHORT_CUTS.get(type(descriptor))
        if fetch and type(descriptor.field) is ForeignKey:
            prefetch(fetch(instances, descriptor.field, one_of), rests, one_of)
        else:
            prefetch_related_objects(instances, *("__".join((name, *rest)) for rest in rests))


def _fetch_parents(children: Sequence[Any], field: Any, one_of: OneOf) -> list[Any]:
    name, column, target = field.cache_name, field.attname, field.target_field.attname
    lacking = [child for child in children if name not in child._state.fields_cache]
    keys = {getattr(child, column) for child in lacking} - {None}
    rows = field.related_model._base_manager.filter(one_of(target, keys)).order_by() if keys else ()
    by_key = {getattr(parent, target): parent for parent in rows}
    for child in lacking:
        child._state.fields_cache[name] = by_key.get(getattr(child, column))
    parents = (child._state.fields_cache[name] for child in children)
    return list({id(parent): parent for parent in parents if parent is not None}.values())


def _fetch_children(parents: Sequence[Any], field: Any, one_of: OneOf) -> list[Any]:
    name, column, target = field.cache_name, field.attname, field.target_field.attname
    accessor, cached_as = field.remote_field.accessor_name, field.remote_field.cache_name
    caches = [vars(parent).setdefault("_prefetched_objects_cache", {}) for parent in parents]
    lacking = [each for each in zip(parents, caches, strict=True) if cached_as not in each[1]]
    keys = {getattr(parent, target) for parent, _ in lacking} - {None}
    by_key = defaultdict(list)
    for child in field.model._default_manager.filter(one_of(column, keys)) if keys else ():
        by_key[getattr(child, column)].append(child)
    for parent, cache in lacking:
        rows = cache[cached_as] = getattr(parent, accessor).get_queryset()
        rows._result_cache, rows._prefetch_done = by_key[getattr(parent, target)], True
        for child in rows._result_cache:
            child._state.fields_cache.setdefault(name, parent)
    return [child for cache in caches for child in cache[cached_as]]


_SHORT_CUTS: dict[type, Callable[[Sequence[Any], Any, OneOf], list[Any]]] = {
    ForwardManyToOneDescriptor: _fetch_parents,
    ReverseManyToOneDescriptor: _fetch_children,
}
