"""The snapshots of arrays.cc."""

import gc
import pickle
from pathlib import Path

import hpvm_deepcopy as hd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

SIX = [[1, 2, 3], [4, 5, 6]]


@pytest.fixture
def world():
    return hd.load("world.snap")


def address(array):
    return array.__array_interface__["data"][0]


def test_eigen(world):
    own = world.matrices
    for name, dtype, values in [
        ("dense", np.float64, SIX),
        ("by_rows", np.float32, SIX),
        ("bounded", np.int32, [[1, 2], [3, 4], [5, 6]]),
        ("column", np.int32, [7, 8]),
        ("complex", np.complex64, [[1 + 2j, 3 + 4j]]),
        ("turn", np.float64, [0, 0, 0, 1]),
        ("points", np.float64, [[1, 2], [3, 4]]),
        ("squares", np.float32, [[[1, 2], [3, 4]]]),
    ]:
        assert_array_equal(getattr(own, name), np.array(values, dtype), strict=True)
    assert own.empty.shape == (0, 3) and own.pose[:, 3].tolist() == [1, 2, 3, 1]
    assert world.poses[0].turn.tolist() == [[1, 2], [3, 4]]


def test_sparse_matrices(world):
    expected = [[0, 0, 0, 7], [0, 0, 0, 0], [0, 5, 0, 0]]
    for own, layout in [(world.matrices.loose, "csc"), (world.matrices.sparse, "csr")]:
        converted = own.to_scipy()
        assert (converted.format, converted.nnz, converted.dtype) == (layout, 2, own.dtype)
        assert converted.toarray().tolist() == own.toarray().tolist() == expected
        assert (own.shape, own.nnz) == ((3, 4), 2)


def test_armadillo(world):
    own = world.matrices
    assert own.small.tolist() == SIX and own.large.tolist() == list(range(100))
    assert_array_equal(own.fixed, np.eye(5, dtype=np.float32), strict=True)


def test_opencv(world):
    own = world.matrices
    assert (own.image.shape, own.image.dtype, own.region.shape) == ((4, 5, 3), np.uint8, (2, 3, 3))
    assert own.region[1, 2].tolist() == own.image[3, 3].tolist() == [1, 2, 3]
    assert address(own.region) == address(own.image[2:, 1:]) and own.none.size == 0
    assert_array_equal(own.depth, np.full((2, 2), 1.5, np.float32), strict=True)


def test_other_libraries_containers(world):
    assert hd.to_plain(world.others) == {
        "ros": ["hello", ""],
        "route": [8, 9],
        "few": [1, 2],
        "many": [3, 4, 5],
        "flat": {6: "six"},
        "ring": [14, 15],
        "some": 4,
        "none": None,
        "either": "text",
        "inlined": [7],
        "table": {"one": 1},
        "settings": {"rate": 30, "gains": [0.5, True, None, "x"]},
    }


def test_plain_structs(world):
    particles = world.particles
    assert particles["position"].tolist() == SIX and particles["size"].tolist() == [0.5, 1.5]
    first = particles[0]
    assert (first.size, first.data.tolist(), first.name) == (0.5, [[1, 2], [3, 4]], "first")
    assert (first.mode.name, hd.type_name(first), dir(first)[0]) == ("off", "Particle", "data")
    assert [own.size for own in particles[particles["size"] > 1]] == [1.5]
    assert world.best == particles[1] == particles[1:][0] and world.best != first
    assert repr(world.best) == repr(particles[1])
    assert pickle.loads(pickle.dumps(particles))[1].mode.name == "on"
    assert "0.5" in repr(particles)


def test_a_struct_can_be_changed_only_in_a_copy(world):
    both = np.concatenate([world.particles, world.particles])
    both[2].size = 9
    assert both["size"].tolist() == [0.5, 1.5, 9, 1.5] and both[3].mode == "on"
    assert hd.to_plain(both)[3]["name"] == "b"
    with pytest.raises(ValueError, match="read-only"):
        world.particles[0].size = 9
    with pytest.raises(AttributeError, match="no field 'sise'"):
        both[0].sise = 9


def test_a_variant_shows_its_alternative(world):
    assert world.orders[0] is None and hd.type_name(world.orders[1]) == "Cell"
    assert hd.to_plain(world.orders) == [None, {"$type": "Cell", "x": 1, "y": 2}]


def test_an_enum_is_equal_to_its_name_and_its_number(world):
    assert world.packed == "off" and world.packed == -1 and world.packed != "on"
    assert world.by_mode["off"] == 3 and "on" not in world.by_mode


def test_other_elements(world):
    assert [mode.name for mode in world.modes] == ["on", None] and world.packed.name == "off"
    assert world.waves.tolist() == [1 - 1j] and world.triangles.tolist() == [[0, 1, 2], [2, 1, 3]]
    assert world.gaps == [1, None] and np.flatnonzero(world.bits).tolist() == [0, 2]
    assert len(world.bits) == 70 and isinstance(world.end, hd.Address)
    assert hd.elements(world.row)["y"].tolist() == [0, 0, 6]


def test_tuples_keep_their_order():
    own = hd.load("tuples.snap")
    assert (own.mixed, own.alike) == ((1, 2, 3), (4, 5))


def test_keys(world):
    assert world.by_cell[1, 2] == world.by_cell[world.its_base] == "here"
    assert [key.y for key in world.by_cell] == [2] and world.by_mode[-1] == 3
    assert world.by_address[world.best] == world.by_address[world.particles[1]] == 9
    assert world.particles[0] not in world.by_address
    assert world.repeated == {1: [97, 98], 2: [99]} and world.bag == [1, 1]
    plain = hd.to_plain(world)
    assert (plain["by_cell"], plain["by_mode"]) == ({(1, 2): "here"}, {"off": 3})
    assert plain["by_address"] == [[plain["best"], 9]] and plain["self"] is plain


def test_an_object_is_equal_to_itself_as_its_base(world):
    assert world.its_base == world.marked and world.self == world != hd.load("world.snap")
    assert world.matrices != world


def test_arrays_are_read_only_views_that_keep_their_snapshot():
    world = hd.load("world.snap")
    arrays = [world.matrices.dense, world.matrices.region, world.particles, world.particles[0].data]
    assert address(world.matrices.dense) == address(arrays[0])
    with pytest.raises(ValueError, match="read-only"):
        world.particles[0]["size"] = 1
    del world
    gc.collect()
    for array in arrays:
        assert not array.flags.owndata and not array.flags.writeable
        with pytest.raises(ValueError):
            array.setflags(write=True)
    assert arrays[0].tolist() == SIX and arrays[3][1, 1] == 4


def test_without_validation_the_size_does_not_matter():
    def resident():
        return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])

    def kibibytes_read(**options):
        before = resident()
        large = hd.load("large.snap", **options)
        assert (len(large), large[-1]) == (1 << 25, 0.5)
        return resident() - before

    assert kibibytes_read(validate=False) < 20_000 < 100_000 < kibibytes_read()


def test_several_snapshots_in_one_file():
    assert [cell.x for cell in hd.load_all("several.snap")] == [0, 1, 0]
    with pytest.raises(hd.SnapshotError, match="load_all"):
        hd.load("several.snap")
