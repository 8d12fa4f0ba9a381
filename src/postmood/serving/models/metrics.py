"""The engine's own Prometheus metrics. Importable only inside tritonserver."""

from functools import cache
from threading import Lock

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


class EngineMetrics:
    def __init__(self, process: str) -> None:
        family = triton.MetricFamily
        families = {name: family(name, meaning, family.COUNTER) for name, meaning in _COUNTERS.items()}
        families[IN_FLIGHT_METRIC] = family(IN_FLIGHT_METRIC, "Posts admitted and not yet answered", family.GAUGE)
        self._metric = cache(lambda name, **labels: families[name].Metric(labels={"process": process, **labels}))
        self._lock = Lock()
        for name in _COUNTERS:
            self.add(name, 0)

    def add(self, name: str, amount: float, **labels: str) -> None:
        with self._lock:  # Triton 2.51 crashes if two threads change a metric at once.
            self._metric(name, **labels).increment(amount)
