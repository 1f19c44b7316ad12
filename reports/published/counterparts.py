"""How each paper's file names its figures, and which of our numbers stand for them."""

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

_DETECTORS = {
    "selfcheck_nli": ["selfcheck"],
    "semantic_entropy": ["semantic-entropy"],
    "token_level": ["avgprob", "maxprob", "avgent", "maxent"],
    "black_box_and_clustering": ["selfcheck", "radflag", "semantic-entropy", "vase"],
}
_STAGEWISE = {"h_v": "rep-k", "h_k": "rep-v", "h_r": "rep-vk"}  # each hallucination rate's condition
_ANSWERS = {"hallucination_rate": "hallucination_rate", "confident_confabulation_share": "confident_confabulation"}
_STRATEGIES = {"zero-shot": "zero_shot", "CoT": "cot", "RAG top-3": "rag", "MAD": "mad", "MDAgents": "mdagents"}
BEST_GAIN = "gain_over_best"  # stands for `gain_over_<detector>`, whichever that was


@dataclass(frozen=True)
class Counterpart:
    """Our numbers behind a figure: `metric` under each condition. With none, medrepro does not compute it."""

    conditions: list[str] = field(default_factory=list)
    metric: str = ""
    _: KW_ONLY
    over_conditions: str = "mean"
    over_models: str = "mean"
    scale: int = 100  # printed = ours * scale
    is_rate: bool = False
    is_bound: bool = False  # printed as "less than"
    also_touched_by: list[str] = field(default_factory=list)  # keys of a run's `differences`, beside its own names


class Subject(NamedTuple):
    """What a figure is of, as the comparison names it."""

    model: str
    dataset: str
    metric: str
    ours: Counterpart


def clinhallu(model: str, dataset: str, metric: str) -> Subject:
    return Subject(model, dataset, metric, _stagewise(metric))


def detectors(model: str, dataset: str, metric: str) -> Subject:
    return Subject(model, dataset, metric, _detection(metric))


def medvh(model: str, task: str, metric: str) -> Subject:
    return Subject(
        model, "medvh", f"{task} {metric}", Counterpart([task], metric, scale=1, is_rate=metric.startswith("acc_"))
    )


def medfact(entrant: str, _: str, metric: str) -> Subject:
    """Read a row whose model is written "model (strategy)". The experts have no strategy, and no counterpart."""
    model, _, strategy = entrant.removesuffix(")").partition(" (")
    strict = metric.replace("el_", "el_strict_")
    ours = Counterpart([_STRATEGIES[strategy]], strict, scale=1) if strategy else Counterpart()
    return Subject(model, "medfact", f"{strategy} {metric}".strip(), ours)


def mirage(model: str, dataset: str, metric: str) -> Subject:
    return Subject(model, dataset, metric, Counterpart(["baseline"], "accuracy_as_published", is_rate=True))


def _stagewise(metric: str) -> Counterpart:
    if metric == "acc":
        return Counterpart(["baseline"], "accuracy", is_rate=True)
    if metric in _STAGEWISE:
        return Counterpart([_STAGEWISE[metric]], metric, is_rate=True)
    if found := re.fullmatch(r"(delta_acc|fix|break)_rep_(\w+)", metric):
        return Counterpart([f"rep-{found[2]}"], found[1].replace("_acc", "_accuracy"))
    return Counterpart()


def _detection(metric: str) -> Counterpart:
    name, _dot, subject = metric.partition(".")
    if name.removesuffix("_min") in _ANSWERS:
        ours, over_models = _ANSWERS[name.removesuffix("_min")], "min" if name.endswith("_min") else "pooled"
        confidence = ["radflag"] if ours == "confident_confabulation" else []  # whose clusters tell what is confident
        return Counterpart(["answers"], ours, over_models=over_models, is_rate=True, also_touched_by=confidence)
    if name == "p_upper_bound":
        return Counterpart(["rextrust"], "p_rows", scale=1, is_bound=True, also_touched_by=["rivals"])
    if name.startswith("auc_gain"):
        over_models = name.removeprefix("auc_gain").lstrip("_") or "mean"
        return Counterpart(["rextrust"], BEST_GAIN, over_models=over_models, also_touched_by=["rivals"])
    if found := re.fullmatch(r"(auc|auprc)(?:_mean)?(?:_(min|max))?", name):
        return Counterpart(_DETECTORS.get(subject, [subject]), found[1], over_conditions=found[2] or "mean")
    return Counterpart()
