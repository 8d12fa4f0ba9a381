"""A bulk run's memory as its file grows, and how long a server is out after a backend is killed."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from loadtest.workload import peak_memory
from postmood import Client
from postmood.core.protocol import Endpoints
from postmood.examples import POSTS_FILE

POSTMOOD = [sys.executable, "-m", "postmood"]
_IMAGE_EVERY = 50


def report_bulk_memory(rows: int, folder: Path) -> None:
    with (folder / f"{rows}.csv").open("w", newline="") as file:
        images = ("" if row % _IMAGE_EVERY else POSTS_FILE.with_name("sunny.jpg") for row in range(rows))
        csv.writer(file).writerows([("image", "text"), *((image, f"post {row}") for row, image in enumerate(images))])
    command = [*POSTMOOD, "predict", file.name, "-o", folder / f"{rows}-results.csv"]
    with subprocess.Popen(command) as run, peak_memory(run.pid) as peak:
        if run.wait():
            raise SystemExit("postmood predict failed")
    print(f"{rows} rows: {peak.gigabytes:.3f} GB", flush=True)


def report_recovery() -> None:
    endpoints = Endpoints.on_free_ports()
    command = [*POSTMOOD, "serve", *(f"--{service}-port={port}" for service, port in endpoints.ports.items())]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as serve, Client(endpoints.grpc) as client:
        try:
            next(line for line in serve.stdout if line.startswith("postmood is ready"))
            client.predict(text="before")
            next(child for child in serve.children(recursive=True) if "/engine/" in str(child.cmdline())).kill()
            start = time.perf_counter()
            client.predict(text="after")
            print(f"Answered again {time.perf_counter() - start:.1f} s after its only `engine` process was killed")
        finally:
            serve.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 10_000):
            report_bulk_memory(count, Path(scratch))
    report_recovery()
