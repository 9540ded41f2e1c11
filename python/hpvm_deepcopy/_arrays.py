"""NumPy arrays over a snapshot's own bytes."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._records import Struct
from ._source import Source

# As `layout.rs` gives it: a kind, an offset, and what that kind needs.
Layout = tuple[Any, ...]
# A type, its offset in an element, and the length and stride of each further axis.
Cells = tuple[np.dtype[Any], int, tuple[tuple[int, int], ...]]


class _NotPlainError(Exception):
    """No dtype can say where its numbers are."""


def _cells(layout: Layout) -> Cells:
    kind, offset, *rest = layout
    if kind == "grid":
        dtype, inner, axes = _cells(rest[0])
        return dtype, offset + inner, rest[1] + axes
    if kind == "enum":
        code, name, enumerators = rest
        names = {bits: own for own, bits in reversed(enumerators)}
        return np.dtype(code, metadata={"name": name, "enumerators": names}), offset, ()
    if kind == "struct":
        name, base, size, members = rest
        formats, offsets = zip(*(_member(own) for _, own in members), strict=True)
        names_in_order = [own for own, _ in members]
        parts: Any = {
            "names": names_in_order,
            "formats": formats,
            "offsets": offsets,
            "itemsize": size,
        }
        try:
            # Otherwise NumPy takes the padding out when it joins arrays, and forgets the type.
            whole = np.dtype(parts, align=True)
        except ValueError:
            whole = np.dtype(parts)
        return np.dtype((Struct, whole), metadata={"name": name, "base": base}), offset, ()
    return np.dtype(rest[0]), offset, ()


def _member(layout: Layout) -> tuple[Any, int]:
    """A struct's arrays must lie row by row, without gaps."""
    dtype, offset, axes = _cells(layout)
    size = dtype.itemsize
    for length, stride in reversed(axes):
        if stride != size and length > 1:
            raise _NotPlainError
        size *= length
    return np.dtype((dtype, tuple(length for length, _ in axes))) if axes else dtype, offset


@lru_cache(maxsize=1024)
def _element(layout: Layout) -> Cells | None:
    try:
        cells = _cells(layout)
    # A forged schema may have what NumPy refuses.
    except (_NotPlainError, ValueError, TypeError, OverflowError):
        return None
    # Enums and text are more useful one by one.
    dtype = cells[0]
    return None if dtype.kind == "S" or "enumerators" in (dtype.metadata or {}) else cells


def plain_array(source: Source, ty: int, at: int, size: int, count: int) -> NDArray[Any] | None:
    """None unless the type is only numbers."""
    key = ("cells", ty)
    if key not in source.known:
        layout = source.core.layout(ty)
        source.known[key] = layout and _element(layout)
    if source.known[key] is None:
        return None
    dtype, offset, axes = source.known[key]
    shape, strides = zip((count, size), *axes, strict=True)
    return source.array(dtype, at + offset if count else 0, shape, strides)
