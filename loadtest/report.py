"""A load test's figures, its objectives and its report."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from loadtest.scenarios import Phase
from loadtest.watching import Reading, stage_times
from postmood.research.evaluation.text_tables import markdown

_MOST_GROWTH = 0.05
_GROWTH_NOISE_GIGABYTES = 0.05


@dataclass(frozen=True)
class PhaseResult:
    phase: Phase
    statuses: Counter[str]
    percentiles: list[float]
    """p50, p95 and p99 of the answered posts, in seconds."""
    refusal_p99: float
    answered_rate: float
    readings: list[Reading]

    def peak(self, name: str) -> float:
        return max((getattr(reading, name) for reading in self.readings), default=0)


def by_phase(
    phases: list[Phase], started: float, requests: list[tuple[float, float, str]], readings: list[Reading]
) -> list[PhaseResult]:
    """A request belongs to the phase that sent it, but counts towards the rate of the one that answered it."""
    results = []
    edges = list(accumulate((phase.seconds for phase in phases), initial=started))
    for phase, (begin, end) in zip(phases, pairwise(edges), strict=True):
        sent = [
            (seconds, status)
            for start, seconds, status in requests
            if begin <= start and (start < end or end == edges[-1])
        ]
        answered, refused = (
            [seconds for seconds, status in sent if status == kind] or [0] for kind in ("right", "refused")
        )
        finished = sum(begin <= start + seconds < end for start, seconds, status in requests if status == "right")
        results.append(
            PhaseResult(
                phase,
                Counter(status for _, status in sent),
                np.percentile(answered, [50, 95, 99]).tolist(),
                float(np.percentile(refused, 99)),
                finished / phase.seconds,
                [reading for reading in readings if begin <= reading.time < end],
            )
        )
    return results


def missed_objectives(results: list[PhaseResult], p99_seconds: float, *, must_level_off: bool) -> list[str]:
    missed = []
    for result in results:
        allowed = {"right", "rejected"} | ({"refused"} if result.phase.overloads else set())
        faults = [f"{count} x {status}" for status, count in result.statuses.items() if status not in allowed]
        if not result.statuses["right"]:
            faults.append("no post was answered")
        if result.percentiles[-1] > p99_seconds:
            faults.append(f"p99 is {result.percentiles[-1]:.2f} s, over {p99_seconds:g} s")
        missed += [f"{result.phase.name}: {fault}" for fault in faults]
    for name in ("memory_gigabytes", "shared_gigabytes") if must_level_off else ():
        earlier, last = max(result.peak(name) for result in results[:-1]), results[-1].peak(name)
        if last > earlier * (1 + _MOST_GROWTH) + _GROWTH_NOISE_GIGABYTES:
            missed.append(f"{name} still grew in the last phase, from {earlier:.2f} to {last:.2f}")
    return missed


def write_report(
    title: str, results: list[PhaseResult], readings: list[Reading], missed: list[str], folder: Path
) -> str:
    header = ["phase", "sent/s", "answered/s", "p50 ms", "p95 ms", "p99 ms", "right", "corrupt, rejected"]
    header += ["refused (p99 ms)", "memory GB", "/dev/shm GB", "GPU use"]
    text = "\n\n".join(
        [
            f"# {title}",
            markdown([header, *map(_row, results)]),
            markdown(stage_times(readings[0].metrics, readings[-1].metrics)),
            "\n".join(f"- MISSED: {fault}" for fault in missed) or "Every objective was met.",
        ]
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text(f"{text}\n\n![Latency against throughput](latency.svg)\n", "utf-8")
    _plot(results).savefig(folder / "latency.svg")
    return text


def _row(result: PhaseResult) -> list[object]:
    statuses, gpu_use = result.statuses, [use for reading in result.readings for use in reading.gpu_use]
    return [
        result.phase.name,
        f"{statuses.total() / result.phase.seconds:.1f}",
        f"{result.answered_rate:.1f}",
        *(round(1000 * seconds) for seconds in result.percentiles),
        statuses["right"],
        statuses["rejected"],
        f"{statuses['refused']} ({round(1000 * result.refusal_p99)})" if statuses["refused"] else 0,
        *(f"{peak:.2f}" if (peak := result.peak(name)) else "-" for name in ("memory_gigabytes", "shared_gigabytes")),
        f"{np.mean(gpu_use):.0%}" if gpu_use else "-",
    ]


def _plot(results: list[PhaseResult]) -> Figure:
    figure = Figure((7, 4.5), layout="constrained")
    axes, rates = figure.subplots(), [result.answered_rate for result in results]
    for index, name, marker in ((0, "p50", "o"), (2, "p99", "s")):
        axes.plot(rates, [1000 * result.percentiles[index] for result in results], marker=marker, label=name)
    for result in results:
        axes.annotate(result.phase.name, (result.answered_rate, 1000 * result.percentiles[2]), fontsize=8)
    axes.set(xlabel="posts answered a second", ylabel="latency, ms", yscale="log", xlim=(0, None))
    axes.legend()
    return figure
