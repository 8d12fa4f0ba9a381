"""The training loop: the same on a CPU, a GPU or several."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from tqdm import tqdm

from postmood.core.stages import IMAGE_ENCODER, TEXT_ENCODER, StageSpec
from postmood.network.model import Network
from postmood.research.training.batches import epoch_batches
from postmood.research.training.hardware import attention_for_training, narrow_public_weights
from postmood.research.training.objective import Batch, Lessons, Objective
from postmood.research.training.progress import Progress, cloned, copy_weights
from postmood.research.training.recipe import FROZEN, FULL, LORA, Recipe
from postmood.research.training.rows import AUGMENTED_COPIES, Row
from postmood.research.training.runner import Runner

# Often enough to lose little to a kill, and seldom enough that saving takes a fiftieth of the time.
_SAVE_SECONDS, _SAVE_COST_RATIO = 20, 50

log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, accelerator: Accelerator, *, ordered_labels: bool) -> None:
        self._network, self._recipe, self._accelerator = network, recipe, accelerator
        tunings = {IMAGE_ENCODER: recipe.image_tuning, TEXT_ENCODER: recipe.text_tuning}
        self._tunings: dict[StageSpec, str] = {spec: tunings[spec] for spec in network.encoders}
        for spec, encoder in network.encoders.items():
            for name, weight in encoder.backbone.named_parameters():
                weight.requires_grad_(tunings[spec] == FULL or (tunings[spec] == LORA and "lora_" in name))
            if not network.manifest.encoders[spec].fully_tuned:
                narrow_public_weights(encoder.backbone, accelerator)
        for name, weight in network.named_parameters():
            if recipe.keep_text_judge and name.startswith(("text_encoder.", "head.text_judge.")):
                weight.requires_grad_(False)
        frozen = [spec for spec, tuning in self._tunings.items() if tuning == FROZEN]
        self.runner = Runner(network, frozen, accelerator.device)
        objective = Objective(self.runner, recipe, ordered_labels=ordered_labels).to(accelerator.device)
        groups = self._parameter_groups()
        self._rates = [group["lr"] for group in groups]
        optimizer = torch.optim.AdamW(
            groups,
            betas=(0.9, recipe.adam_beta2),
            eps=recipe.adam_epsilon,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self._objective, self._optimizer = accelerator.prepare(objective, optimizer)
        weights = network.own_weights()
        self.progress = Progress(weights, optimizer, cloned(weights) if recipe.averaged_epochs else {}, cloned(weights))

    def _parameter_groups(self) -> list[dict[str, Any]]:
        recipe = self._recipe
        # The first part of a name that matches decides.
        rates = {
            "lora_": recipe.lora_learning_rate,
            "image_encoder.backbone.": recipe.image_learning_rate,
            "text_encoder.backbone.": recipe.text_learning_rate,
            "head.classifier.": recipe.classifier_learning_rate,
            "head.fusion.": recipe.fusion_learning_rate,
            "head.gate.": recipe.fusion_learning_rate,
            "": recipe.learning_rate,
        }
        groups: dict[str, dict[str, Any]] = {part: {"params": [], "lr": rate} for part, rate in rates.items()}
        for name, weight in self._network.named_parameters():
            if weight.requires_grad:
                groups[next(part for part in rates if part in name)]["params"].append(weight)
        return list(groups.values())

    def augmented(self, rows: Sequence[Row], epoch: int = 0) -> list[Row]:
        """Only CLMLF trains on augmented copies. A frozen encoder gets one copy, since each must be encoded."""
        if self._network.manifest.head != "clmlf" or not self._recipe.contrastive:
            return []
        return [row.augmented(0 if self._recipe.image_tuning == FROZEN else epoch % AUGMENTED_COPIES) for row in rows]

    @contextmanager
    def scoring(self) -> Iterator[Runner]:
        self._network.eval()
        with self._accelerator.autocast():
            yield self.runner

    def fit(
        self,
        sources: Sequence[tuple[Sequence[Lessons], int]],
        validate: Callable[[], dict[str, Any]],
        resume_file: Path | None,
    ) -> None:
        """Leave the network at its best epoch by validation loss. Every process validates, so all agree."""
        recipe, progress = self._recipe, self.progress
        if resume_file and resume_file.exists():
            progress.restore(resume_file)
            log.info("Resuming from step %d", progress.step)
        epoch_steps = len(epoch_batches(sources, recipe, 0))
        steps, next_save = recipe.epochs * epoch_steps, time.monotonic() + _SAVE_SECONDS
        hidden = not self._accelerator.is_main_process or None
        with tqdm(desc="Training", total=steps, initial=progress.step, unit="step", disable=hidden, leave=False) as bar:
            for epoch in range(progress.step // epoch_steps, recipe.epochs):
                for batch in epoch_batches(sources, recipe, epoch)[progress.step % epoch_steps :]:
                    self._step(batch, epoch, steps)
                    self._average(epoch_steps)
                    bar.update()
                    if ends_epoch := progress.step % epoch_steps == 0:
                        bar.clear()
                        self._end_epoch(epoch + 1, epoch_steps, validate)
                    if (
                        resume_file
                        and self._accelerator.is_main_process
                        and (ends_epoch or time.monotonic() > next_save)
                    ):
                        start = time.monotonic()
                        progress.save(resume_file)
                        next_save = start + max(_SAVE_SECONDS, _SAVE_COST_RATIO * (time.monotonic() - start))
        copy_weights(progress.weights, progress.best_weights)

    def _step(self, batch: Batch, epoch: int, steps: int) -> None:
        accelerator, progress = self._accelerator, self.progress
        # Dropout is seeded by the step, so that a resumed run repeats an unbroken one.
        torch.manual_seed(hash((self._recipe.seed, progress.step, accelerator.process_index)) % 2**63)
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * _warm_up_then_cosine(progress.step, steps, self._recipe.warm_up)
        self._network.train()
        for spec, encoder in self._network.encoders.items():
            # Cached features must hold no dropout noise, and only full tuning saves batch-norm statistics.
            encoder.backbone.train(self._tunings[spec] == FULL)
        if self._recipe.keep_text_judge:
            self._network.encoders[TEXT_ENCODER].eval()
        share = batch[accelerator.process_index :: accelerator.num_processes] or batch[:1]
        with attention_for_training(accelerator):
            terms = self._objective(share, self.augmented([whole.row for whole, _ in share], epoch))
        self._optimizer.zero_grad()
        accelerator.backward(sum(terms.values()))
        accelerator.clip_grad_norm_([w for group in self._optimizer.param_groups for w in group["params"]], 1.0)
        self._optimizer.step()
        progress.step += 1
        for name, term in terms.items():
            progress.loss_sums[name] = progress.loss_sums.get(name, 0) + term.item()

    def _average(self, epoch_steps: int) -> None:
        progress = self.progress
        # Early steps are averaged over less, so that the untrained weights are soon forgotten.
        span = max(1, min(self._recipe.averaged_epochs * epoch_steps, progress.step / 4))
        for name, averaged in progress.averaged.items():
            averaged.lerp_(progress.weights[name], 1 / span)

    def _end_epoch(self, epoch: int, epoch_steps: int, validate: Callable[[], dict[str, Any]]) -> None:
        progress = self.progress
        latest = cloned(progress.weights) if progress.averaged else {}
        copy_weights(progress.weights, progress.averaged)
        losses = {name: round(total / epoch_steps, 4) for name, total in progress.loss_sums.items()}
        self.consider(epoch, scores := validate())
        copy_weights(progress.weights, latest)
        record = {"validation_loss": scores["validation_loss"], "validation_accuracy": scores["post"]["accuracy"]}
        progress.epochs.append({"epoch": epoch} | losses | record)
        progress.loss_sums = {}
        log.info("%s", ", ".join(f"{name} {value}" for name, value in progress.epochs[-1].items()))

    def consider(self, epoch: int, scores: dict[str, Any]) -> None:
        """Keep the network's present weights if these scores are the best yet."""
        if scores["validation_loss"] < self.progress.best.get("validation_loss", math.inf):
            self.progress.best = {"epoch": epoch} | scores
            copy_weights(self.progress.best_weights, self.progress.weights)


def _warm_up_then_cosine(step: int, steps: int, warm_up: float) -> float:
    rising = int(warm_up * steps)
    return (step + 1) / rising if step < rising else (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
