"""Reading a server's Prometheus metrics."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from postmood.core.errors import PostmoodError
from postmood.core.protocol import Endpoints


class Metrics:
    def __init__(self, endpoints: Endpoints) -> None:
        url = f"http://{endpoints.host}:{endpoints.metrics_port}/metrics"
        try:
            text = urllib3.request("GET", url, timeout=5, retries=False, headers={"Connection": "close"}).data.decode()
        except urllib3.exceptions.HTTPError as error:
            raise PostmoodError(f"cannot read {url}: {error}") from error
        self._samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def by(self, label: str, name: str) -> dict[str, float]:
        """The metric's sum for each value of `label`."""
        sums: dict[str, float] = {}
        for sample in self._named(name):
            sums[sample.labels[label]] = sums.get(sample.labels[label], 0) + sample.value
        return sums

    def total(self, name: str) -> float:
        return sum(sample.value for sample in self._named(name))

    def _named(self, name: str) -> list[Sample]:
        return [sample for sample in self._samples if sample.name in (name, f"{name}_total")]
