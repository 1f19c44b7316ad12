"""The report as Markdown, without examples."""

import re
from pathlib import Path

from medrepro.files.atomic import write_text
from reports.formats.rendering import environment
from reports.page import Chapter


def _escaped(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", re.sub(r"\s+", " ", str(value)))


def write_markdown(chapters: list[Chapter], folder: Path) -> None:
    template = environment({}, finalize=_escaped).get_template("report.md.j2")
    write_text(folder / "report.md", template.render(chapters=chapters))
