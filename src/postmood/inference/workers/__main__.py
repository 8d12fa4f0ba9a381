"""A worker: it scores the posts that it is sent, and asks the process that started it to run each stage."""

import sys
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from postmood.core.errors import PostmoodError
from postmood.core.stages import Shapes, Stage, StageSpec
from postmood.inference.engine import Engine
from postmood.inference.workers.channel import Channel, ChannelClosedError
from postmood.inference.workers.pool import DONE


class RemoteStages:
    """Each method asks for the `SharedStages` method of the same name."""

    def __init__(self, channel: Channel, shapes: Shapes) -> None:
        self._channel, self.shapes = channel, shapes

    def bundle(self, number: int | None) -> Path:
        return self._ask("bundle", number)

    def stage(self, bundle: Path, spec: StageSpec) -> Stage:
        return partial(self._ask, "run", bundle.name, spec.name)

    def _ask(self, method: str, *arguments: object) -> Any:
        self._channel.send((method, arguments))
        if isinstance(answer := self._channel.receive(copy=True), PostmoodError):
            raise answer
        return answer


def serve(channel: Channel) -> None:
    manifests, shapes = channel.receive(copy=True)
    engine = Engine.over(manifests, RemoteStages(channel, shapes))
    while True:
        posts = channel.receive(copy=True)
        channel.send((DONE, engine.load().predict(posts)))


if __name__ == "__main__":
    socket, shared_file = map(int, sys.argv[1:])
    # The channel closes however the calling process ends, so no worker outlives it.
    with suppress(ChannelClosedError):
        serve(Channel(Connection(socket), shared_file))
