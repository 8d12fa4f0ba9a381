"""A results file as one self-contained HTML page."""

import io
from base64 import b64encode
from functools import partial
from pathlib import Path

from PIL import Image

from postmood.core.errors import PostError, PostmoodError
from postmood.core.pages import rendered
from postmood.core.posts import Failure, Post
from postmood.files.cells import images_in
from postmood.files.fetch import Fetcher
from postmood.preprocess.prepare import prepare
from postmood.report.results import Scored, read_results
from postmood.report.summary import Summary, likeliest
from postmood.report.timeline import Timeline

_THUMBNAIL_SIZE = (280, 280)


def html_report(path: Path, timeline: Timeline, fetch: Fetcher | None = None) -> str:
    summary = Summary(timeline)
    for post in read_results(path):
        summary.add(post)
    if not summary.counts and not summary.causes:
        raise PostmoodError(f"{path} has no posts")
    return rendered(
        "report/report.html",
        name=path.name,
        it=summary,
        course=timeline.course(),
        thumbnail=partial(_thumbnail, folder=path.resolve().parent, fetch=fetch),
        likeliest=likeliest,
    )


def _thumbnail(scored: Scored, folder: Path, fetch: Fetcher | None) -> str | None:
    """A data URI, or None if the image is out of reach. It is drawn anew, so it has none of the file's metadata."""
    given = Post(image=images_in(scored.images, folder))
    [post] = fetch([given]) if fetch else [given]
    try:
        pixels = None if isinstance(post, Failure) else prepare(*post.encoded()).pixels
    except PostError:
        return None
    if pixels is None:
        return None
    picture = Image.fromarray(pixels)
    picture.thumbnail(_THUMBNAIL_SIZE)
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}"
