"""HTML pages that need no other file, with all text escaped."""

import base64
from typing import Any

import jinja2

from wgan.runtime.text import figure


def render(package: str | None, template: str, **values: Any) -> bytes:
    """Renders a package's template, which may extend page.html."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(str(name), ".") for name in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": figure, "count": lambda value: f"{value:,}"}
    return environment.get_template(template).render(**values).encode(errors="backslashreplace")


def address(kind: str, content: bytes) -> str:
    """Returns an image as a data URL."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
