"""One tritonserver process: the installed one, or else the binary that the nvidia-pytriton wheel carries."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from postmood.backends.targets import TENSORRT, find_target
from postmood.core.errors import PostmoodError
from postmood.core.protocol import Endpoints
from postmood.serving.configs import model_py
from postmood.serving.supervisor.live_repository import LiveRepository

_STOP_SECONDS = 20
_SPARE_THREADS = 16
_IDLE_CPU_SHARE = 0.1
_BACKEND_FILES = ("libtriton_python.so", "triton_python_backend_utils.py")
# Every hop copies a post's pixels, and by default glibc would map and unmap fresh pages for each copy.
_KEPT_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(2**22), "MALLOC_TRIM_THRESHOLD_": str(2**24)}
# Each of these can change the server, read its files or make it log posts.
_CLOSED_APIS = "model-repository,shared-memory,trace,logging"


def check_can_serve(endpoints: Endpoints) -> None:
    """Everything that can be known before the slow work of building and loading models."""
    if _installed_server() is None:
        _backend_stub()
        if not np.__version__.startswith("1."):
            raise PostmoodError("this tritonserver returns empty tensors under NumPy 2; run: pip install 'numpy<2'")
    for service, port in endpoints.ports.items():
        try:
            socket.create_server((endpoints.host, port)).close()
        except (OSError, OverflowError) as error:
            raise PostmoodError(
                f"cannot listen on {endpoints.host}:{port} ({error}); choose another --{service}-port or --host"
            ) from error


class TritonProcess:
    def __init__(self, live: LiveRepository, endpoints: Endpoints, log: IO[bytes] | None) -> None:
        if live.target == TENSORRT.name and _installed_server() is None:
            raise PostmoodError("TensorRT engines need the tritonserver of NVIDIA's container; here, use --target cuda")
        self._memory_prefix = f"postmood_{secrets.token_hex(8)}_"
        key = secrets.token_hex(16)
        self.admin_headers = {"triton-grpc-protocol-postmood-key": key}
        command = [
            *_binary_and_backends(live.folder.with_name("backends")),
            f"--model-repository={live.folder}",
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--strict-readiness=false",  # a new checkpoint that fails to load leaves the server ready
            f"--grpc-restricted-protocol={_CLOSED_APIS}:postmood-key={key}",
            f"--http-restricted-api={_CLOSED_APIS}:postmood-key={key}",
            f"--backend-config=python,shm-region-prefix-name={self._memory_prefix}",
            # Each of the gate's calls holds one of these threads, and its answers need them too.
            f"--backend-config=python,thread-pool-size={live.working_requests + _SPARE_THREADS}",
            "--exit-timeout-secs=5",  # posts are drained first; it would only wait for idle connections
            "--disable-auto-complete-config",
            "--log-info=false",
            *(f"--{service}-address={endpoints.host}" for service in endpoints.ports),
            *(f"--{service}-port={port}" for service, port in endpoints.ports.items()),
        ]
        # Its own session, so that Ctrl-C reaches us alone and the backend processes can finish their work.
        self._process = subprocess.Popen(command, env=_environment(), stdout=log, stderr=log, start_new_session=True)
        self.pid = self._process.pid
        if not find_target(live.target).is_gpu:
            # Its threads and backends inherit this: a hop that wakes one no longer interrupts a stage at work.
            with suppress(OSError):
                os.sched_setscheduler(self.pid, os.SCHED_BATCH, os.sched_param(0))

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def dead_backends(self) -> set[int]:
        with suppress(psutil.NoSuchProcess):
            dead = (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED)
            return {child.pid for child in psutil.Process(self.pid).children() if child.status() in dead}
        return set()

    def is_busy(self) -> bool:
        """Whether its backends compute anything in the next second."""
        with suppress(psutil.NoSuchProcess):
            backends = psutil.Process(self.pid).children()
            before = sum(sum(backend.cpu_times()[:2]) for backend in backends)
            time.sleep(1)
            return sum(sum(backend.cpu_times()[:2]) for backend in backends) - before > _IDLE_CPU_SHARE
        return False

    def stop(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)

    def kill(self) -> None:
        """With its backend processes, and the shared memory that they would leave behind."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        for region in Path("/dev/shm").glob(f"{self._memory_prefix}*"):
            region.unlink(missing_ok=True)


def _installed_server() -> str | None:
    """NVIDIA's container has one on PATH, with native backends."""
    return shutil.which("tritonserver")


def _binary_and_backends(scratch: Path) -> list[str]:
    if installed := _installed_server():
        return [installed]
    return [
        str(_wheel_folder() / "bin" / "tritonserver"),
        f"--backend-directory={_lay_out_backends(scratch)}",
        "--allow-gpu-metrics=false",
    ]


def _wheel_folder() -> Path:
    spec = find_spec("pytriton")
    if spec is None or spec.origin is None:
        raise PostmoodError("serving needs Linux and postmood's 'server' extra; in a clone: pip install \".[server]\"")
    return Path(spec.origin).parent / "tritonserver"


def _shared_libpython() -> Path:
    return Path(sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_python_version()}.so.1.0")


def _backend_stub() -> Path:
    stub = _wheel_folder() / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    if not stub.exists():
        raise PostmoodError(
            f"tritonserver has no backend for Python {sysconfig.get_python_version()}; use 3.11 or 3.12"
        )
    if not _shared_libpython().exists():
        raise PostmoodError(f"tritonserver needs {_shared_libpython()}; install it, or use a Python that has it")
    return stub


def _lay_out_backends(root: Path) -> Path:
    """Triton refuses symbolic links to backend files, and they find their libraries by relative path."""
    wheel = _wheel_folder()
    backends = root / "pytriton" / "tritonserver" / "backends"
    if backends.exists():  # from before a restart
        return backends
    (backends / "python").mkdir(parents=True)
    for file in (_backend_stub(), *(wheel / "backends" / "python" / name for name in _BACKEND_FILES)):
        shutil.copy(file, backends / "python")
    (root / "nvidia_pytriton.libs").symlink_to(wheel.parent.parent / "nvidia_pytriton.libs")
    (backends / "onnxruntime").mkdir()
    (backends / "onnxruntime" / "model.py").write_text(model_py("onnx_backend", "OnnxModel"))
    return backends


def _environment() -> dict[str, str]:
    """The backend's stub ignores PYTHONHOME: it takes the environment of the first Python on PATH."""
    first = {"PATH": Path(sys.executable).parent, "LD_LIBRARY_PATH": _shared_libpython().parent}
    paths = {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in first.items()}
    return {**_KEPT_HEAP, **os.environ, **paths}
