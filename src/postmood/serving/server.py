"""Starting tritonserver: the installed one, or else the binary that the nvidia-pytriton wheel carries."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferenceServerException

from postmood.errors import PostmoodError
from postmood.export.configs import model_py
from postmood.export.record import ExportRecord
from postmood.protocol import ENSEMBLE, Endpoints
from postmood.targets import TENSORRT

_START_SECONDS = 900
_STOP_SECONDS = 45
_BACKEND_FILES = ("libtriton_python.so", "triton_python_backend_utils.py")


def check_can_serve(endpoints: Endpoints) -> None:
    """Everything that can be known before the slow work of building and loading models."""
    if _installed_server() is None:
        _wheel_folder()
    if not np.__version__.startswith("1."):
        raise PostmoodError("this tritonserver returns empty tensors under NumPy 2; run: pip install 'numpy<2'")
    for service, port in endpoints.ports.items():
        try:
            socket.create_server((endpoints.host, port)).close()
        except (OSError, OverflowError) as error:
            raise PostmoodError(
                f"cannot listen on {endpoints.host}:{port} ({error}); choose another --{service}-port or --host"
            ) from error


@contextmanager
def running_server(
    repository: Path, endpoints: Endpoints, log: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A server that is ready on entry and stopped on exit."""
    check_can_serve(endpoints)
    _check_repository(repository)
    with tempfile.TemporaryDirectory(prefix="postmood-backends-") as scratch:
        command = [
            *_binary_and_backends(Path(scratch)),
            f"--model-repository={repository.resolve()}",
            "--disable-auto-complete-config",
            "--log-info=false",
            *(f"--{service}-address={endpoints.host}" for service in endpoints.ports),
            *(f"--{service}-port={port}" for service, port in endpoints.ports.items()),
        ]
        # Its own session, so that Ctrl-C reaches us alone and the backend processes can finish their work.
        process = subprocess.Popen(command, env=_environment(), stdout=log, stderr=log, start_new_session=True)
        try:
            _wait_until_ready(process, endpoints)
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _check_repository(repository: Path) -> None:
    record = ExportRecord.load(repository)
    record.check_platform(repository)
    if record.target == TENSORRT.name and _installed_server() is None:
        raise PostmoodError("TensorRT engines need the tritonserver of NVIDIA's container; here, use --target cuda")


def _installed_server() -> str | None:
    """NVIDIA's container has one on PATH, with native backends."""
    return shutil.which("tritonserver")


def _binary_and_backends(scratch: Path) -> list[str]:
    if installed := _installed_server():
        return [installed]
    return [
        str(_wheel_folder() / "bin" / "tritonserver"),
        f"--backend-directory={_lay_out_backends(scratch)}",
        f"--cache-directory={_wheel_folder() / 'caches'}",
        "--allow-gpu-metrics=false",
    ]


def _wheel_folder() -> Path:
    spec = find_spec("pytriton")
    if spec is None or spec.origin is None:
        raise PostmoodError("serving needs Linux and postmood's 'server' extra; in a clone: pip install \".[server]\"")
    return Path(spec.origin).parent / "tritonserver"


def _shared_libpython() -> Path:
    return Path(sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_python_version()}.so.1.0")


def _lay_out_backends(root: Path) -> Path:
    """Triton refuses symbolic links to backend files, and they find their libraries by relative path."""
    wheel = _wheel_folder()
    backends = root / "pytriton" / "tritonserver" / "backends"
    (backends / "python").mkdir(parents=True)
    stub = wheel / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    if not stub.exists():
        raise PostmoodError(
            f"tritonserver has no backend for Python {sysconfig.get_python_version()}; use 3.11 or 3.12"
        )
    if not _shared_libpython().exists():
        raise PostmoodError(f"tritonserver needs {_shared_libpython()}; install it, or use a Python that has it")
    for file in (stub, *(wheel / "backends" / "python" / name for name in _BACKEND_FILES)):
        shutil.copy(file, backends / "python")
    (root / "nvidia_pytriton.libs").symlink_to(wheel.parent.parent / "nvidia_pytriton.libs")
    (backends / "onnxruntime").mkdir()
    (backends / "onnxruntime" / "model.py").write_text(model_py("onnx_backend", "OnnxModel"))
    return backends


def _environment() -> dict[str, str]:
    """The backend's stub ignores PYTHONHOME: it takes the environment of the first Python on PATH."""
    first = {"PATH": Path(sys.executable).parent, "LD_LIBRARY_PATH": _shared_libpython().parent}
    paths = {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in first.items()}
    return {**os.environ, **paths}


def _wait_until_ready(process: subprocess.Popen[bytes], endpoints: Endpoints) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        # A new channel each time: a kept one backs off for longer and longer.
        with InferenceServerClient(endpoints.grpc) as triton, suppress(InferenceServerException):
            if triton.is_server_ready(client_timeout=5) and triton.is_model_ready(ENSEMBLE, client_timeout=5):
                return
        time.sleep(0.2)
    raise PostmoodError("tritonserver did not become ready; its log gives the cause")
