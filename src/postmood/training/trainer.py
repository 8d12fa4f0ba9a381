"""The training loop: Eq. 13 on whole posts, and cross-entropy alone on posts with a modality dropped."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm
from transformers import get_cosine_schedule_with_warmup

from postmood.checkpoint import Manifest
from postmood.errors import PostmoodError
from postmood.network.losses import exclusive_loss, pair_weights, soft_contrastive_loss
from postmood.network.model import CodeNetwork
from postmood.parallel import chunked
from postmood.preprocess.tokens import TextTokenizer
from postmood.training.features import Sample
from postmood.training.metrics import best_temperature, classification_scores
from postmood.training.recipe import Recipe
from postmood.training.views import View, ViewRunner, has_both_modalities

log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, manifest: Manifest, recipe: Recipe, tokenize: TextTokenizer, *, ordered_labels: bool) -> None:
        torch.manual_seed(recipe.seed)
        self._random = random.Random(recipe.seed)
        self._recipe, self._labels = recipe, manifest.labels
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = CodeNetwork(manifest, recipe.dropout).to(self.device)
        self._run = ViewRunner(self.network, manifest, tokenize, self.device)
        self._pair_weights = pair_weights(len(self._labels), ordered=ordered_labels).to(self.device)
        # Without bfloat16 instructions, a CPU emulates it far slower than it runs fp32.
        is_gpu = self.device.type == "cuda"
        self._use_bf16 = torch.cuda.is_bf16_supported(False) if is_gpu else torch.cpu._is_avx512_bf16_supported()
        for module in self.network.modules():
            # Autocast would convert these frozen weights again on every call.
            if self._use_bf16 and isinstance(module, torch.nn.Linear) and not module.weight.requires_grad:
                module.bfloat16()

    def fit(self, train: Sequence[Sample], validation: Sequence[Sample]) -> dict[str, Any]:
        """Leave the network at its best epoch by validation loss, calibrated. Returns the metrics."""
        recipe, network = self._recipe, self.network
        trainable = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        lora = [weight for name, weight in trainable.items() if "lora_" in name]
        others = [weight for name, weight in trainable.items() if "lora_" not in name]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": lora, "lr": recipe.lora_learning_rate}]
        optimizer = torch.optim.AdamW(groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True)
        steps = recipe.epochs * math.ceil(len(train) / recipe.batch_size)
        schedule = get_cosine_schedule_with_warmup(optimizer, steps // 10, steps)
        epochs: list[dict[str, Any]] = []
        best: dict[str, Any] = {"validation_loss": math.inf}
        for epoch in range(1, recipe.epochs + 1):
            self._set_training(True)
            totals: dict[str, float] = defaultdict(float)
            batches = list(chunked(self._random.sample(train, len(train)), recipe.batch_size))
            for batch in tqdm(batches, f"Epoch {epoch}/{recipe.epochs}", leave=False, disable=None):
                losses = self._losses(batch)
                optimizer.zero_grad()
                torch.stack(list(losses.values())).sum().backward()
                torch.nn.utils.clip_grad_norm_(trainable.values(), 1.0)
                optimizer.step()
                schedule.step()
                for name, loss in losses.items():
                    totals[name] += loss.item() / len(batches)
            record = {"epoch": epoch} | {name: round(total, 4) for name, total in totals.items()}
            log.info("%s", ", ".join(f"{name} {value}" for name, value in record.items()))
            scores = self.evaluate(validation)
            epochs.append(record | {"validation_loss": scores["validation_loss"]})
            log.info("  validation loss %s, accuracy %s", scores["validation_loss"], scores["post"]["accuracy"])
            if scores["validation_loss"] < best["validation_loss"]:
                best = {"epoch": epoch} | scores
                best_weights = {name: weight.detach().clone() for name, weight in trainable.items()}
        if "epoch" not in best:
            raise PostmoodError("training diverged; lower the recipe's learning rates")
        network.load_state_dict(best_weights, strict=False)
        for weight in network.head.classifier.parameters():
            weight.data /= best["temperature"]
        return {"validation": best, "epochs": epochs}

    @torch.no_grad()
    def evaluate(self, samples: Sequence[Sample]) -> dict[str, Any]:
        self._set_training(False)
        rows = [
            (sample, view) for sample in samples for view in View if view is View.POST or has_both_modalities(sample)
        ]
        with self._autocast():
            logits = torch.cat([self._run(batch).logits for batch in chunked(rows, 96)]).float()
        scores: dict[str, Any] = {}
        for view in View:
            if shown := [index for index, row in enumerate(rows) if row[1] is view]:
                predicted = [self._labels[index] for index in logits[shown].argmax(1).tolist()]
                scores[view.value] = classification_scores([view.label(rows[index][0]) for index in shown], predicted)
        whole = [index for index, row in enumerate(rows) if row[1] is View.POST]
        temperature, loss = best_temperature(logits[whole], self._targets(rows)[whole])
        return {"validation_loss": round(loss, 4), "temperature": round(temperature, 3)} | scores

    def _losses(self, batch: Sequence[Sample]) -> dict[str, Tensor]:
        paired = [index for index, sample in enumerate(batch) if has_both_modalities(sample)]
        dropped = [(batch[index], self._random.choice([View.TEXT, View.IMAGE])) for index in paired]
        rows = [(sample, View.POST) for sample in batch] + dropped
        with self._autocast():
            output = self._run(rows)
        targets, head = self._targets(rows), self.network.head
        errors = F.cross_entropy(output.logits.float(), targets, reduction="none")
        losses = {
            "classification": errors[: len(batch)].mean(),
            "exclusive": exclusive_loss(*head.image_projection.projectors())
            + exclusive_loss(*head.text_projection.projectors()),
        }
        if paired:
            losses["contrastive"] = soft_contrastive_loss(
                output.shared_image[paired], output.shared_text[paired], targets[paired], self._pair_weights
            )
            losses["one_modality"] = errors[len(batch) :].mean()
        return losses

    def _targets(self, rows: Sequence[tuple[Sample, View]]) -> Tensor:
        return torch.tensor([self._labels.index(view.label(sample)) for sample, view in rows], device=self.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._use_bf16)

    def _set_training(self, training: bool) -> None:
        self.network.train(training)
        # Cached features must not hold dropout noise, and batch-norm statistics are not saved.
        self.network.image_encoder.backbone.eval()
        self.network.text_encoder.backbone.eval()
