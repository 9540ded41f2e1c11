"""Snapshots from files and from memory."""

import os
from collections.abc import Iterator
from typing import Any

from . import _core
from ._values import root_of

Stored = str | os.PathLike[str] | bytes | bytearray | memoryview


def _open(source: Stored) -> _core.File:
    if isinstance(source, str | os.PathLike):
        return _core.File.of_path(source)
    # What may change later is copied.
    return _core.File.of_bytes(source if type(source) is bytes else memoryview(source).tobytes())


def load(source: Stored, *, validate: bool = True) -> Any:
    """The root of the snapshot in a file, which is mapped, or in bytes.

    With `validate=False` nothing is read until it is asked for. Damage then raises
    `SnapshotError` where it is met, or gives wrong values.
    """
    file = _open(source)
    snapshot = file.next(validate)
    if file.left:
        raise _core.SnapshotError(
            f"{file.left} more bytes follow the snapshot; "
            "if they are further snapshots, read them with hpvm_deepcopy.load_all"
        )
    return root_of(snapshot)


def load_all(source: Stored, *, validate: bool = True) -> Iterator[Any]:
    """The roots of the snapshots that `hpvm::send` has written one after another."""
    file = _open(source)
    while file.left:
        yield root_of(file.next(validate))
