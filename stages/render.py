"""Numbers to a report."""

import json
import sys

from medrepro.files.atomic import write_text
from medrepro.files.tables import read_table
from reports import detection, stagewise, traps
from reports.numbers import Numbers
from reports.page import Section, write_pages
from reports.study import study_caveats, study_section
from schemas.data import Manifest
from schemas.report import RenderSettings
from schemas.results import Curves, Metrics
from stages import paths

_PARTS = {"stagewise": stagewise, "detection": detection, "traps": traps}


def run() -> None:
    settings = RenderSettings.read(paths.settings("render"))
    metrics, curves = read_table(Metrics, paths.METRICS), read_table(Curves, paths.CURVES)
    manifests = [Manifest.read(paths.DATA / name / "manifest.json") for name in settings.datasets]

    caveats, results = [], []
    for protocol, part in _PARTS.items():
        if design := getattr(settings, protocol):
            numbers = Numbers(metrics, curves, protocol)
            caveats += part.caveats(design, settings.models, numbers)
            results += part.sections(design, settings.models, numbers, paths.REPORT)
    if not results:
        caveats.append("No protocol ran: the lists in params.yaml are empty.")
    if metrics["n_failed"].sum():
        caveats.append("Some calls failed. Their items are left out of n, and counted beside each number.")
    first = Section("Read this first", points=list(dict.fromkeys(caveats + study_caveats(settings, manifests))))
    write_pages([first, *results, study_section(settings, manifests)], paths.REPORT)

    by_id = {row.pop("id"): row for row in metrics.iter_rows(named=True)}
    write_text(paths.REPORT / "metrics.json", json.dumps(by_id, indent=1, ensure_ascii=False) + "\n")
    print(f"The report is in {paths.REPORT / 'index.html'}", file=sys.stderr)
