"""The plot of accuracy against throughput, from `postmood evaluate --json` and `make bench`."""

import argparse
import json
from pathlib import Path
from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.bench_stock import IN_PROCESS, RATES_FILE, STOCK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluations", nargs="+", type=Path, help="a JSON file for each model")
    parser.add_argument("--rates", type=Path, default=Path("build/bench", RATES_FILE))
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/models.svg"))
    arguments = parser.parse_args()
    rates = {name: median(rounds) for name, rounds in json.loads(arguments.rates.read_bytes()).items()}
    figure = Figure((6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for evaluation in (json.loads(path.read_bytes()) for path in arguments.evaluations):
        name, scores = evaluation["model"], evaluation["scores"]["all"]
        rate, accuracy = rates[f"{name}, {IN_PROCESS}"], 100 * scores["accuracy"]
        errors = [[abs(100 * end - accuracy)] for end in scores["intervals"]["accuracy"]]
        axes.errorbar(rate, accuracy, errors, fmt="o", color="#0072b2", capsize=3)
        axes.annotate(name, (rate, accuracy), (6, 3), textcoords="offset points")
    axes.axvline(rates[STOCK], color="grey", linestyle=":", label=STOCK)
    axes.set(xlabel="posts a second, in the process", ylabel="test accuracy (%), with its 95% interval")
    axes.set_xlim(0, 1.15 * max(rates.values()))
    axes.legend(loc="upper right", frameon=False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(arguments.output)


if __name__ == "__main__":
    main()
