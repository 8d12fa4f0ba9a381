"""The package's HTML templates. Whatever is put in one is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(loader=PackageLoader("postmood", ""), autoescape=True, undefined=StrictUndefined)


def rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
