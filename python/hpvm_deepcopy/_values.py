"""Makes Python's values of what `_core` has found. `found.rs` lists the kinds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._arrays import plain_array
from ._containers import Items, Map, MultiMap, Sequence, Set
from ._leaves import Address, Characters, Enum, Pair, decode
from ._records import fields, make_record
from ._source import Place, Source
from ._sparse import SparseMatrix

_COLLECTIONS: dict[str, Callable[[Items], Any]] = {
    "sequence": Sequence,
    "set": Set,
    "map": Map,
    "multimap": MultiMap,
}


def _tuple(source: Source, place: Place) -> tuple[Any, ...]:
    record = make_record(source, place, False, False)
    names = fields(record)
    parts = tuple(getattr(record, name) for name in names)
    return Pair(*parts) if names == Pair._fields else parts


def _list(
    source: Source,
    collection: str,
    owner: Place,
    first: Place,
    size: int,
    count: int,
    linked: _core.Elements | None,
) -> Any:
    if collection == "sequence" and linked is None:
        array = plain_array(source, first[0], first[1], size, count)
        if array is not None:
            return array
    return _COLLECTIONS[collection](Items(source, owner, first, size, count, linked))


def _sparse(source: Source, is_row_major: bool, outer: int, inner: int, grids: Any) -> SparseMatrix:
    return SparseMatrix(is_row_major, outer, inner, *(source.array(*grid) for grid in grids))


_MAKERS: dict[str, Callable[..., Any]] = {
    "record": make_record,
    "tuple": _tuple,
    "list": _list,
    "sparse": _sparse,
    "grid": lambda source, grid: source.array(*grid),
    "bits": lambda _, bits: np.frombuffer(bits, np.bool_),
    "enum": lambda _, value, type_name, name: Enum(value, type_name, name),
    "text": lambda _, raw, unit: decode(raw, unit),
    "characters": lambda _, raw: Characters(raw),
    "address": lambda _, offset: Address(offset),
}


def root_of(snapshot: _core.Snapshot) -> Any:
    return Source(snapshot, _MAKERS).value(snapshot.root())
