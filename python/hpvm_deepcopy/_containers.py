"""Sequences, sets and maps, whose elements are read when they are asked for."""

import operator
from collections import abc, namedtuple
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, overload

import numpy as np

from . import _core
from ._leaves import Enum
from ._records import Record, Struct, fields
from ._source import Lazy, Place, Source, damaged, show, show_all

# So many elements of a linked container are found without visiting all.
_FEW = 16


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return bool(np.array_equal(left, right))
    return bool(left == right)


class Items:
    """Where a container's elements are. `linked` is None if they lie side by side."""

    def __init__(
        self,
        source: Source,
        owner: Place,
        first: Place,
        size: int,
        count: int,
        linked: _core.Elements | None,
    ) -> None:
        self.source, self.count = source, count
        self._first, self._size, self._linked = first, size, linked
        self.key = (*owner[:2], *first[:2], count)

    @property
    def identity(self) -> tuple[int, ...]:
        return (self.source.core.address, *self.key)

    def _offset(self, index: int) -> int:
        if self._linked is None:
            return self._first[1] + index * self._size
        offsets = self.source.known.get(("offsets", self.key), ())
        if index >= len(offsets):
            words = self.source.core.offsets(self._linked, _FEW if index < _FEW else self.count)
            offsets = self.source.known["offsets", self.key] = memoryview(words).cast("Q")
        return int(offsets[index])

    def value(self, index: int) -> Any:
        ty, _, room_end = self._first
        return self.source.value(self.source.core.read((ty, self._offset(index), room_end)))

    def half(self, index: int, which: int) -> Any:
        """An entry's key or its value."""
        ty, _, room_end = self._first
        found = self.source.core.field((ty, self._offset(index), room_end), which)
        if found is ...:
            raise damaged("a map's entry is no pair")
        return self.source.value(found)


class Sequence(Lazy, abc.Sequence[Any]):
    """A container that is no NumPy array, as a list that cannot be changed."""

    __slots__ = ("_items",)

    def __init__(self, items: Items) -> None:
        self._items = items

    def __len__(self) -> int:
        return self._items.count

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self._items.value(own) for own in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} elements")
        return self._items.value(operator.index(index) % len(self))

    def __iter__(self) -> Iterator[Any]:
        return map(self._items.value, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Sequence) and self._items.identity == other._items.identity:
            return True
        if not isinstance(other, Sequence | list | tuple):
            return NotImplemented
        return len(self) == len(other) and all(map(_equal, self, other))

    def __hpvm_show__(self, levels: int) -> str:
        if levels <= 0 and self:
            return f"[... {len(self)}]"
        return f"[{show_all((show(own, levels - 1) for own in self), len(self))}]"


@lru_cache(maxsize=256)
def _key_class(*names: str) -> Any:
    return namedtuple("Key", names, rename=True)


def as_key(value: Any, follows: bool = False) -> Any:
    """What a key is compared by. That is its fields, unless a pointer has led to it."""
    if isinstance(value, Struct) or (
        isinstance(value, Record) and (follows or not value.__hpvm__[2])
    ):
        names = fields(value)
        return _key_class(*names)(*(as_key(getattr(value, name)) for name in names))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Map):
        return tuple((key, as_key(own)) for key, own in value.items())
    if isinstance(value, np.ndarray | Sequence | Set | list | tuple):
        parts = tuple(map(as_key, value))
        return value._make(parts) if hasattr(value, "_make") else parts
    return value


class _Keyed(Lazy):
    """Finds elements by their keys, with an index that is built on the first search."""

    __slots__ = ("_items",)

    def __init__(self, items: Items) -> None:
        self._items = items

    def _key(self, index: int) -> Any:
        raise NotImplementedError

    def _index(self) -> dict[Any, list[int]]:
        known, name = self._items.source.known, ("index", self._items.key)
        if name not in known:
            index: dict[Any, list[int]] = {}
            for position in range(self._items.count):
                index.setdefault(self._key(position), []).append(position)
            known[name] = index
        found: dict[Any, list[int]] = known[name]
        return found

    def _find(self, key: Any) -> list[int] | None:
        index = self._index()
        if isinstance(key, Record | Struct):
            return index.get(key) or index.get(as_key(key, follows=True))
        if isinstance(key, str) and isinstance(next(iter(index), None), Enum):
            return next((found for own, found in index.items() if own == key), None)
        return index.get(as_key(key))

    def __contains__(self, key: object) -> bool:
        return self._find(key) is not None

    def __len__(self) -> int:
        return self._items.count

    def __iter__(self) -> Iterator[Any]:
        return map(self._key, range(self._items.count))


class Set(_Keyed, abc.Set[Any]):
    """A set that cannot be changed. It keeps the order that it has in C++."""

    __slots__ = ()

    def _key(self, index: int) -> Any:
        return as_key(self._items.value(index))

    @classmethod
    def _from_iterable(cls, values: abc.Iterable[Any]) -> Any:
        return set(values)

    def __hpvm_show__(self, levels: int) -> str:
        return f"{{{show_all((show(own, levels - 1) for own in self), len(self))}}}"


class Map(_Keyed, abc.Mapping[Any, Any]):
    """A dict that cannot be changed. It keeps the order that it has in C++."""

    __slots__ = ()

    def _key(self, index: int) -> Any:
        return as_key(self._items.half(index, 0))

    def _entries(self) -> Iterator[tuple[Any, Any]]:
        return ((self._key(own), self._items.half(own, 1)) for own in range(self._items.count))

    def __getitem__(self, key: Any) -> Any:
        found = self._find(key)
        if found is None:
            raise KeyError(key)
        return self._items.half(found[0], 1)

    def items(self) -> abc.ItemsView[Any, Any]:
        return _Entries(self)

    def values(self) -> abc.ValuesView[Any]:
        return _Values(self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Map) and self._items.identity == other._items.identity:
            return True
        if not isinstance(other, abc.Mapping):
            return NotImplemented
        return len(self) == len(other) and all(
            key in other and _equal(value, other[key]) for key, value in self._entries()
        )

    def __hpvm_show__(self, levels: int) -> str:
        if levels <= 0 and self:
            return f"{{... {len(self)}}}"
        parts = (f"{show(key, 0)}: {show(own, levels - 1)}" for key, own in self._entries())
        return f"{{{show_all(parts, len(self))}}}"

    def _ipython_key_completions_(self) -> list[Any]:
        return list(self)


class MultiMap(Map):
    """Each key has a list of its values."""

    __slots__ = ()

    def _entries(self) -> Iterator[tuple[Any, Any]]:
        return ((key, self._values(found)) for key, found in self._index().items())

    def _values(self, found: list[int]) -> list[Any]:
        return [self._items.half(own, 1) for own in found]

    def __getitem__(self, key: Any) -> Any:
        found = self._find(key)
        if found is None:
            raise KeyError(key)
        return self._values(found)

    def __len__(self) -> int:
        return len(self._index())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._index())


# These two need no index, and pair each key with its own value even if two keys look alike here.
class _Entries(abc.ItemsView[Any, Any]):
    _mapping: Map

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._mapping._entries()


class _Values(abc.ValuesView[Any]):
    _mapping: Map

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping._entries())
