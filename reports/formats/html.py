"""One page that holds its own style, script, figures and data, and may load nothing else."""

import base64
import hashlib
from pathlib import Path

from medrepro.files.atomic import write_text
from reports.browser import Browser
from reports.claims import counted
from reports.examples import LONGEST_TEXT
from reports.formats.rendering import TEMPLATES, environment
from reports.glossary import SHARES, definitions
from reports.legends import Legends
from reports.page import Chapter, slug
from reports.provenance import Audits
from reports.summary import Summary


def write_html(
    summary: Summary, chapters: list[Chapter], legends: Legends, audits: Audits, browser: Browser, folder: Path
) -> None:
    def inlined(name: str) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode((folder / f"figures/{name}.svg").read_bytes()).decode()

    jinja = environment({"slug": slug, "inlined": inlined}, autoescape=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    style, *scripts = ((TEMPLATES / name).read_text("utf-8") for name in ("page.css", "audit.js", "browser.js"))
    page = jinja.get_template("index.html.j2").render(
        summary=summary,
        chapters=chapters,
        legends=legends,
        words=definitions("word", "term"),
        shares=SHARES,
        counted=counted,
        audits=audits,
        browser=browser,
        longest_text=LONGEST_TEXT,
        style=style,
        scripts={base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(): script for script in scripts},
    )
    write_text(folder / "index.html", page)
