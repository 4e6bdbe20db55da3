"""Where the page's files are, and the templates among them."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from limitlab_dashboard import text


def asset(name: str) -> Path:
    """A file or folder of ``assets/``: the packaged one, else the checkout's."""
    package = Path(__file__).parent
    packaged = package / "_assets"
    return (packaged if packaged.is_dir() else package.parents[1] / "assets") / name


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(asset("web/templates")),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(rich=text.rich, number=text.number)


def render(template: str, /, **context: Any) -> Markup:
    """Fill a template. Values are escaped, unless they pass through the ``rich`` filter."""
    return Markup(TEMPLATES.get_template(template).render(context))
