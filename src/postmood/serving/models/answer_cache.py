"""The response cache. Triton's own does not fit, because its answers would outlive a change of checkpoint."""

import hashlib
from contextlib import suppress
from threading import Lock

from cachetools import LRUCache

from postmood.core.posts import Result
from postmood.serving.models.requests import Row

# Python's own objects take about this much for each result.
_ENTRY_BYTES = 1500


class AnswerCache:
    def __init__(self, megabytes: float) -> None:
        self._entries: LRUCache[bytes, Result] = LRUCache(megabytes * 2**20, getsizeof=_size)
        self._lock = Lock()

    @staticmethod
    def key(checkpoints: str, row: Row) -> bytes:
        digest = hashlib.sha256(checkpoints.encode())
        for field in row:
            digest.update(b" none " if field is None else b" %d " % len(field))
            digest.update(field or b"")
        return digest.digest()

    def get(self, key: bytes) -> Result | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: bytes, result: Result) -> None:
        with self._lock, suppress(ValueError):  # It is raised for an answer larger than the whole cache.
            self._entries[key] = result


def _size(result: Result) -> int:
    return _ENTRY_BYTES + len(result.ocr_text.encode())
