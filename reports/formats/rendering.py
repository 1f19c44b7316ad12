"""The Jinja templates, with what they share."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from medrepro.files.resources import resource

TEMPLATES = resource("reports/templates")


def environment(filters: dict[str, Callable[..., Any]], **options: Any) -> Environment:
    jinja = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    jinja.filters |= filters
    return jinja
