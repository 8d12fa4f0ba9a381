"""Processes and files that do not outlast a server, even one that is killed outright."""

import fcntl
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_PREFIX = "postmood-serve-"
# Its input ends when this process does, however that happens. It then kills the group that it was given.
_GUARD = 'read -r _; kill -s KILL -- "-$0"'


@contextmanager
def process_group(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command that is killed, with its children, when the block or this process ends."""
    # It gets its own session, so that Ctrl-C reaches us alone and we choose how it stops.
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        guard = subprocess.Popen(["sh", "-c", _GUARD, str(process.pid)], stdin=subprocess.PIPE, start_new_session=True)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            guard.kill()
            guard.communicate()


@contextmanager
def claimed_prefix(folder: Path) -> Iterator[str]:
    """Yield a start for names in `folder`. What is so named goes when the block ends, or else at the next claim."""
    for lock in folder.glob(f"{_PREFIX}*.lock"):
        # The lock of a running server cannot be taken, and that of another user cannot be opened.
        with suppress(OSError), lock.open("rb") as file:
            if os.fstat(file.fileno()).st_uid == os.getuid():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_claim(lock)
    lock = folder / f"{_PREFIX}{secrets.token_hex(8)}.lock"
    with lock.open("xb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield f"{lock.stem}_"
        finally:
            _remove_claim(lock)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    parent = Path(tempfile.gettempdir())
    with claimed_prefix(parent) as prefix:
        yield Path(tempfile.mkdtemp(prefix=prefix, dir=parent))


def _remove_claim(lock: Path) -> None:
    for path in lock.parent.glob(f"{lock.stem}_*"):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    lock.unlink(missing_ok=True)
