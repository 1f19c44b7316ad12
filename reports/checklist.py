"""The TRIPOD-LLM checklist (Gallifant et al., Nature Medicine 2025), filled in where the study knows the answer.

The topics are our own short words for its items.
"""

from collections.abc import Sequence

from reports.claims import listed
from reports.contrasts import TITLE as CONTRASTS
from reports.headlines import Results
from reports.page import Cell, Chapter, Grid
from reports.provenance import data_methods, model_methods, statistical_methods
from schemas.data import Manifest
from schemas.report import RenderSettings
from schemas.review import RATER_KAPPA

_TOPICS = {
    "1": "Title",
    "2": "Abstract",
    "3a": "Health-care context and rationale",
    "3b": "Target population and intended use",
    "4": "Objectives",
    "5a": "Sources of data",
    "5b": "Description of the data",
    "5c": "Dates of the oldest and newest text",
    "5d": "Preprocessing and quality checks",
    "5e": "Missing, imbalanced and omitted data",
    "6a": "Model, version and last date of training",
    "6b": "Development of the model",
    "6c": "Generation and its settings",
    "6d": "Raw and processed output",
    "6e": "Classification and thresholds",
    "7a": "Metrics of the output's quality",
    "7b": "Relevance of the metrics in deployment",
    "7c": "Outcomes, their calculation and the date of inference",
    "7d": "Assessors and their agreement",
    "7e": "Comparisons",
    "8a": "How text was labelled",
    "8b": "Number of annotators and their agreement",
    "8c": "Annotators' background, or labelling models",
    "9a": "Design of prompts",
    "9b": "Data used to develop prompts",
    "10": "Preprocessing before summarisation",
    "11": "Instruction tuning and alignment",
    "12": "Compute",
    "13": "Ethical approval",
    "14a": "Funding",
    "14b": "Conflicts of interest",
    "14c": "Study protocol",
    "14d": "Registration",
    "14e": "Availability of data",
    "14f": "Availability of code",
    "15": "Patient and public involvement",
    "16a": "Flow of data",
    "16b": "Characteristics of the data",
    "16c": "Development and evaluation data compared",
    "16d": "Numbers in each analysis",
    "17": "Performance",
    "18": "Updating of the model",
    "19a": "Interpretation",
    "19b": "Limitations",
    "19c": "Challenges of the data",
    "19d": "Intended use",
    "19e": "Poor or missing input in use",
    "19f": "What users must do and know",
    "19g": "Next steps",
}
_YOURS = "For the authors to fill in"

Answer = tuple[str, str]  # what the study knows, and what the authors must add


def checklist(
    settings: RenderSettings,
    manifests: list[Manifest],
    chapters: Sequence[Chapter],
    results: Sequence[Results],
    usage: str,
) -> Grid:
    """Fill in the checklist. The first `chapters` are those of `results`, and `usage` counts the calls."""
    answers = _of_data(manifests) | _of_study(settings, chapters, results) | {"12": (usage, "hardware, time and cost")}
    rows = []
    for item, topic in _TOPICS.items():
        known, lacking = answers.get(item, ("", ""))
        status = _YOURS if not known else f"{_YOURS}: {lacking}" if lacking else "Filled in"
        rows.append([Cell(item), Cell(topic), Cell(known), Cell(status)])
    caption = "TRIPOD-LLM checklist. Check each answer against the guideline's own wording."
    return Grid(caption, ["Item", "Topic", "From the study", "Status"], rows, "tripod-llm")


def _of_data(manifests: list[Manifest]) -> dict[str, Answer]:
    flow = " ".join(
        f"{m.dataset}: {m.source_rows:,} source rows, {m.rejects:,} rejected, {m.unsampled:,} outside the sample, and "
        f"{listed(f'{count:,} {split}' for split, count in m.items.items())} items."
        for m in manifests
    )
    terms = " ".join(
        f'{m.dataset}: licence "{m.terms.licence}", access {m.terms.access}, '
        f"{'' if m.terms.redistributable else 'not '}redistributable."
        for m in manifests
    )
    checks = "Each row was checked on ingest, and is an item, a reject with its cause, or outside the seeded sample."
    return {
        "5a": (" ".join(map(data_methods, manifests)), "why these data"),
        "5b": (f"{flow} The report's data cards give the distribution of answers.", "languages and origin"),
        "5d": (f"{checks} Images became 8-bit RGB.", "any preprocessing before that"),
        "5e": (f"{flow} A failed call is left out of n and counted; an unreadable reply stays in n.", ""),
        "14e": (terms, "where readers can get them"),
        "16a": (flow, "the flow of patients, if these are their data"),
        "16d": ("Each number has its n, clusters, failed calls and unreadable replies in numbers.csv.", ""),
    }


def _of_study(settings: RenderSettings, chapters: Sequence[Chapter], results: Sequence[Results]) -> dict[str, Answer]:
    methods = {each.protocol: chapter.methods for each, chapter in zip(results, chapters, strict=False)}
    protocols, tuned = " ".join(methods.values()), methods.get("finetune", "")
    compared = " ".join(chapter.methods for chapter in chapters if chapter.title == CONTRASTS)
    numbers = [number for each in results for number in each.numbers.by_id.values()]
    judges = sorted({judge for number in numbers if number.judge for judge in number.judge.split(", ")})
    judged = f"Replies were judged by {listed(judges)}." if judges else "Replies were scored by rule, with no judge."
    endings = ("_judge_kappa", RATER_KAPPA)
    kappas = [f"{number.id} is {number}" for number in numbers if number.id.endswith(endings)]
    judged += f" Raters labelled some of them: {listed(kappas)}." if kappas else ""
    metrics = " ".join(
        f"{each.title}: {listed(sorted(names))}."
        for each in results
        if (names := {name[2] for model in each.models for name in each.headlines_of(model, each.numbers)})
    )
    findings = [
        "".join(p if isinstance(p, str) else f"{p.text} {p.detail}" for p in s) for c in chapters for s in c.findings
    ]
    variants = [f"{name} has those in {model.prompts}." for name, model in settings.models.items() if model.prompts]
    return {
        "6a": (model_methods(settings), "each model's last date of training"),
        "6b": (tuned, "how the models' makers developed them"),
        "6c": (f"{protocols} The seed was {settings.seed}.", ""),
        "6d": ("Every raw reply is stored as text, beside what it was read as. `medrepro audit` shows both.", ""),
        "7a": (f"The headline metrics are these. {metrics}" if metrics else "", ""),
        "7c": (statistical_methods(settings), "the dates of calls to hosted models"),
        "7d": (judged, "the raters' qualifications" if kappas else "any human assessors" if judges else ""),
        "7e": (
            f"The report's findings compare models by paired differences. {compared}".strip(),
            "any comparison with people",
        ),
        "8c": (judged, "who labelled the data sets"),
        "9a": (" ".join(["`medrepro audit` names each prompt by its hash.", *variants]), "how prompts were chosen"),
        "11": (tuned, ""),
        "14f": (
            "The study ran with medrepro, which is under the Apache-2.0 licence.",
            "where readers can get the study's pack",
        ),
        "17": (" ".join(findings), ""),
        "19b": (
            " ".join(caveat for chapter in chapters for caveat in chapter.caveats),
            "those that the study cannot see",
        ),
    }
