"""Functions on arrays, most of which also take strings or objects."""

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

from rerail.core.expressions import utf16
from rerail.core.expressions.errors import ExpressionError
from rerail.core.expressions.limits import check_items, check_size
from rerail.core.expressions.values import (
    find_key,
    identity,
    need_integer,
    need_text,
    to_text,
    type_name,
    wrong_type,
)


def create_array(*values: Any) -> list[Any]:
    check_size(result := list(values))
    return result


def array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else create_array(value)


def contains(collection: Any, sought: Any) -> bool:
    if isinstance(collection, str):
        return need_text(sought, "the text to find") in collection
    if isinstance(collection, dict):
        return find_key(collection, need_text(sought, "the property to find")) is not None
    if not isinstance(collection, list):
        raise wrong_type("the collection", "a string, an array or an object", collection)
    if isinstance(sought, str):
        return sought in collection
    return any(value == sought and identity(value) == identity(sought) for value in collection)


def empty(collection: Any) -> bool:
    if collection is None or isinstance(collection, (str, list, dict)):
        return not collection
    raise wrong_type("the value", "a string, an array, an object or null", collection)


def length(collection: Any) -> int:
    if isinstance(collection, list):
        return len(collection)
    return utf16.length(_text(collection))


def first(collection: Any) -> Any:
    if isinstance(collection, list):
        return collection[0] if collection else None
    return utf16.cut(_text(collection), 0, 1)


def last(collection: Any) -> Any:
    if isinstance(collection, list):
        return collection[-1] if collection else None
    return utf16.cut(_text(collection), -1)


def take(collection: Any, count: Any) -> Any:
    if isinstance(collection, list):
        return collection[: _count(count)]
    return utf16.cut(_text(collection), 0, _count(count))


def skip(collection: Any, count: Any) -> Any:
    if isinstance(collection, list):
        return collection[_count(count) :]
    return utf16.cut(_text(collection), _count(count))


def _text(collection: Any) -> str:
    if isinstance(collection, str):
        return collection
    raise wrong_type("the collection", "an array or a string", collection)


def _count(value: Any) -> int:
    if (count := need_integer(value, "the count")) < 0:
        raise ExpressionError("the count must not be negative.")
    return count


def join(values: Any, separator: Any) -> str:
    if not isinstance(values, list):
        raise wrong_type("the collection", "an array", values)
    return utf16.join([to_text(value) for value in values], need_text(separator, "the separator"))


def union(*collections: Any) -> Any:
    if _are_objects(collections):
        return {key: value for collection in collections for key, value in collection.items()}
    distinct = _distinct(chain.from_iterable(collections))
    check_items(len(distinct))
    return list(distinct.values())


def intersection(*collections: Any) -> Any:
    head, *others = collections
    if _are_objects(collections):
        return {
            key: value
            for key, value in head.items()
            if all(key in other and identity(other[key]) == identity(value) for other in others)
        }
    common = _distinct(head)
    for other in others:
        present = _distinct(other)
        # Equal objects may differ in the order of their keys, and the later one is kept.
        common = {key: present[key] for key in common if key in present}
    return list(common.values())


def _are_objects(collections: tuple[Any, ...]) -> bool:
    for kind in (list, dict):
        if all(isinstance(collection, kind) for collection in collections):
            return kind is dict
    found = " and ".join(dict.fromkeys(map(type_name, collections)))
    raise ExpressionError(f"the values must be all arrays or all objects, not {found}.")


def _distinct(values: Iterable[Any]) -> dict[Hashable, Any]:
    seen: dict[Hashable, Any] = {}
    for value in values:
        seen.setdefault(identity(value), value)
    return seen
