"""Messages between two processes that take turns. Arrays go through shared memory, and the rest through a socket."""

import mmap
import pickle
from multiprocessing.connection import Connection
from typing import Any

SHARED_BYTES = 64 * 2**20
"""More than a full batch of any stage's inputs. Only the part that is used takes memory."""
_ALIGNMENT = 64


class ChannelClosedError(Exception):
    """The other process has ended."""


class Channel:
    def __init__(self, connection: Connection, shared_file: int) -> None:
        self._connection, self._shared = connection, memoryview(mmap.mmap(shared_file, 0))

    def send(self, message: object) -> None:
        places: list[tuple[int, int]] = []

        def does_not_fit(buffer: pickle.PickleBuffer) -> bool:
            content, start = buffer.raw(), places[-1][1] if places else 0
            start += -start % _ALIGNMENT
            if (end := start + len(content)) > len(self._shared):
                return True
            self._shared[start:end] = content
            places.append((start, end))
            return False

        body = pickle.dumps(message, 5, buffer_callback=does_not_fit)
        try:
            self._connection.send((body, places))
        except OSError as error:
            raise ChannelClosedError from error

    def receive(self, *, copy: bool) -> Any:
        """Without `copy`, the message's arrays are overwritten by the next message either way."""
        try:
            body, places = self._connection.recv()
        except (EOFError, OSError) as error:
            raise ChannelClosedError from error
        views = [self._shared[start:end] for start, end in places]
        return pickle.loads(body, buffers=map(bytearray, views) if copy else views)
