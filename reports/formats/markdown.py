"""The report as Markdown, without examples."""

import re
from pathlib import Path

from medrepro.files.atomic import write_text
from reports.formats.rendering import environment
from reports.glossary import SHARES
from reports.legends import Legends
from reports.page import Chapter, Grid
from reports.summary import Summary


def _escaped(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", re.sub(r"\s+", " ", str(value)))


def write_markdown(summary: Summary, chapters: list[Chapter], legends: Legends, checklist: Grid, folder: Path) -> None:
    jinja = environment({}, finalize=_escaped)
    text = jinja.get_template("report.md.j2").render(summary=summary, chapters=chapters, legends=legends, shares=SHARES)
    write_text(folder / "report.md", text)
    write_text(folder / f"{checklist.name}.md", jinja.get_template("checklist.md.j2").render(grid=checklist))
