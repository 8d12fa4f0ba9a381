"""The private copy of a repository that tritonserver polls. Changing it is the only way to control the models."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as pb

from postmood.backends.base import Target
from postmood.backends.targets import find_target
from postmood.core.errors import PostmoodError
from postmood.core.protocol import ENGINE
from postmood.serving.names import CONFIG_FILE, checkpoints_folder, manifests_in, stage_model_name
from postmood.serving.record import ExportRecord
from postmood.serving.state import ServerState


class LiveRepository:
    def __init__(self, source: Path, scratch: Path, limits: Mapping[str, float | None]) -> None:
        self.target = _checked_target(source)
        self.folder, self._staging = scratch / "repository", scratch / "staging"
        self._staging.mkdir()
        _copy_models(source, self.folder)
        engine = _read_config(source / ENGINE)
        for name, value in limits.items():
            if value is not None:
                engine.parameters[name].string_value = str(value)
        _write_config(self.folder / ENGINE, engine)
        self.state, self._changing = ServerState(), Lock()
        self._generation = 1

    def change_state(self, **changes: Any) -> None:
        with self._changing:
            self.state = replace(self.state, **changes)
            self.state.save(self.folder)

    def stage_models(self, suffix: str) -> list[str]:
        manifests = manifests_in(checkpoints_folder(self.folder, suffix))
        return [stage_model_name(spec, manifest, suffix) for manifest in manifests for spec in manifest.stages]

    def add_checkpoints(self, source: Path) -> str:
        """Put them beside the live ones, with a suffix on their names so that no new stage can meet an old one."""
        if (target := _checked_target(source)) != self.target:
            raise PostmoodError(
                f"{source} is for {target.name}, and this server for {self.target.name}; that needs a restart"
            )
        self._generation += 1
        suffix = f"_{self._generation}"
        shutil.copytree(checkpoints_folder(source), checkpoints_folder(self.folder, suffix))
        names = self.stage_models(suffix)
        for name in names:
            _copy_models(source / name.removesuffix(suffix), self._staging / name)
            config = _read_config(self._staging / name)
            config.name = name
            del config.model_warmup[:]  # One that fails would crash the server, so probes warm these up instead.
            _write_config(self._staging / name, config)
        for name in names:  # A poll must never see half a model.
            (self._staging / name).rename(self.folder / name)
        return suffix

    def remove_checkpoints(self, suffix: str) -> None:
        for name in self.stage_models(suffix):
            shutil.rmtree((self.folder / name).rename(self._staging / name))
        if suffix:  # The first ones' files are in the engine's folder, which must not change.
            shutil.rmtree(checkpoints_folder(self.folder, suffix))


def _copy_models(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    for script in target.rglob("model.py"):
        # Triton would take new bytecode for a changed model, and load it again; a file here keeps Python from writing.
        script.with_name("__pycache__").touch()


def _checked_target(repository: Path) -> Target:
    record = ExportRecord.load(repository)
    record.check_servable(repository)
    return find_target(record.target)


def _read_config(model: Path) -> pb.ModelConfig:
    try:
        return text_format.Parse((model / CONFIG_FILE).read_text(), pb.ModelConfig())
    except text_format.ParseError as error:
        raise PostmoodError(f"{model / CONFIG_FILE} is not a Triton config: {error}") from error


def _write_config(model: Path, config: pb.ModelConfig) -> None:
    (model / CONFIG_FILE).write_text(text_format.MessageToString(config))
