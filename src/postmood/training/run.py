"""`postmood train`, from the data to a published checkpoint."""

from dataclasses import asdict, replace
from pathlib import Path

from postmood.checkpoint import Manifest, safe_name
from postmood.errors import PostmoodError
from postmood.network.encoders import ImageEncoder, tokenizer_json
from postmood.network.sources import describe_encoder, encoder_folder
from postmood.preprocess.tokens import TextTokenizer
from postmood.storage import is_taken, published
from postmood.training.datasets import TEST, TRAIN, VALIDATION, label_order, read_examples, with_validation_split
from postmood.training.features import read_samples
from postmood.training.recipe import Recipe
from postmood.training.trainer import Trainer


def train(
    data: Path, output: Path, recipe: Recipe, labels: list[str] | None = None, split_folder: Path | None = None
) -> Manifest:
    """Train on `data` and write the checkpoint to the new folder `output`. Test posts are never opened."""
    if is_taken(output):
        raise PostmoodError(f"{output} already exists; name a new folder for the model")
    # Entered first, so that an output which cannot be written is found before the hours of work.
    with published(output, overwrite=False) as draft:
        draft.mkdir()
        return _train_into(draft, data, recipe, labels, split_folder)


def _train_into(
    folder: Path, data: Path, recipe: Recipe, labels: list[str] | None, split_folder: Path | None
) -> Manifest:
    examples = with_validation_split(read_examples(data, split_folder), recipe.seed)
    examples = [example for example in examples if example.split != TEST]
    labels, ordered = label_order(examples, labels)
    manifest = untrained_manifest(safe_name(folder.name), labels, recipe)
    tokenize = TextTokenizer(tokenizer_json(encoder_folder(recipe.text_encoder)), recipe.text_length)
    samples = read_samples(examples, tokenize, manifest.image_side)
    splits = {name: [sample for sample in samples if sample.example.split == name] for name in (TRAIN, VALIDATION)}
    trainer = Trainer(manifest, recipe, tokenize, ordered_labels=ordered)
    metrics = trainer.fit(splits[TRAIN], splits[VALIDATION])
    provenance = {
        "data": data.resolve().name,
        "posts": {name: len(split) for name, split in splits.items()},
        "ordered_labels": ordered,
        "device": trainer.device.type,
        "recipe": asdict(recipe),
    }
    manifest = replace(manifest, training=provenance, metrics=metrics)
    manifest.save(folder)
    trainer.network.save(folder)
    return manifest


def untrained_manifest(name: str, labels: list[str], recipe: Recipe) -> Manifest:
    image_encoder = ImageEncoder(encoder_folder(recipe.image_encoder), recipe.feature_width, pretrained=False)
    return Manifest(
        name=name,
        labels=labels,
        image_encoder=describe_encoder(recipe.image_encoder, recipe.image_lora_rank),
        text_encoder=describe_encoder(recipe.text_encoder, recipe.text_lora_rank),
        image_side=image_encoder.side,
        image_patches=image_encoder.patches,
        text_length=recipe.text_length,
        feature_width=recipe.feature_width,
    )
