"""What a server says of itself during a load test, and what it takes from the machine."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loadtest.workload import gigabytes_of, repeating
from postmood.core.protocol import Endpoints
from postmood.serving.supervisor.metrics import Metrics

_READING_SECONDS = 3


@dataclass(frozen=True)
class Reading:
    time: float
    memory_gigabytes: float
    shared_gigabytes: float
    gpu_use: list[float]
    metrics: Metrics


@contextmanager
def watched(endpoints: Endpoints, pid: int | None) -> Iterator[list[Reading]]:
    """Memory is known only for a server on this machine."""
    readings = []

    def read() -> None:
        metrics = Metrics(endpoints)
        memory, shared = (gigabytes_of(pid), shutil.disk_usage("/dev/shm").used / 1e9) if pid else (0, 0)
        gpu_use = list(metrics.by("gpu_uuid", "nv_gpu_utilization").values())
        readings.append(Reading(time.time(), memory, shared, gpu_use, metrics))

    read()
    with repeating(read, _READING_SECONDS):
        yield readings
    read()


def stage_times(before: Metrics, after: Metrics) -> list[list[object]]:
    """A table of each model's mean time for a request. The engine's is only the time to take one in."""

    def growth(name: str) -> dict[str, float]:
        old = before.by("model", f"nv_inference_{name}")
        return {model: value - old.get(model, 0) for model, value in after.by("model", f"nv_inference_{name}").items()}

    requests, queue, compute = (
        growth("request_success"),
        growth("queue_duration_us"),
        growth("compute_infer_duration_us"),
    )
    return [["model", "requests", "queue ms", "compute ms"]] + [
        [model, int(count), f"{queue[model] / count / 1000:.1f}", f"{compute[model] / count / 1000:.1f}"]
        for model, count in sorted(requests.items())
        if count
    ]
