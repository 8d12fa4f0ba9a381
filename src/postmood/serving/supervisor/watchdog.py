"""`postmood serve`'s loop: mend faults, and put a new checkpoint live on SIGHUP."""

import logging
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event

from postmood.core.errors import PostmoodError
from postmood.serving.supervisor.server import Server

_TICK_SECONDS = 0.5
_TICKS_BETWEEN_PROBES = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    repository: Path
    export_command: Sequence[str] | None = None
    """Writes the repository. It is a process of its own, so that PyTorch's memory goes when it ends."""

    def start_export(self) -> subprocess.Popen[bytes] | None:
        return subprocess.Popen(self.export_command, stdout=subprocess.DEVNULL) if self.export_command else None


def reload_requests() -> Event:
    requested = Event()
    signal.signal(signal.SIGHUP, lambda *_: requested.set())
    return requested


def supervise(server: Server, source: Source, reload_requested: Event) -> None:
    """Until a signal, or a restart that fails."""
    export, reloading = None, False
    try:
        for tick in count(1):
            time.sleep(_TICK_SECONDS)
            if fault := server.fault(with_probe=tick % _TICKS_BETWEEN_PROBES == 0):
                log.error("Restarting, because %s", fault)
                server.restart()
                log.info("Serving again")
            if reload_requested.is_set() and not reloading:
                reload_requested.clear()
                export, reloading = source.start_export(), True
            if reloading and (export is None or export.poll() is not None):
                reloading = False
                _reload(server, source.repository, exported=not (export and export.returncode))
    finally:
        if export:
            export.terminate()
            export.wait()


def _reload(server: Server, repository: Path, *, exported: bool) -> None:
    try:
        if not exported:
            raise PostmoodError("its export failed")
        server.switch_to(repository)
    except (PostmoodError, OSError) as error:
        log.error("The new checkpoint was refused, and the old one is still serving: %s", error)
    else:
        log.info("The new checkpoint is live")
