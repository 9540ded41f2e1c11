"""Damaged bytes raise SnapshotError or give values. Anything else fails, as a crash does."""

import contextlib
import os
import random
import struct
from itertools import islice
from pathlib import Path

import hpvm_deepcopy as hd
import numpy as np
import pytest

GOLDEN = Path(os.environ["CHECKOUT"]) / "tests/golden/format-1"
FILES = [Path("world.snap"), *sorted(GOLDEN.glob("*.hpvm"))]
ROUNDS = int(os.environ.get("ROUNDS", "150"))


def parts(value):
    if isinstance(value, hd.Record | hd.Struct):
        for name in hd.fields(value):
            with contextlib.suppress(hd.SnapshotError):
                yield getattr(value, name)
    elif isinstance(value, hd.SparseMatrix):
        yield value.to_scipy().sorted_indices().data.sum()
    elif isinstance(value, hd.Map):
        for key in islice(value, 4):
            yield value.get(key)
    elif isinstance(value, np.ndarray):
        yield value[tuple(slice(-2, None) for _ in value.shape)].tobytes()
        yield from islice(value, 2) if value.dtype.names else ()
    elif isinstance(value, hd.Sequence | hd.Set | tuple | list):
        yield from islice(value, 4)


def visit(root):
    """Gives how many values it has read."""
    pending, count = [root], 0
    while count < len(pending) < 600:
        with contextlib.suppress(hd.SnapshotError):
            pending.extend(parts(pending[count]))
        count += 1
    with contextlib.suppress(hd.SnapshotError):
        repr(root)
    return len(pending)


def damaged(data, chance):
    data = bytearray(data)
    # Without a checksum, the validator has to find it.
    data[84:88], data[120:128] = bytes(4), bytes(8)
    (schema_size,) = struct.unpack_from("<Q", data, 112)
    for _ in range(chance.choice([1, 1, 4, 30])):
        at = chance.randrange(16, (len(data) - schema_size) // 8) * 8
        (old,) = struct.unpack_from("<Q", data, at)
        values = [0, 1, old + 8, old - 1, 2**63, -1, 2**32, chance.randrange(len(data))]
        struct.pack_into("<Q", data, at, chance.choice(values) % 2**64)
    return bytes(data)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_released_files_open_and_are_read_whole(path):
    assert hd.to_plain(hd.load(path)) is not None and visit(hd.load(path)) >= 1


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_damaged_objects(path, validate):
    chance, data, opened = random.Random(1), path.read_bytes(), 0
    for _ in range(ROUNDS):
        with contextlib.suppress(hd.SnapshotError), np.errstate(all="ignore"):
            visit(hd.load(damaged(data, chance), validate=validate))
            opened += 1
    assert opened < ROUNDS if validate else opened > 0


def test_any_changed_byte_is_refused():
    chance, data = random.Random(2), Path("world.snap").read_bytes()
    for at in [*range(128), *chance.sample(range(len(data)), 300)]:
        with pytest.raises(hd.SnapshotError):
            hd.load(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
