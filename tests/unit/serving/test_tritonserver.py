import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from postmood.serving.supervisor.leftovers import claimed_prefix
from postmood.serving.tritonserver import environment, installed_server

BIN = Path(sys.executable).parent


def tritonserver(*arguments, later_on_path=""):
    variables = os.environ | {"PATH": f"{BIN}:{later_on_path}"}
    return subprocess.run([BIN / "tritonserver", *arguments], capture_output=True, text=True, env=variables)


def test_our_command_never_shadows_an_installed_binary(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{tmp_path}")
    assert installed_server() is None
    shutil.copy("/bin/echo", tmp_path / "tritonserver")
    assert installed_server() == str(tmp_path / "tritonserver")
    assert tritonserver("--model-repository", "x", later_on_path=tmp_path).stdout == "--model-repository x\n"


def test_only_the_wheels_binary_gets_pythons_libraries(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/usr/local/cuda/compat/lib")
    assert environment(for_wheel=False)["LD_LIBRARY_PATH"] == "/usr/local/cuda/compat/lib"
    assert environment(for_wheel=True)["LD_LIBRARY_PATH"].endswith(":/usr/local/cuda/compat/lib")


@pytest.mark.parametrize("is_exported", [True, False])
def test_an_old_or_unfinished_repository_is_refused_with_the_command_that_builds_it(tmp_path, is_exported):
    (tmp_path / "postmood").mkdir()
    if is_exported:
        record = {"models": ["base", "bengali"], "target": "cpu", "platform": {}, "files": {}}
        (tmp_path / "export.json").write_text(json.dumps(record))
    options = "--model base --model bengali --target cpu " * is_exported
    run = tritonserver(f"--model-repository={tmp_path}")
    assert run.returncode == 2 and f"postmood export {options}-o {tmp_path}" in run.stderr


def test_a_start_clears_what_a_dead_server_left_and_nothing_else(tmp_path):
    for name in ("postmood-serve-dead.lock", "postmood-serve-dead_region", "postmood-serve-notes.txt"):
        (tmp_path / name).touch()
    with claimed_prefix(tmp_path) as running:
        (tmp_path / f"{running}files").mkdir()
        with claimed_prefix(tmp_path):
            assert (tmp_path / f"{running}files").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["postmood-serve-notes.txt"]
