"""The snapshots of tests/inspect/kinds.cc."""

import collections.abc
import math
import pickle
import rlcompleter
import subprocess
import threading
from pathlib import Path

import hpvm_deepcopy as hd
import pytest


@pytest.fixture(params=["kinds.snap", "in_use.dump"])
def kinds(request):
    return hd.load(request.param)


def test_numbers(kinds):
    own = kinds.numbers
    assert (own.yes, own.small, own.low, own.high, own.large) == (True, -3, 5, -9, 2**64 - 1)
    assert own.yes is True and own.tenth == pytest.approx(0.1) and own.extended == -2.5
    assert math.isnan(own.nan) and own.infinite == -math.inf
    assert (own.colour, own.colour.name, str(own.colour)) == (-2, "red", "red")
    assert repr(own.colour) == "<Colour.red: -2>"


def test_texts(kinds):
    own = kinds.texts
    assert (own.brief, own.wide, own.utf16[-1]) == ("short", "gr\xfc\xdf", "\U0001f600")
    assert own.binary.encode(errors="surrogateescape") == b"a\xff"
    assert (own.array, own.array.raw, own.not_text.raw) == ("abc", b"abc\0\0\0\0\0", b"\1\2\3")
    assert (own.literal, own.block, own.view) == ("literal", "on the heap", "text")
    assert own.path == "/a folder with a long name/file"


def test_sequences(kinds):
    own = kinds.containers
    assert own.hundred.tolist() == list(range(100)) and own.bits.tolist() == [True, False, True]
    assert [inner.tolist() for inner in own.nested] == [[1], [], [2, 3]]
    assert own.deque == list(range(599, -1, -1)) and isinstance(own.deque, collections.abc.Sequence)
    assert (own.deque[-1], own.deque[300], own.deque[1:6:2]) == (0, 299, [598, 596, 594])
    assert (own.list, own.forward, own.list.index(2), 1 in own.list) == ([3, 1, 2], [5, 4], 2, True)
    assert list(reversed(own.list)) == [2, 1, 3]
    with pytest.raises(IndexError):
        own.list[3]
    assert (own.array.tolist(), own.valarray.tolist()) == ([8, 9], [1, 2])
    assert own.tuple == (1, "two", True)
    assert (own.some, own.none, own.variant, own.atomic) == (4, None, "second", 6)


def test_maps_and_sets(kinds):
    own = kinds.containers
    assert own.map == {"a": 1, "b": 2} and list(own.map.items()) == [("a", 1), ("b", 2)]
    assert (own.map["b"], own.map.get("c"), "a" in own.map, len(own.map)) == (2, None, True, 2)
    assert dict(own.hashed) == {7: "seven"} and list(own.map.values()) == [1, 2]
    with pytest.raises(KeyError):
        own.hashed["7"]
    assert own.set == {(1, 2), (2, 1)} and own.set & {(1, 2)} == {(1, 2)}
    assert [pair.first for pair in own.set] == [1, 2]


def test_pointers(kinds):
    own = kinds.pointers
    assert (own.null, own.expired, own.unique.x, own.in_arena.id) == (None, None, 5, 9)
    assert own.ring.next.next == own.ring != own.ring.next
    assert len({own.ring, own.ring.next, own.ring.next.next}) == 2
    assert own.shared == own.again == own.weak != own.unique
    vertices = kinds.containers.vertices
    assert own.element == vertices[1] and vertices[1] == own.element != vertices[0]
    assert vertices[1] in {own.element}
    assert (own.number, own.iterator, own.list) == (42, 3, kinds.containers.list)
    assert (own.untyped.tolist(), own.middle.tolist()) == ([0, 0, 11], [1, 2])


def test_a_polymorphic_object_has_its_dynamic_class(kinds):
    for shape in (kinds.pointers.shape, hd.load("base.snap")):
        assert type(shape).__name__ == hd.type_name(shape) == "Circle"
        assert repr(shape) == "Circle(id_0=1, id=2, radius=1.5)"
    assert kinds.pointers.shape == kinds.pointers.same_shape


