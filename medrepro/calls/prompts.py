"""Prompts are Jinja files beside the code that sends them. Values go in as text and are never evaluated."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


class Prompts:
    def __init__(self, folder: Path) -> None:
        self._jinja = Environment(
            loader=FileSystemLoader(folder),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )

    def __call__(self, name: str, /, **values: object) -> str:
        return self._jinja.get_template(f"{name}.j2").render(values).strip()
