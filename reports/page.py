"""A report as plain data, and its two renderings. All text is escaped on the way out."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from medrepro.files.atomic import write_text


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # set smaller: an interval, a count
    number_id: str = ""


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Figure:
    name: str  # figures/<name>.svg, .pdf and .png
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    points: list[str] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


def _markdown(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))


def write_pages(sections: list[Section], folder: Path) -> None:
    jinja = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for name, environment in {"index.html": jinja, "report.md": jinja.overlay(finalize=_markdown)}.items():
        write_text(folder / name, environment.get_template(f"{name}.j2").render(sections=sections))
