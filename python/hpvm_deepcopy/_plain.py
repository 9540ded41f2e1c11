"""Copies values out of a snapshot."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ._containers import Map, Sequence, Set
from ._leaves import Address, Enum
from ._messages import Message
from ._records import Record, Struct, fields, identity, type_name
from ._sparse import SparseMatrix


def _leaf(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name or value.value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Address):
        return {"$address": value.offset}
    if isinstance(value, SparseMatrix):
        rows, columns, values = map(_leaf, value.triplets())
        return {"shape": list(value.shape), "rows": rows, "columns": columns, "data": values}
    if isinstance(value, np.ndarray | np.generic):
        # NumPy keeps a long double as its own type.
        narrower = {"g": np.float64, "G": np.complex128}.get(value.dtype.char)
        return (value.astype(narrower) if narrower else value).tolist()
    return value


def _key(key: Any) -> Any:
    return tuple(map(_key, key)) if isinstance(key, tuple) else _leaf(key)


def _can_be_key(key: Any) -> bool:
    if isinstance(key, tuple):
        return all(map(_can_be_key, key))
    return not isinstance(key, Record | Address | SparseMatrix)


def _parts(value: Any) -> tuple[Any, Iterable[tuple[Any, Any]]]:
    """An empty copy, and what belongs in it by key."""
    if isinstance(value, Record | Struct):
        varies = isinstance(value, Record) and (value.__hpvm_is_polymorphic__ or value.__hpvm__[3])
        copy = {"$type": type_name(value)} if varies else {}
        return copy, ((name, getattr(value, name)) for name in fields(value))
    if isinstance(value, Map):
        entries = [(_key(key), own) for key, own in value.items() if _can_be_key(key)]
        if len({key for key, _ in entries}) == len(value):
            return {}, entries
        value = value.items()
    if isinstance(value, np.void):
        return {}, ((name, value[name]) for name in value.dtype.names or ())
    if isinstance(value, Message):
        return {}, value._asdict().items()
    if isinstance(value, dict):
        return {}, value.items()
    return [None] * len(value), enumerate(value)


def _identity(value: Any) -> Any:
    if isinstance(value, Record | Struct):
        return (*identity(value), type_name(value))
    return value._items.identity if isinstance(value, Sequence | Map | Set) else None


def to_plain(value: Any) -> Any:
    """A copy of all that a value leads to, as dicts, lists, numbers and strings.

    An object that several pointers lead to is copied once, so the copy may have cycles too.
    """
    result: list[Any] = [None]
    copies: dict[Any, Any] = {}
    pending: list[tuple[Any, Iterable[tuple[Any, Any]]]] = [(result, [(0, value)])]
    while pending:
        parent, parts = pending.pop()
        for key, part in parts:
            is_structs = isinstance(part, np.ndarray | np.void) and part.dtype.names is not None
            if not is_structs and not isinstance(
                part, Record | Struct | Sequence | Map | Set | tuple | list | dict
            ):
                parent[key] = _leaf(part)
                continue
            known = _identity(part)
            if known is None or known not in copies:
                pending.append(_parts(part))
                copies[known] = pending[-1][0]
            parent[key] = copies[known]
    return result[0]
