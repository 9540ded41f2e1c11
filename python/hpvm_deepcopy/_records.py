"""Structs and classes. They have no methods, so that any name is free for a field."""

from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from ._leaves import Characters, Enum
from ._source import Lazy, Place, Source, show, show_all

_SHOWN_FIELDS = 24


class Record(Lazy):
    """An object in a snapshot. Its fields are attributes, and its class has its C++ name.

    Two are equal if they are the same object.
    """

    __slots__ = ("__hpvm__",)

    # Its snapshot, its place, whether a pointer has led to it, and whether a variant holds it.
    __hpvm__: tuple[Source, Place, bool, bool]
    __hpvm_fields__: ClassVar[dict[str, int]] = {}
    __hpvm_base__: ClassVar[str] = ""
    __hpvm_is_polymorphic__: ClassVar[bool] = False

    def __getattr__(self, name: str) -> Any:
        index = self.__hpvm_fields__.get(name)
        if index is not None:
            source, place, *_ = self.__hpvm__
            found = source.core.field(place, index)
            if found is not ...:
                return source.value(found)
        why = "no field" if index is None else "no value in its field"
        raise AttributeError(f"this {type(self).__name__} has {why} {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a snapshot cannot be changed; copy it with hpvm_deepcopy.to_plain")

    def __dir__(self) -> list[str]:
        return list(fields(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Record | Struct):
            return identity(self) == identity(other)
        return NotImplemented

    def __hash__(self) -> int:
        return hash(identity(self))

    def __hpvm_show__(self, levels: int) -> str:
        return _show(self, levels)


class Struct(np.void):  # type: ignore[misc]  # Only the stubs forbid this.
    """An element of a NumPy array of structs. It behaves as a `Record` does."""

    def __getattribute__(self, name: str) -> Any:
        field = (_dtype(self).fields or {}).get(name)
        if field is None:
            return super().__getattribute__(name)
        return _field_value(self[name], field[0])

    def __setattr__(self, name: str, value: Any) -> None:
        """NumPy refuses it unless the array is a copy."""
        if name not in fields(self):
            raise AttributeError(f"this {type_name(self)} has no field {name!r}")
        self[name] = value

    def __dir__(self) -> list[str]:
        return list(fields(self))

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Record | Struct):
            return identity(self) == identity(other)
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        if isinstance(other, Record | Struct):
            return identity(self) != identity(other)
        return super().__ne__(other)

    def __hash__(self) -> int:
        return hash(identity(self))

    def __hpvm_show__(self, levels: int) -> str:
        return _show(self, levels)

    def __repr__(self) -> str:
        return _show(self, 2)

    __str__ = __repr__


def _dtype(struct: Struct) -> Any:
    return np.void.__getattribute__(struct, "dtype")


def _field_value(value: Any, dtype: np.dtype[Any]) -> Any:
    """What a `Record` gives for the same field."""
    if isinstance(value, np.ndarray | Struct):
        return value
    if dtype.kind == "S":
        return Characters(bytes(value).ljust(dtype.itemsize, b"\0"))
    if dtype.metadata:
        bits = int(value) % (1 << 8 * dtype.itemsize)
        return Enum(int(value), dtype.metadata["name"], dtype.metadata["enumerators"].get(bits))
    return {"f": float, "c": complex, "b": bool}.get(dtype.kind, int)(value)


def _show(record: Record | Struct, levels: int) -> str:
    names = fields(record)
    if levels <= 0 and names:
        return f"{type_name(record)}(...)"
    parts = (f"{name}={show(getattr(record, name), levels - 1)}" for name in names)
    return f"{type_name(record)}({show_all(parts, len(names), _SHOWN_FIELDS)})"


@lru_cache(maxsize=4096)
def _record_class(name: str, base: str, is_polymorphic: bool, *names: str) -> type[Record]:
    members = {
        "__slots__": (),
        "__module__": "hpvm_deepcopy",
        "__hpvm_fields__": {own: index for index, own in enumerate(names)},
        "__hpvm_base__": base,
        "__hpvm_is_polymorphic__": is_polymorphic,
    }
    return type(name, (Record,), members)


def make_record(source: Source, place: Place, is_target: bool, is_alternative: bool) -> Record:
    cls = source.known.get(place[0])
    if cls is None:
        name, base, is_polymorphic, names = source.core.record_type(place[0])
        cls = source.known[place[0]] = _record_class(name, base, is_polymorphic, *names)
    record: Record = object.__new__(cls)
    object.__setattr__(record, "__hpvm__", (source, place, is_target, is_alternative))
    return record


def identity(record: Record | Struct) -> tuple[int, str]:
    """Its address, and the name of the innermost base that starts there."""
    if isinstance(record, Struct):
        address = np.asarray(record).__array_interface__["data"][0]
        return address, (_dtype(record).metadata or {}).get("base", "")
    source, place, *_ = record.__hpvm__
    return source.core.address + place[1], record.__hpvm_base__


def fields(record: Record | Struct) -> tuple[str, ...]:
    """The names of an object's fields, with those of its bases. Of a tagged union, the active."""
    if isinstance(record, Struct):
        return tuple(_dtype(record).names or ())
    source, place, *_ = record.__hpvm__
    names = list(record.__hpvm_fields__)
    return tuple(names[index] for index in source.core.fields(place))


def type_name(record: Record | Struct) -> str:
    """The C++ name of an object's class. For a polymorphic one, that is its dynamic class."""
    if isinstance(record, Struct):
        return str((_dtype(record).metadata or {}).get("name", "struct"))
    return type(record).__name__


def elements(first: Record) -> Any:
    """The array that a pointer without HPVM_COUNT leads into, from its target to the end."""
    source, place, *_ = first.__hpvm__
    return source.value(source.core.rest_of_block(place))
