"""The package's HTML templates. Whatever is put in one is escaped."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(loader=PackageLoader("postmood", ""), autoescape=True, undefined=StrictUndefined)


def rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def jpeg_url(jpeg: bytes) -> str:
    """A URL that holds the picture itself, so that a page needs no other file."""
    return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
