"""The engine's own Prometheus metrics. Importable only inside tritonserver."""

from collections import defaultdict
from functools import cache
from threading import Event, Lock, Thread

import triton_python_backend_utils as triton

from postmood.core.protocol import IN_FLIGHT_METRIC

WAIT_SECONDS, STARTED_REQUESTS = "postmood_wait_seconds", "postmood_started_requests"
REFUSED_POSTS, CACHE_HITS = "postmood_refused_posts", "postmood_cache_hits"
ABANDONED_POSTS = "postmood_abandoned_posts"
_COUNTERS = {
    STARTED_REQUESTS: "Requests that got their turn",
    WAIT_SECONDS: "Time that those requests waited for their turn",
    REFUSED_POSTS: "Posts refused",
    CACHE_HITS: "Posts answered from the response cache",
    ABANDONED_POSTS: "Posts dropped because their client had gone",
}
_PUBLISH_SECONDS = 0.1


class EngineMetrics:
    """Changes are gathered and then published by one thread, because each one is a call to Triton's process."""

    def __init__(self, process: str) -> None:
        family = triton.MetricFamily
        families = {name: family(name, meaning, family.COUNTER) for name, meaning in _COUNTERS.items()}
        families[IN_FLIGHT_METRIC] = family(IN_FLIGHT_METRIC, "Posts admitted and not yet answered", family.GAUGE)
        self._metric = cache(lambda name, labels: families[name].Metric(labels=dict(labels, process=process)))
        for name in _COUNTERS:
            self._metric(name, ())
        self._changes: dict[tuple[str, tuple], float] = defaultdict(float)
        self._lock, self._closed = Lock(), Event()
        self._publisher = Thread(target=self._publish, daemon=True)
        self._publisher.start()

    def add(self, name: str, amount: float, **labels: str) -> None:
        with self._lock:
            self._changes[name, tuple(labels.items())] += amount

    def close(self) -> None:
        self._closed.set()
        self._publisher.join()

    def _publish(self) -> None:
        while not self._closed.wait(_PUBLISH_SECONDS):
            with self._lock:
                changes, self._changes = self._changes, defaultdict(float)
            for (name, labels), amount in changes.items():
                if amount:
                    self._metric(name, labels).increment(amount)