def test_annotations(kinds):
    own = kinds.annotated
    assert (own.counted.tolist(), own.partial.tolist(), own.text) == ([0.5, 1.5], [1, 2], "active")
    assert (own.plain.real, own.packet.items.tolist()) == (1.0, [0, 12])
    assert "integer" not in hd.fields(own)
    with pytest.raises(AttributeError, match="no value in its field 'integer'"):
        _ = own.integer


def test_it_cannot_be_changed_and_names_what_it_lacks(kinds):
    with pytest.raises(AttributeError, match="cannot be changed"):
        kinds.numbers = 1
    with pytest.raises(AttributeError, match="this Kinds has no field 'number'"):
        _ = kinds.number
    with pytest.raises(TypeError, match="to_plain"):
        pickle.dumps(kinds)


def test_completion_and_repr(kinds):
    completer = rlcompleter.Completer({"kinds": kinds})
    assert completer.complete("kinds.texts.br", 0) == "kinds.texts.brief"
    assert repr(kinds.pointers.ring) == "Node(id=1, next=Node(id=2, next=Node(...)))"
    assert repr(kinds.containers.deque).endswith("593, 592, ... 592 more]")
    assert repr(kinds.containers.map) == "{'a': 1, 'b': 2}"
    assert "hundred=<100 int32>" in repr(kinds) and len(repr(kinds)) < 3000


def test_a_plain_copy_keeps_cycles(kinds):
    plain = pickle.loads(pickle.dumps(hd.to_plain(kinds)))
    own, pointers = plain["containers"], plain["pointers"]
    assert own["vertices"] == [{"x": 1, "y": 2}, {"x": 3, "y": 4}]
    assert (own["map"], own["matrix"]) == ({"a": 1, "b": 2}, [[1, 2, 3], [4, 5, 6]])
    assert pointers["ring"]["next"]["next"] is pointers["ring"]
    assert pointers["element"] is own["vertices"][1]
    assert (plain["numbers"]["colour"], pointers["shape"]["$type"]) == ("red", "Circle")
    assert type(plain["texts"]["array"]) is str


def test_a_long_chain_needs_no_recursion():
    node, count = hd.to_plain(hd.load("chain.snap")), 0
    while node is not None:
        node, count = node["next"], count + 1
    assert count == 1_000_000


def test_any_thread_may_read(kinds):
    sums = []

    def add():
        sums.append(sum(kinds.containers.deque))

    threads = [threading.Thread(target=add) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == [sum(range(600))] * 4


def test_each_source_of_bytes(tmp_path):
    data = Path("base.snap").read_bytes()
    changing = bytearray(data)
    odd = tmp_path / "caf\udce9 snap"
    odd.write_bytes(data)
    roots = [hd.load(source) for source in (data, changing, memoryview(b"x" + data)[1:], odd)]
    changing[:] = b""
    with subprocess.Popen(["cat", "base.snap"], stdout=subprocess.PIPE) as cat:
        roots.append(hd.load(f"/dev/fd/{cat.stdout.fileno()}"))
    assert [root.radius for root in roots] == [1.5] * 5


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        hd.load("absent.snap")
    with pytest.raises(IsADirectoryError):
        hd.load(tmp_path)
    with pytest.raises(TypeError):
        hd.load(5)
    (tmp_path / "empty").touch()
    with pytest.raises(hd.SnapshotError, match="empty: these bytes are not a snapshot"):
        hd.load(tmp_path / "empty")
    with pytest.raises(hd.SnapshotError, match="truncated"):
        hd.load(Path("base.snap").read_bytes()[:-8], validate=False)


def test_what_only_cxx_must_refuse_is_read():
    assert isinstance(hd.load("untracked.dump").next, hd.Address)
    assert hd.load("doubtful.snap").all()
