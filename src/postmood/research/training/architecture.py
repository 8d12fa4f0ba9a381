"""The manifest of a model that is about to be trained."""

from dataclasses import fields, replace
from typing import Any

from postmood.core.checkpoint import FORMAT_VERSION, EncoderSource, Manifest
from postmood.core.errors import PostmoodError
from postmood.network.encoders import ImageEncoder
from postmood.network.sources import describe_encoder, encoder_folder
from postmood.research.training.recipe import FULL, LORA, Recipe

# A run that starts from a text model may build any head, and add an image encoder, around these.
_TEXT_SETTINGS = ("text_encoder", "text_layers", "ocr_token", "feature_width", "text_length")
# These are about one run's own data and parent, and are not passed on.
_OWN_SETTINGS = ("draws", "keep_text_judge")


def untrained_manifest(name: str, labels: list[str], recipe: Recipe, parent: Manifest | None = None) -> Manifest:
    """With a `parent`, its architecture, and room for whatever else the recipe tunes."""
    if recipe.keep_text_judge and not (parent and parent.labels == labels):
        raise PostmoodError("keep_text_judge needs --from, with a model that has the same labels")
    if parent is None:
        fresh = _from_recipe(recipe)
    else:
        for setting, value in _architecture(parent).items():
            if getattr(recipe, setting) != value and (parent.image_encoder or setting in _TEXT_SETTINGS):
                raise PostmoodError(f"{parent.name} has {setting} = {value}, which a recipe cannot change")
        fresh = parent if parent.image_encoder else _from_recipe(recipe, parent)
    return replace(
        fresh,
        name=name,
        labels=labels,
        image_encoder=_tuned(fresh.image_encoder, recipe.image_tuning, recipe.lora_rank),
        text_encoder=_tuned(fresh.text_encoder, recipe.text_tuning, recipe.lora_rank),
        ocr_setting=recipe.ocr_setting,
        has_lexicon=recipe.lexicon,
        scripts=None,
        training={},
        metrics={},
    )


def settings_of(manifest: Manifest) -> dict[str, Any]:
    """The recipe that made a checkpoint, as a start for training it further."""
    stored = manifest.training.get("recipe", {})
    names = {field.name for field in fields(Recipe)} - set(_OWN_SETTINGS)
    return {name: value for name, value in stored.items() if name in names} | _architecture(manifest)


def _architecture(manifest: Manifest) -> dict[str, Any]:
    names = ("head", "reads_text", "reads_ocr", "ocr_token", "feature_width", "text_length")
    settings = {name: getattr(manifest, name) for name in names} | {"reads_image": bool(manifest.image_encoder)}
    if image := manifest.image_encoder:
        settings |= {"image_encoder": image.name, "image_pooled": image.pooled}
    if text := manifest.text_encoder:
        settings |= {"text_encoder": text.name, "text_layers": -1 if text.layers is None else text.layers}
    return settings


def _from_recipe(recipe: Recipe, text_model: Manifest | None = None) -> Manifest:
    image, text, side, patches = None, None, 1, 1
    if recipe.reads_image:
        image = replace(describe_encoder(recipe.image_encoder), pooled=recipe.image_pooled)
        encoder = ImageEncoder(
            encoder_folder(image.name, image.revision), image, recipe.feature_width, pretrained=False
        )
        side, patches = encoder.side, encoder.patches
    if recipe.reads_text or recipe.reads_ocr:
        layers = None if recipe.text_layers < 0 else recipe.text_layers
        text = text_model.text_encoder if text_model else replace(describe_encoder(recipe.text_encoder), layers=layers)
    return Manifest(
        name="",
        labels=[],
        image_encoder=image,
        text_encoder=text,
        image_side=side,
        image_patches=patches,
        text_length=recipe.text_length,
        feature_width=recipe.feature_width,
        head=recipe.head,
        reads_text=recipe.reads_text,
        reads_ocr=recipe.reads_ocr,
        ocr_token=recipe.ocr_token,
        format_version=text_model.format_version if text_model else FORMAT_VERSION,
    )


def _tuned(source: EncoderSource | None, tuning: str, rank: int) -> EncoderSource | None:
    if source and tuning == LORA:
        return replace(source, lora_rank=source.lora_rank or rank)
    return replace(source, fully_tuned=True) if source and tuning == FULL else source
