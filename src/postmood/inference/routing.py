"""Choosing which of several models answers a post."""

from collections.abc import Sequence

from postmood.core.checkpoint import Manifest
from postmood.core.errors import PostError
from postmood.preprocess.prepare import PreparedPost
from postmood.preprocess.scripts import BENGALI, holds_bengali


def model_for(post: PreparedPost, manifests: Sequence[Manifest]) -> int:
    """The first model that reads the post's script. One that reads every script gives way to a specialist in it."""
    if len(manifests) == 1 and manifests[0].scripts is None:
        return 0
    able = [number for number, manifest in enumerate(manifests) if manifest.reads_script(post.script)]
    if not able:
        raise PostError(f"the post is mostly in the {post.script} script, which no loaded model reads")
    # A Bengali meme is often posted with a few words of English.
    script = BENGALI if holds_bengali(post.ocr_text or "") else post.script
    able = [number for number in able if manifests[number].reads_script(script)] or able
    if script is None:
        return able[0]
    specialists = (n for n in able if manifests[n].scripts is not None or manifests[n].main_script == script)
    return next(specialists, able[0])
