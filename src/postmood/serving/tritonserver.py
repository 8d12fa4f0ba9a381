"""Which tritonserver runs and how: NVIDIA's if it is installed, or else the one in the nvidia-pytriton wheel.

`main` is the `tritonserver` command that this package installs.
"""

import os
import shutil
import sys
import sysconfig
from argparse import ArgumentParser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import numpy as np

from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.protocol import ENSEMBLE, Endpoints
from postmood.core.storage import cached_folder, key_of
from postmood.serving.record import LAYOUT_VERSION, ExportRecord

_BACKEND_FILES = ("libtriton_python.so", "triton_python_backend_utils.py")
_BACKENDS = Path("pytriton", "tritonserver", "backends")
# Every call of a stage copies its arrays, and by default glibc would map and unmap fresh pages for each copy.
_KEPT_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(2**22), "MALLOC_TRIM_THRESHOLD_": str(2**24)}


def main() -> NoReturn:
    arguments = sys.argv[1:]
    if installed := installed_server():
        os.execv(installed, [installed, *arguments])
    try:
        check_wheel()
        _check_repositories(arguments)
        backends = cached_folder(f"tritonserver/{key_of(_backend_stub(), LAYOUT_VERSION)}", lay_out_backends)
    except (PostmoodError, OSError) as error:
        print(f"tritonserver: {error}", file=sys.stderr)
        sys.exit(2)
    # Triton would listen on every address, and has no authentication. Its later options replace earlier ones.
    loopback = [f"--{service}-address={Endpoints.host}" for service in Endpoints().ports]
    command = wheel_command(backends)
    use_batch_scheduling(os.getpid())
    os.execve(command[0], [*command, *loopback, *arguments], environment(for_wheel=True))


def installed_server() -> str | None:
    """The first compiled `tritonserver` on PATH. A script of that name is ours, or a shim that leads to ours."""
    for folder in os.get_exec_path():
        if found := shutil.which("tritonserver", path=folder):
            with Path(found).open("rb") as program:
                if program.read(4) == b"\x7fELF":
                    return found
    return None


def check_wheel() -> None:
    if not _backend_stub().exists():
        raise PostmoodError(
            f"tritonserver has no backend for Python {sysconfig.get_python_version()}; use 3.11 or 3.12"
        )
    if not _shared_libpython().exists():
        raise PostmoodError(f"tritonserver needs {_shared_libpython()}; install it, or use a Python that has it")
    if not np.__version__.startswith("1."):
        raise PostmoodError("this tritonserver returns empty tensors under NumPy 2; run: pip install 'numpy<2'")


def wheel_command(backends: Path) -> list[str]:
    """`backends` is a folder that `lay_out_backends` has filled."""
    binary = _wheel_folder() / "bin" / "tritonserver"
    return [str(binary), f"--backend-directory={backends / _BACKENDS}", "--allow-gpu-metrics=false"]


def environment(*, for_wheel: bool) -> dict[str, str]:
    # The backend's stub ignores PYTHONHOME, and takes the environment of the first Python on PATH.
    first = {"PATH": Path(sys.executable).parent}
    if for_wheel:  # In NVIDIA's image this folder would hide the CUDA compatibility libraries.
        first["LD_LIBRARY_PATH"] = _shared_libpython().parent
    paths = {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in first.items()}
    return {**_KEPT_HEAP, **os.environ, **paths}


def use_batch_scheduling(pid: int) -> None:
    """Its threads and backends inherit this, so a call that wakes one no longer interrupts a stage at work."""
    with suppress(OSError):
        os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))


def _check_repositories(arguments: list[str]) -> None:
    parser = ArgumentParser("tritonserver", add_help=False, allow_abbrev=False)
    parser.add_argument("--model-repository", "--model-store", action="append", type=Path, default=[])
    for repository in parser.parse_known_args(arguments)[0].model_repository:
        if (repository / ENSEMBLE).is_dir():
            ExportRecord.load(repository).check_servable(repository)


def _wheel_folder() -> Path:
    spec = find_spec("pytriton")
    if spec is None or spec.origin is None:
        raise PostmoodError("serving needs Linux and postmood's 'server' extra; in a clone: pip install \".[server]\"")
    return Path(spec.origin).parent / "tritonserver"


def _shared_libpython() -> Path:
    return Path(sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_python_version()}.so.1.0")


def _backend_stub() -> Path:
    return _wheel_folder() / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"


def lay_out_backends(root: Path) -> None:
    """Triton refuses symbolic links to backend files, and they find their libraries by relative path."""
    with needs_extra("server"):
        from postmood.serving.configs import model_py

    wheel, backends = _wheel_folder(), root / _BACKENDS
    (backends / "python").mkdir(parents=True)
    for file in (_backend_stub(), *(wheel / "backends" / "python" / name for name in _BACKEND_FILES)):
        shutil.copy(file, backends / "python")
    (root / "nvidia_pytriton.libs").symlink_to(wheel.parent.parent / "nvidia_pytriton.libs")
    (backends / "onnxruntime").mkdir()
    (backends / "onnxruntime" / "model.py").write_text(model_py("onnx_backend", "OnnxModel"))
