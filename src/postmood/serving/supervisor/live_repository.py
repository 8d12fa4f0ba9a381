"""The private copy of a repository that tritonserver polls. Changing it is the only way to control the models."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as pb

from postmood.core.errors import PostmoodError
from postmood.core.protocol import PIPELINE
from postmood.serving.configs import CONFIG_FILE
from postmood.serving.names import ADMIT, CLASSIFY, LIVE_FILE, OCR
from postmood.serving.record import ExportRecord


class LiveRepository:
    def __init__(self, source: Path, scratch: Path, gate_settings: Mapping[str, float | None]) -> None:
        self.target = _checked_target(source)
        self.folder, self._staging = scratch / "repository", scratch / "staging"
        _copy_models(source, self.folder)
        gate = _read_config(source, ADMIT)
        for name, value in gate_settings.items():
            if value is not None:
                gate.parameters[name].string_value = str(value)
        (self.folder / ADMIT / CONFIG_FILE).write_text(text_format.MessageToString(gate))
        self.working_requests = int(gate.parameters["working_requests"].string_value)
        self.models = _checkpoint_models(source)
        """The live checkpoint's own, with its pipeline last."""
        self._generation = 1

    def add_checkpoint(self, source: Path) -> list[str]:
        """Beside the live one and under new names, so that no new stage can meet an old one."""
        if (target := _checked_target(source)) != self.target:
            raise PostmoodError(f"{source} is for {target}, and this server for {self.target}; that needs a restart")
        self._generation += 1
        names = {name: f"{name}_{self._generation}" for name in _checkpoint_models(source)}
        shutil.rmtree(self._staging, ignore_errors=True)
        for old, new in names.items():
            _copy_models(source / old, self._staging / new)
            config = _read_config(source, old)
            config.name = new
            for step in config.ensemble_scheduling.step:
                step.model_name = names.get(step.model_name, step.model_name)
            for key, parameter in config.parameters.items():
                if "/" in key:  # CHECKPOINT/STAGE, which names a model
                    parameter.string_value = names[parameter.string_value]
            del config.model_warmup[:]  # one that fails would crash the server; probes warm these up instead
            (self._staging / new / CONFIG_FILE).write_text(text_format.MessageToString(config))
        for new in names.values():  # a poll must never see half a model
            (self._staging / new).rename(self.folder / new)
        return list(names.values())

    def remove(self, models: list[str]) -> None:
        for name in reversed(models):
            shutil.rmtree((self.folder / name).rename(self._staging / name))

    def route_to(self, pipeline: str | None) -> None:
        """With None, new posts are refused."""
        draft = self.folder.with_name(LIVE_FILE)
        draft.write_text(pipeline or "")
        draft.replace(self.folder / LIVE_FILE)


def _copy_models(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    for script in target.rglob("model.py"):
        # Triton would take new bytecode for a changed model, and load it again; a file here keeps Python from writing.
        script.with_name("__pycache__").touch()


def _checked_target(repository: Path) -> str:
    record = ExportRecord.load(repository)
    record.check_platform(repository)
    return record.target


def _checkpoint_models(repository: Path) -> list[str]:
    parameters = _read_config(repository, CLASSIFY).parameters
    return [*(parameters[key].string_value for key in sorted(parameters) if "/" in key), OCR, CLASSIFY, PIPELINE]


def _read_config(repository: Path, model: str) -> pb.ModelConfig:
    path = repository / model / CONFIG_FILE
    try:
        return text_format.Parse(path.read_text(), pb.ModelConfig())
    except text_format.ParseError as error:
        raise PostmoodError(f"{path} is not a Triton config: {error}") from error
