"""The model goes on from stages that it is given: the reference's, or a control's."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case, read_cases
from schemas.data import in_sample_order
from schemas.stagewise import InterveneSettings, Traces
from stages.stagewise.tracing import Trace, kept_references, read_traces, trace_rows
from stages.stagewise.writing import Job, write_traces

# Whose text each given stage is: the item's reference, the model's own baseline, or another item's reference.
GIVEN = {
    "rep-v": {"visual": "reference"},
    "rep-k": {"visual": "own", "knowledge": "reference"},
    "rep-vk": {"visual": "reference", "knowledge": "reference"},
    "own-vk": {"visual": "own", "knowledge": "own"},
    "other-vk": {"visual": "other", "knowledge": "other"},
    "no-image": {},
}


def run(dataset: str, model: str) -> None:
    settings = InterveneSettings.read(paths.settings("intervene", model))
    out = paths.stagewise(dataset, model, "intervene")
    cases, references = read_cases(dataset), kept_references(dataset)
    baseline = read_traces(paths.stagewise(dataset, model, "trace") / "traces.parquet")
    others = other_items({item_id: cases[item_id] for item_id in references}, settings.seed)

    jobs, traces = [], {}
    for item_id, reference in references.items():
        case = cases[item_id]
        sources = {"reference": reference, "own": baseline[item_id, "baseline"]}
        if item_id in others:
            sources["other"] = references[others[item_id]]
        for condition in settings.conditions:
            if not set(GIVEN[condition].values()) <= set(sources):
                continue  # no kept item has another image, so the control is undefined
            given = {stage: sources[owner].text(stage) for stage, owner in GIVEN[condition].items()}
            asked_anyway = settings.authors_prompts and sources["own"].status != "failed"
            if all(given.values()) or asked_anyway or settings.model.is_imported:
                jobs.append(Job(replace(case, pictures=()) if condition == "no-image" else case, condition, given))
            else:  # the baseline lacks a stage to hand over, and this trace shares its fate
                traces[item_id, condition] = Trace(sources["own"].status, reply_keys=sources["own"].reply_keys)
    traces |= write_traces(settings, jobs, out / "replies.parquet")
    write_table(Traces, trace_rows(traces), out / "traces.parquet")


def other_items(cases: Mapping[str, Case], seed: int) -> dict[str, str]:
    """Pair each item with the nearest earlier one on another image, so that a larger limit changes no pair."""
    order = in_sample_order(cases, seed)
    other = next((item_id for item_id in order if cases[item_id].group != cases[order[0]].group), None)
    if other is None:
        return {}
    others = {order[0]: other}
    for before, item_id in pairwise(order):
        others[item_id] = before if cases[before].group != cases[item_id].group else others[before]
    return others
