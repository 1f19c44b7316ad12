"""Numbers to a report."""

import json
import shutil
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from medrepro.files.atomic import write_text
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from reports.browser import Browser
from reports.checklist import checklist
from reports.citations import citations
from reports.comparison import comparison_section
from reports.contrasts import contrast_chapter
from reports.formats.html import write_html
from reports.formats.latex import write_latex
from reports.formats.markdown import write_markdown
from reports.formats.spreadsheets import write_spreadsheets
from reports.headlines import Tables
from reports.imported import with_file_hashes
from reports.legends import Legends
from reports.measured import with_judge
from reports.page import Chapter, with_names
from reports.part import Part
from reports.plain import plain_part
from reports.profile import profile_chapter
from reports.provenance import Audits, sent_otherwise, study_methods
from reports.repeats import repeat_chapter
from reports.review import with_reviews
from reports.slices import slice_chapter
from reports.study import study_caveats, study_section
from reports.summary import summarise
from reports.usage import read_usage, refusal_caveats, usage_in_words, usage_sections
from schemas.comparison import OWN, Comparison
from schemas.data import Manifest
from schemas.profile import PROFILE
from schemas.report import RenderSettings
from schemas.results import Curves, Metrics
from stages.score.comparing import Comparer


def run() -> None:
    write_report(RenderSettings.read(paths.settings("render")), paths.REPORT, private=False)


def write_report(settings: RenderSettings, folder: Path, *, private: bool) -> None:
    """Write the report anew. Only a private report has examples from data that may not be redistributed."""
    metrics, curves = read_table(Metrics, paths.METRICS), read_table(Curves, paths.CURVES)
    settings, comparison = with_file_hashes(settings, paths.RUNS), read_table(Comparison, paths.COMPARISON)
    manifests = [Manifest.read(paths.DATA / name / "manifest.json") for name in settings.datasets]
    if folder.exists():
        shutil.rmtree(folder)
    if private:
        write_text(folder / ".gitignore", "*\n")  # whatever becomes of the study's own

    audits = Audits(settings, manifests)
    browser = Browser(paths.DATA, paths.RUNS, manifests, settings.seed, private=private)
    chapters, results = [], []
    parts: dict[str, Part[Any]] = {name: import_module(f"reports.{name}").PART for name in settings.designs}
    designs = {name: parts[name].design.model_validate(values) for name, values in settings.designs.items()}
    designs |= settings.plain
    comparer = Comparer(metrics.select("protocol", "dataset", "model").unique().iter_rows(), settings.seed)
    tables = Tables(
        metrics=metrics,
        curves=curves,
        comparison=comparison,
        contrasts=settings.contrasts,
        subtract=comparer.difference,
    )
    for protocol, design in designs.items():
        part = parts.get(protocol) or plain_part(protocol)
        results.append(found := tables.results(protocol, part, design.models))
        chapter = part.chapter(design, settings.models, found.numbers, folder)
        chapter = with_reviews(chapter, found.numbers, found.label, paths.RUNS)
        chapter = with_judge(chapter, protocol, found.numbers, settings, tables)
        asked = dict.fromkeys(filter(None, [*design.models, *part.roles(design).values()]))
        sent = sent_otherwise(m for name in asked if name in settings.models for m in settings.models[name].voters)
        chapters.append(replace(chapter, methods=" ".join(filter(None, [chapter.methods, sent, found.sizes()]))))
        audits.add(protocol, design, part.roles(design), found.every_number)
        browser.add(protocol, part, design, settings.trained_on)
    every_number = [number for found in results for number in found.every_number]

    if settings.contrasts:
        chapters.append(contrast_chapter(settings.contrasts, results, folder))
    if settings.slices and results:
        chapters.append(slice_chapter(settings.slices, results, folder))
    if settings.repeats > 1:
        chapters.append(repeat_chapter(settings.repeats, results))
    tested = list(dict.fromkeys(model for design in designs.values() for model in design.models))
    profile = tables.results(PROFILE, plain_part(PROFILE, "percent"), tested)
    if profile.numbers.by_id:
        every_number += profile.every_number
        chapters.append(profile_chapter(settings.profile, tested, {n.id: n for n in every_number}, results))
        audits.add_profile(settings.profile, tested, profile.every_number)

    caveats = [] if chapters else ["No protocol ran: the lists in params.yaml are empty."]
    if metrics["n_failed"].sum():
        caveats.append("Some calls failed. Their items are left out of n, and counted beside each number.")
    usage = read_usage(paths.RUNS, settings.models)
    caveats += [*refusal_caveats(usage), *study_caveats(settings, manifests)]
    ran = [protocol for protocol in [*designs, OWN] if protocol in comparison["protocol"]]
    sections = [comparison_section(comparison, ran)] if ran else []
    sections += [study_section(settings, manifests), *usage_sections(usage, settings.prices)]
    chapters = with_names([*chapters, Chapter("The study", [], caveats, sections, study_methods(settings, manifests))])

    summary = summarise(results, settings, comparison, ran)
    by_id = {row.pop("id"): row for row in metrics.iter_rows(named=True)}
    write_text(folder / "metrics.json", json.dumps(by_id, indent=1, ensure_ascii=False) + "\n")
    legends = Legends(audits.content["numbers"], audits.content["contrasts"])
    cited = citations(filter(None, (part.paper for part in parts.values())), manifests)
    write_latex(summary, chapters, legends, every_number, cited, folder)
    write_spreadsheets(chapters, metrics, folder)
    filled = checklist(settings, manifests, chapters, results, usage_in_words(usage))
    write_markdown(summary, chapters, legends, filled, folder)
    write_html(summary, chapters, legends, audits, browser, folder)
    print(f"The report is in {folder / 'index.html'}", file=sys.stderr)
