"""`postmood serve`'s loop: mend faults, and put a new checkpoint live on SIGHUP."""

import logging
import signal
import subprocess
import time
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event

from postmood.core.errors import PostmoodError
from postmood.serving.supervisor.leftovers import process_group
from postmood.serving.supervisor.server import Server

_TICK_SECONDS = 0.5
_TICKS_BETWEEN_PROBES = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    repository: Path
    export_command: Sequence[str] = ()
    """It writes the repository, in a process of its own so that PyTorch's memory goes when it ends."""

    def exporting(self) -> AbstractContextManager[subprocess.Popen[bytes]]:
        return process_group(self.export_command, stdout=subprocess.DEVNULL)


def reload_requests() -> Event:
    requested = Event()
    signal.signal(signal.SIGHUP, lambda *_: requested.set())
    return requested


def supervise(server: Server, source: Source, reload_requested: Event) -> None:
    """Run until a signal comes, or a restart fails."""
    with closing(_reloads(server, source, reload_requested)) as reloads:
        for tick in count(1):
            time.sleep(_TICK_SECONDS)
            if fault := server.fault(with_probe=tick % _TICKS_BETWEEN_PROBES == 0):
                log.error("Restarting, because %s", fault)
                server.restart()
                log.info("Serving again")
            next(reloads)


def _reloads(server: Server, source: Source, requested: Event) -> Generator[None, None, None]:
    """Carry out each reload that is asked for. It yields whenever it would wait, so that the watch goes on."""
    while True:
        while not requested.is_set():
            yield
        requested.clear()
        try:
            if source.export_command:
                with source.exporting() as export:
                    while export.poll() is None:
                        yield
                if export.returncode:
                    raise PostmoodError("its export failed")
            swap = server.start_swap(source.repository)
            while not swap.done():
                yield
            swap.result()
        except (PostmoodError, OSError) as error:
            log.error("The new checkpoint was refused, and the old one is still serving: %s", error)
        else:
            log.info("The new checkpoint is live")
