"""Values that do not refer to their snapshot."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class Enum(int):
    """An enum's value, which is also equal to its `name`. That is None if no enumerator has it."""

    name: str | None
    type_name: str

    def __new__(cls, value: int, type_name: str = "", name: str | None = None) -> "Enum":
        own = super().__new__(cls, value)
        own.name, own.type_name = name, type_name
        return own

    @property
    def value(self) -> int:
        return int(self)

    def __eq__(self, other: object) -> bool:
        return self.name == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return self.name != other if isinstance(other, str) else super().__ne__(other)

    def __hash__(self) -> int:
        return super().__hash__()

    def __str__(self) -> str:
        return self.name or str(self.value)

    def __repr__(self) -> str:
        label = ".".join(part for part in (self.type_name, self.name) if part)
        return f"<{label or 'enum'}: {self.value}>"


class Characters(str):
    """The text in an array of `char`, up to its first zero. `raw` has all its bytes."""

    raw: bytes

    def __new__(cls, raw: bytes) -> "Characters":
        own = super().__new__(cls, decode(raw.partition(b"\0")[0], 1))
        own.raw = raw
        return own

    def __getnewargs__(self) -> tuple[Any]:
        return (self.raw,)


@dataclass(frozen=True)
class Address:
    """A pointer with nothing to read, such as an end. `offset` counts from the snapshot's start.

    For an untracked pointer it is the address that the pointer had.
    """

    offset: int


class Pair(NamedTuple):
    """A `std::pair`."""

    first: Any
    second: Any


def decode(raw: bytes, unit: int) -> str:
    """Bytes that are not UTF-8 are kept, as `os.fsdecode` keeps them."""
    if unit == 1:
        return raw.decode("utf-8", "surrogateescape")
    if unit == 2:
        return raw.decode("utf-16-le", "surrogatepass")
    return raw.decode("utf-32-le", "replace")
