"""`postmood serve` as a process, and traffic to send it."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import psutil
from tritonclient.grpc import InferInput

from postmood import Client, PostmoodError
from postmood.core.protocol import ENGINE, ENSEMBLE, EXPLAINER, IN_FLIGHT_METRIC, Endpoints
from postmood.serving.supervisor.metrics import Metrics
from tests.helpers import EXAMPLES


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def inputs(**columns):
    return [
        InferInput(name, [len(rows), 1], "BYTES").set_data_from_numpy(np.array([[row] for row in rows], object))
        for name, rows in columns.items()
    ]


def infer(triton, **columns):
    return triton.infer("postmood", inputs(**columns), client_timeout=300)


def stage_calls(endpoints):
    counts = Metrics(endpoints).by("model", "nv_inference_count")
    return {model: count for model, count in counts.items() if model not in (ENSEMBLE, EXPLAINER, ENGINE)}


def in_flight(endpoints):
    return Metrics(endpoints).total(IN_FLIGHT_METRIC)


@contextmanager
def endless_explanations(endpoints, count):
    """They hold their places until the block ends. Their client then leaves, and the server must drop them."""
    wait_until(lambda: not in_flight(endpoints))
    with ThreadPoolExecutor(count) as threads, Client(endpoints.grpc) as client:
        for _ in range(count):
            threads.submit(client.explain, EXAMPLES / "storm.jpg", ocr_text="", samples=30_000)
        wait_until(lambda: in_flight(endpoints) == count)
        yield
    wait_until(lambda: not in_flight(endpoints), 60)


class Served:
    def __init__(self, log, *options, **environment):
        self.endpoints, self.log = Endpoints.on_free_ports(), log
        ports = [f"--{service}-port={port}" for service, port in self.endpoints.ports.items()]
        with log.open("wb") as output:
            command = [sys.executable, "-m", "postmood", "serve", *ports, *map(str, options)]
            self.process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=os.environ | environment)

    def times_logged(self, message):
        return self.log.read_text().count(message)

    def wait_for(self, message, times=1):
        wait_until(lambda: self.times_logged(message) >= times or self.process.poll() is not None)
        assert self.times_logged(message) >= times, self.log.read_text()

    @contextmanager
    def logging(self, message):
        """After the block, wait until the message has been logged once more."""
        before = self.times_logged(message)
        yield
        self.wait_for(message, before + 1)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.wait(90)


@contextmanager
def traffic(address, **options):
    """Yields a list that fills with each text's result, or with the error that it met."""
    answers, done, numbers = [], threading.Event(), count()

    def send(client):
        while not done.is_set():
            try:
                answers.append(client.predict(text="private words" + " " * next(numbers)))
            except PostmoodError as error:
                answers.append(error)
            done.wait(0.02)

    with Client(address, **options) as client:
        senders = [threading.Thread(target=send, args=[client]) for _ in range(3)]
        for sender in senders:
            sender.start()
        try:
            wait_until(lambda: answers)
            yield answers
            so_far = len(answers)
            wait_until(lambda: len(answers) > so_far + 10)
        finally:
            done.set()
            for sender in senders:
                sender.join()
