"""`postmood serve` as a process, and traffic to send it."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count

import psutil

from postmood import Client, PostmoodError
from postmood.core.protocol import Endpoints


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Served:
    def __init__(self, log, *options):
        self.endpoints, self.log = Endpoints.on_free_ports(), log
        ports = [f"--{service}-port={port}" for service, port in self.endpoints.ports.items()]
        with log.open("wb") as output:
            command = [sys.executable, "-m", "postmood", "serve", *ports, *map(str, options)]
            self.process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)

    def times_logged(self, message):
        return self.log.read_text().count(message)

    def wait_for(self, message, times=1):
        wait_until(lambda: self.times_logged(message) >= times or self.process.poll() is not None)
        assert self.times_logged(message) >= times, self.log.read_text()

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
