"""Reads the snapshots, topics and recordings of hpvm-deepcopy, without their C++ source.

>>> city = hpvm_deepcopy.load("bern.snap")
>>> city.roads["A1"].name
'Zurich'
"""

from ._containers import Map, Sequence, Set
from ._core import VERSION, SnapshotError, TopicError
from ._files import load, load_all
from ._leaves import Address, Characters, Enum, Pair
from ._messages import Message, Recording, Subscriber
from ._plain import to_plain
from ._records import Record, Struct, elements, fields, type_name
from ._sparse import SparseMatrix

__version__: str = VERSION

__all__ = [
    "Address",
    "Characters",
    "Enum",
    "Map",
    "Message",
    "Pair",
    "Record",
    "Recording",
    "Sequence",
    "Set",
    "SnapshotError",
    "SparseMatrix",
    "Struct",
    "Subscriber",
    "TopicError",
    "elements",
    "fields",
    "load",
    "load_all",
    "to_plain",
    "type_name",
]
