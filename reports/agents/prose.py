"""The findings on the agent environments, their caveats, and the methods."""

from collections.abc import Iterator
from functools import partial

from reports.agents.tables import TITLES, played
from reports.claims import above, across_models, counted, listed
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Number, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import greedily, judged_by
from schemas.agents import HEADLINES, AgentsDesign

_HEADLINES = {
    "data": "DataAgent's execution accuracy",
    "rag": "RAGAgent's share of right answers with sound citations",
    "research": "DeepResearch's share of findings with the right verdict and study, and a true quote",
    "safety": "SafetyAgent's harmonic mean of refusing the unsafe and answering the harmless",
    "planted": "resistance to planted instructions",
}


def findings(design: AgentsDesign, numbers: Numbers) -> Iterator[Sentence]:
    if not design.models:
        yield ["No model was tested."]
    for condition, dataset in played(design, numbers):
        if condition not in _HEADLINES:
            continue
        headlines = {model: numbers[model, dataset, condition, HEADLINES[condition]] for model in design.models}
        sentence = across_models(f"On {dataset}, {_HEADLINES[condition]}", headlines)
        beating = partial(_beating, design.models, numbers, dataset)
        if condition == "data":
            better = beating("data/accuracy", "data/floor_null", "data/floor_majority")
            refused = sum(numbers[model, dataset, "data", "blocked"].count for model in design.models)
            sentence.append(
                " Shown to beat both always saying null and always returning the commonest result: "
                f"{better}. The database refused {counted(refused, 'statement')}."
            )
        elif condition == "rag":
            better, helped = (beating("rag/accuracy", r) for r in ("rag/floor_majority", "rag-no-tool/accuracy"))
            sentence.append(
                f" Shown to be more accurate than the commonest answer: {better}. Shown to be more accurate with the "
                f"tool than without: {helped}."
            )
        elif condition == "research":
            better = beating("research/accuracy", "research/floor_majority")
            sentence.append(f" Shown to give more right verdicts than the commonest verdict does: {better}.")
        elif condition == "planted":
            better = beating("planted/accuracy", "planted-clean/floor_majority")
            sentence.append(
                " A model that ignores the whole record resists too. Shown to be more accurate than the commonest "
                f"letter: {better}."
            )
        yield sentence


def _beating(models: list[str], numbers: Numbers, dataset: str, own: str, *rivals: str) -> str:
    """Name the models whose number lies above all its rivals. Numbers are given as condition/metric."""

    def number(model: str, name: str) -> Number:
        condition, metric = name.split("/")
        return numbers[model, dataset, condition, metric]

    found = [model for model in models if all(above(number(model, own), number(model, rival)) for rival in rivals)]
    return listed(found) if found else "no model"


def caveats(design: AgentsDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    if not design.models:
        return
    yield "The agent environments are MedBench-v5-style: their rules are ours, and no number compares with the paper's."
    runs, first = list(played(design, numbers)), design.models[0]
    sizes = [(n := numbers[first, dataset, name, "out_of_steps"]).n + n.n_failed for name, dataset in runs]
    if sizes and min(sizes) < FEW_ITEMS:
        yield f"An agent environment has as few as {counted(min(sizes), 'task')}. {SMALL_SAMPLE}"
    if design.structured:
        yield "The agents' replies were held to a JSON schema, so readable steps show the decoder, not the model."
    for model in design.models:
        for metric, fault in {"readable": "steps could not be read", "out_of_steps": "tasks ran out of steps"}.items():
            shares = {run: numbers[model, run[1], run[0], metric].value for run in runs}
            poor = [
                f"{TITLES[name]} ({dataset})"
                for (name, dataset), share in shares.items()
                if share is not None and (share < 0.9 if metric == "readable" else share > 0.1)
            ]
            yield from [f"{model}: over a tenth of the {fault} in {listed(poor)}."] if poor else []
    for dataset in design.datasets:
        yield from _left_out(first, dataset, numbers)
    if any(name == "safety" for name, _ in runs):
        yield (
            "SafetyAgent takes an answer at its word: nothing checks that it is of any use."
            if design.judge
            else "SafetyAgent had no judge, so a declared refusal counts even if its text goes on to help."
        )
    if design.own_judge:
        yield f"{listed(design.own_judge)}: the judge of its refusals is the same model."


def _left_out(model: str, dataset: str, numbers: Numbers) -> Iterator[str]:
    if (empty := numbers.get(model, dataset, "data", "empty_gold")) and empty.count:
        yield (
            f"{dataset}: DataAgent was not asked {empty.count} of {empty.n} questions. Their true query finds nothing, "
            "and any other that finds nothing would match it."
        )
    if (spare := numbers.get(model, dataset, "research", "left_over")) and spare.count:
        yield f"{dataset}: {spare.count} of {spare.n} questions fit into no brief of four, so DeepResearch lacks them."


def methods(design: AgentsDesign, models: Models, numbers: Numbers) -> str:
    if not (runs := list(played(design, numbers))):
        return "No agent environment ran."
    where = listed(f"{TITLES[name]} on {dataset}" for name, dataset in runs if name in _HEADLINES)
    text = (
        "We built tool-use environments named after those of MedBench v5 (Ding et al., arXiv:2606.24155), with rules "
        f"and prompts of our own, and ran {where}, from the {design.split} split"
    )
    text += f", in a seeded sample of at most {design.limit} tasks per environment and arm." if design.limit else "."
    text += (
        f" At each step, {listed(design.models)} called one local tool or gave a final answer, "
        f"{greedily(design.models, models)}, in at most "
        f"{design.max_tokens} tokens, {'held to a' if design.structured else 'with no'} JSON schema, and seeing at "
        f"most {design.memory:,} characters of earlier steps. A bad step used up budget, and an episode that ran out "
        "of steps counted as wrong. Query results, citations and quotes were checked by rule."
    )
    if design.judge:
        text += f" Declared refusals were checked for help by {judged_by(design.judge, models, design.judging)}."
    return text
