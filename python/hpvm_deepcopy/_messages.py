"""A topic's messages, live or recorded."""

import atexit
import json
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import _core
from ._values import root_of

atexit.register(_core.leave_topics)


class Message(NamedTuple):
    """`time` is when it was published, as `time.time_ns()` counts. `value` is its root."""

    topic: str
    time: int
    sequence: int
    value: Any


class Subscriber:
    """Takes a topic's messages, whatever their type. The topic need not exist yet.

    A message lies in its publisher's memory, and is held there for as long as any value from it
    exists. With `copy=True` it is copied and released at once.
    """

    def __init__(
        self,
        name: str,
        *,
        depth: int = 16,
        hold_back: bool = False,
        with_group: bool = False,
        copy: bool = False,
    ) -> None:
        if depth < 1:
            raise ValueError(f"the depth is {depth}; it must be at least 1")
        self._core = _core.Subscriber(name, depth, hold_back, with_group, copy)
        self.name = name.removeprefix("/")

    def take(self, timeout: float | None = None) -> Any:
        """The root of the oldest message. Raises TimeoutError after so many seconds without one."""
        return self.take_message(timeout).value

    def take_message(self, timeout: float | None = None) -> Message:
        """The same, with its time and its number."""
        taken = self._core.take(math.inf if timeout is None else timeout)
        if taken is None:
            raise TimeoutError(f'topic "{self.name}": no message has come in {timeout} s')
        snapshot, sequence, time = taken
        return Message(self.name, time, sequence, root_of(snapshot))

    def __iter__(self) -> Iterator[Any]:
        while True:
            yield self.take()

    @property
    def waiting(self) -> int:
        """How many messages are queued."""
        return self._core.waiting()

    @property
    def dropped(self) -> int:
        """How many it has lost because its queue was full."""
        return self._core.dropped()

    def fileno(self) -> int:
        """For `select` and `asyncio`. It is readable while a message is queued."""
        return self._core.descriptor()

    def close(self) -> None:
        """The messages that it has given stay valid."""
        self._core.close()

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Subscriber({self.name!r})"


class Recording:
    """The messages in a file from `hetero-dc topic record`. Each iteration reads it anew.

    `topics` chooses among them, and `start` is in seconds after the file's first message.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        topics: str | Iterable[str] = (),
        start: float = 0,
        validate: bool = True,
    ) -> None:
        if not 0 <= start < 1e10:
            raise ValueError(f"start is {start}; give seconds after the first message")
        self._path, self._start, self._validate = path, round(start * 1e9), validate
        self._topics = [topics] if isinstance(topics, str) else list(topics)
        # A wrong name is reported here. The first iteration goes on with this, as a pipe needs.
        self._unused: _core.Recording | None = None
        self._unused = self._open()

    def _open(self) -> _core.Recording:
        unused, self._unused = self._unused, None
        return unused or _core.Recording(self._path, self._topics, self._start)

    @property
    def topics(self) -> list[str]:
        """All that the file has."""
        return self._open().topics()

    def __iter__(self) -> Iterator[Message]:
        reader, passed_over = self._open(), set()
        while (entry := reader.next(self._validate)) is not None:
            topic, encoding, sequence, time, contents = entry
            if not isinstance(contents, bytes):
                yield Message(topic, time, sequence, root_of(contents))
            elif encoding == "json":
                yield Message(topic, time, sequence, json.loads(contents))
            elif topic not in passed_over:
                passed_over.add(topic)
                why = f"the messages of {topic!r} are left out: their encoding is {encoding!r}"
                warnings.warn(f"{self._path}: {why}", stacklevel=2)
        if reader.is_cut_short:
            why = "its recorder did not finish it, so its last moments may be missing"
            warnings.warn(f"{self._path}: {why}", stacklevel=2)

    def __repr__(self) -> str:
        return f"Recording({os.fspath(self._path)!r})"
