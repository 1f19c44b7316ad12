"""A description of a pack for archives, as an RO-Crate (https://w3id.org/ro/crate/1.1)."""

import json
from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from medrepro.study.protocols import running
from schemas import pack as layout
from schemas.params import Params

_FILES = {
    layout.MANIFEST: ("The hash of every file, and the models' pins", "application/json"),
    layout.PARAMS: ("The study's settings", "application/json"),
    layout.NUMBERS: ("Every number, with its interval and n", "application/vnd.apache.parquet"),
    f"{layout.REPORT}/index.html": ("The report, which opens in a browser", "text/html"),
}
_FOLDERS = {
    layout.REPORT: "The report's tables, figures and methods",
    layout.DATA: "The items of the data sets that are inside",
    layout.RUNS: "The records of the models' replies",
    layout.FILES: "Files about a data set's rows",
    layout.OWN: "The study's own prompts and code",
}


def crate(params: Params, members: Iterable[str], published: date) -> bytes:
    """Describe the pack's files, and the data sets that it rests on. It names no author, as the study knows none."""
    folders = sorted({member.partition("/")[0] for member in members} & _FOLDERS.keys())
    parts: list[dict[str, Any]] = [
        *(
            {"@id": name, "@type": "File", "name": about, "encodingFormat": kind}
            for name, (about, kind) in _FILES.items()
        ),
        *({"@id": f"{name}/", "@type": "Dataset", "name": _FOLDERS[name]} for name in folders),
    ]
    sources = [
        {"@id": f"#data-{quote(name)}", "@type": "CreativeWork", "name": f"{name}: {entry.terms.title}"}
        | {"license": entry.terms.licence, "description": entry.terms.citation or "No citation was given."}
        for name, entry in params.datasets.items()
    ]
    software = {"@id": "#medrepro", "@type": "SoftwareApplication", "name": "medrepro", "version": version("medrepro")}
    root = {
        "@id": "./",
        "@type": "Dataset",
        "name": f"A medrepro study of {', '.join(params.datasets)}",
        "description": f"The protocols {', '.join(running(params))}. `medrepro replay` derives its numbers again.",
        "datePublished": published.isoformat(),
        "license": "The rows of each data set, and replies that quote them, are under that data set's licence.",
        "mainEntity": {"@id": f"{layout.REPORT}/index.html"},
        "hasPart": _links(parts),
        "isBasedOn": _links(sources),
        "mentions": _links([software]),
    }
    about = {"@id": layout.CRATE, "@type": "CreativeWork", "about": {"@id": "./"}}
    graph = [about | {"conformsTo": {"@id": "https://w3id.org/ro/crate/1.1"}}, root, *parts, *sources, software]
    text = json.dumps(
        {"@context": "https://w3id.org/ro/crate/1.1/context", "@graph": graph}, indent=2, ensure_ascii=False
    )
    return f"{text}\n".encode()


def _links(entities: Iterable[dict[str, Any]]) -> list[dict[str, str]]:
    return [{"@id": entity["@id"]} for entity in entities]
