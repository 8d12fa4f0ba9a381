"""The response cache.

Triton's own does not fit: in front of the gate its answers would outlive a change of checkpoint, and behind
it, repeats would queue and be refused like new posts.
"""

import hashlib
from contextlib import suppress
from threading import Lock

from cachetools import LRUCache

from postmood.core.stages import Arrays

_ENTRY_BYTES = 1500
"""Of Python's own objects."""


class AnswerCache:
    def __init__(self, megabytes: int) -> None:
        self._entries: LRUCache[bytes, Arrays] = LRUCache(megabytes * 2**20, getsizeof=_size)
        self._lock = Lock()

    @staticmethod
    def key(pipeline: str, inputs: Arrays) -> bytes:
        digest = hashlib.sha256(pipeline.encode())
        for name, column in sorted(inputs.items()):
            for value in column.flat:
                digest.update(f" {name} {len(value)} ".encode())
                digest.update(value)
        return digest.digest()

    def get(self, key: bytes) -> Arrays | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: bytes, outputs: Arrays) -> None:
        copies = {name: array.copy() for name, array in outputs.items()}  # the originals hold Triton's shared memory
        with self._lock, suppress(ValueError):  # for an answer larger than the whole cache
            self._entries[key] = copies


def _size(outputs: Arrays) -> int:
    return _ENTRY_BYTES + sum(len(value) for array in outputs.values() if array.dtype == object for value in array.flat)
