"""What all the values of one snapshot share."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _core

Place = tuple[int, int, int]

_SHOWN = 8
_SHOWN_CHARACTERS = 60
_SHOWN_LEVELS = 2


class Source:
    """`makers` turn each kind of tuple from `_core` into a value."""

    def __init__(self, core: _core.Snapshot, makers: dict[str, Callable[..., Any]]) -> None:
        self.core = core
        self._makers = makers
        # What has been worked out about a type or a container. None of it may refer to this
        # object, or a message would stay held until the garbage collector runs.
        self.known: dict[Any, Any] = {}

    def value(self, found: Any) -> Any:
        if type(found) is tuple:
            return self._makers[found[0]](self, *found[1:])
        return found

    def array(self, dtype: Any, offset: int, shape: Any, strides: Any) -> NDArray[Any]:
        try:
            return np.ndarray(shape, dtype, np.asarray(self.core), offset, strides)
        except (ValueError, TypeError, OverflowError) as error:
            raise damaged("an array reaches out of bounds") from error


class Lazy:
    """A value that reads its snapshot as it is asked."""

    __slots__ = ()

    def __hpvm_show__(self, levels: int) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.__hpvm_show__(_SHOWN_LEVELS)

    def __reduce__(self) -> NoReturn:
        raise TypeError("it lies in a snapshot; copy it with hpvm_deepcopy.to_plain first")


def damaged(what: str) -> _core.SnapshotError:
    return _core.SnapshotError(f"the snapshot is damaged: {what}; get a fresh copy of it")


def show(value: Any, levels: int) -> str:
    """A short text, which goes so many levels into the value."""
    if hasattr(type(value), "__hpvm_show__"):
        return str(value.__hpvm_show__(levels))
    if isinstance(value, np.ndarray):
        if value.size <= _SHOWN and value.dtype.names is None:
            return str(value.tolist())
        element = (value.dtype.metadata or {}).get("name", value.dtype.name)
        return f"<{'x'.join(map(str, value.shape))} {element}>"
    if isinstance(value, tuple):
        return f"({show_all((show(part, levels) for part in value), len(value))})"
    if isinstance(value, str | bytes) and len(value) > _SHOWN_CHARACTERS:
        return f"{value[:_SHOWN_CHARACTERS]!r}..."
    return repr(value)


def show_all(parts: Iterable[str], count: int, limit: int = _SHOWN) -> str:
    rest = [f"... {count - limit} more"] if count > limit else []
    return ", ".join([*islice(parts, limit), *rest])
