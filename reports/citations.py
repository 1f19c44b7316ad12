"""What a study should cite, as BibTeX entries."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version

from medrepro.files.resources import resource
from reports.formats.tex import tex
from schemas.data import Manifest


@dataclass(frozen=True, kw_only=True)
class Citation:
    key: str
    name: str  # of what is cited, for the sentence that cites it
    entry: str


def citations(papers: Iterable[tuple[str, str]], manifests: Iterable[Manifest]) -> list[Citation]:
    """List medrepro, the protocols' `papers`, each as its name and key, and the data sets that have a citation."""
    entries = resource("reports/references.bib").read_text("utf-8").strip().split("\n\n")
    known = {re.split("[{,]", entry)[1]: entry for entry in entries}
    known["medrepro"] = known["medrepro"].replace(",\n", f",\n  note = {{Version {version('medrepro')}}},\n", 1)
    found = [Citation(key=key, name=name, entry=known[key]) for name, key in [("medrepro", "medrepro"), *papers]]
    for manifest in (manifest for manifest in manifests if manifest.terms.citation):
        own = manifest.source == "table"
        key, name = (f"data-{manifest.dataset}", manifest.dataset) if own else (manifest.source, manifest.terms.title)
        as_given = f"@misc{{{key},\n  key = {{{tex(name)}}},\n  note = {{{_balanced(manifest.terms.citation)}}}\n}}"
        found.append(Citation(key=key, name=name, entry=known.get(key, as_given)))
    return list({citation.key: citation for citation in found}.values())


def _balanced(text: str) -> str:
    """Escape a text for BibTeX, which counts even escaped braces."""
    return tex(text.replace("{", "(").replace("}", ")"))
