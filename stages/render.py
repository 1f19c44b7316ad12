"""Numbers to a report."""

import json
import sys

from medrepro.files.atomic import write_text
from medrepro.files.tables import read_table
from reports import stagewise
from reports.numbers import Numbers
from reports.page import Section, write_pages
from reports.study import study_caveats, study_section
from schemas.data import Manifest
from schemas.report import RenderSettings
from schemas.results import Metrics
from stages import paths


def run() -> None:
    settings = RenderSettings.read(paths.settings("render"))
    metrics = read_table(Metrics, paths.METRICS)
    manifests = [Manifest.read(paths.DATA / name / "manifest.json") for name in settings.datasets]

    caveats, results = ["No protocol ran: the lists in params.yaml are empty."], []
    if settings.stagewise:
        numbers = Numbers(metrics, "stagewise")
        caveats = list(stagewise.caveats(settings.stagewise, settings.models, numbers))
        results = stagewise.sections(settings.stagewise, settings.models, numbers, paths.REPORT)
    first = Section("Read this first", points=caveats + study_caveats(settings, manifests))
    write_pages([first, *results, study_section(settings, manifests)], paths.REPORT)

    by_id = {row.pop("id"): row for row in metrics.iter_rows(named=True)}
    write_text(paths.REPORT / "metrics.json", json.dumps(by_id, indent=1, ensure_ascii=False) + "\n")
    print(f"The report is in {paths.REPORT / 'index.html'}", file=sys.stderr)
