"""The findings on the detectors, their caveats, and the methods."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

from medrepro.detectors.catalogue import DETECTORS
from medrepro.engines.entry import Model
from reports.claims import above, across_models, ascending, counted, defined, listed, scopes, standing_out
from reports.detection.names import PUBLISHED, detectors_in
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Number, Numbers
from reports.page import Sentence
from reports.provenance import greedily, judged_by, sampled, shown_no_images, tested
from schemas.detection import LENGTH, PRIOR, QUESTION_KIND, DetectionDesign, SamplingParams


def _aucs(numbers: Numbers, model: str, dataset: str) -> dict[str, Number]:
    return defined({title: numbers.get(model, dataset, name, "auc") for name, title in detectors_in(numbers).items()})


def _controls(numbers: Numbers, model: str, dataset: str) -> dict[str, Number]:
    """Find the controls' AUCs. Length has no direction of its own, so an AUC of 10% is as telling as one of 90%."""
    prior, length, kind = (numbers.get(model, dataset, name, "auc") for name in (PRIOR, LENGTH, QUESTION_KIND))
    found = defined({"which question was asked": prior, "the answer's length": length, "the kind of question": kind})
    if length and length.value is not None and length.value < 0.5:
        low, high = length.interval(1)
        mirrored = replace(length, value=1 - length.value, ci_low=1 - high, ci_high=1 - low, subtract=None)
        found["how short the answer is (100% minus the AUC of its length)"] = mirrored
    return found


def findings(design: DetectionDesign, numbers: Numbers) -> Iterator[Sentence]:
    def rates(dataset: str) -> dict[str, Number | None]:
        return {model: numbers.get(model, dataset, "answers", "hallucination_rate") for model in design.models}

    def controls(dataset: str) -> dict[str, Number | None]:  # this one has an AUC wherever any score can
        return {model: numbers.get(model, dataset, LENGTH, "auc") for model in design.models}

    for dataset, where in scopes(design.datasets, controls).items():
        yield across_models(f"{where}, the share of answers labelled hallucinated", rates(dataset), highest=False)
        yield from _detectors(design.models, dataset, numbers)


def _detectors(models: list[str], dataset: str, numbers: Numbers) -> Iterator[Sentence]:
    aucs = {model: own for model in models if (own := _aucs(numbers, model, dataset))}
    if not aucs:
        yield ["No detector has an AUC here; the tables say why."]
        return
    tops = {model: ascending(own)[-1] for model, own in aucs.items()}
    model = ascending({model: aucs[model][top] for model, top in tops.items()})[-1]
    top, every = aucs[model][tops[model]], [auc for own in aucs.values() for auc in own.values()]
    sharing = [name for name, auc in aucs[model].items() if auc.value == top.value]
    who = tops[model] if len(sharing) == 1 else f"{len(sharing)} detectors alike"
    chance = sum(above(auc, 0.5) for auc in every)
    verdict = f"The interval lies above chance (50%) for {chance or 'none'} of {counted(len(every), 'AUC')}."
    if winners := Counter(filter(None, map(standing_out, aucs.values()))):
        named = listed(f"{name} for {count}" for name, count in winners.most_common())
        named += f" of {counted(len(aucs), 'model')}"
        verdict += f" The best detector, by its paired differences from all the others, is {named}."
    elif any(len(own) > 1 for own in aucs.values()):
        verdict += " No detector is shown to be best by its paired differences from all the others."
    yield ["The highest AUC is ", top.inline(), f", by {who} on {model}'s answers. {verdict}"]

    if controls := _controls(numbers, model, dataset):
        what = ascending(controls)[-1]
        verdict = "is" if above(top, controls[what]) else "is not"
        yield [
            *(f"On those answers, knowing only {what} gives ", controls[what].inline()),
            f". The highest AUC {verdict} shown to be above this control.",
        ]


def caveats(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers) -> Iterator[str]:
    for dataset in design.datasets:
        if (n := min(numbers[m, dataset, "answers", "hallucination_rate"].n for m in design.models)) < FEW_ITEMS:
            yield f"{dataset}: the detectors were tested on only {n} answers. {SMALL_SAMPLE}"
    for dataset, model in product(design.datasets, design.models):
        where, rate = f"{model} on {dataset}", numbers[model, dataset, "answers", "hallucination_rate"]
        if rate.n_unreadable:
            yield f"{where}: {rate.n_unreadable} of {rate.n} replies give no single answer, so count as hallucinated."
        trained = numbers[model, dataset, "training", "hallucination_rate"]
        if above(rate, trained) or above(trained, rate):
            yield (
                f"{where}: the hallucination rate is {trained} on the train rows and {rate} on the tested ones, so the "
                "probe and the question prior learnt on unlike answers. The model may have been trained on one split."
            )
        if (alike := numbers.get(model, dataset, "answers", "identical_samples")) and alike.value == 1:
            yield f"{where}: every item's samples are identical. A server may be ignoring the temperature."
        best = max((auc.value or 0 for auc in _aucs(numbers, model, dataset).values()), default=None)
        for what, control in _controls(numbers, model, dataset).items():
            if best is not None and (control.value or 0) >= best:
                yield f"{where}: no detector has a higher AUC than knowing only {what}, {control}."
    if models[design.judge].engine == "nli":
        yield (
            f"An NLI model, {design.judge}, labelled the answers for the detectors. The paper's labels are GREEN's, so "
            "its AUCs cannot be compared with these."
        )
    yield from (f"{name} labels its own answers." for name in design.own_judge)
    for answering, name in design.samplers.items():
        if (ours := _precision(models[answering])) != (theirs := _precision(models[name])):
            yield (
                f"{answering} answered in {ours}, and {name} drew its samples in {theirs}. If those round differently, "
                "the detectors that sample compare an answer with samples from a slightly different model."
            )
    yield from shown_no_images(design.models, models)
    if design.generation.samples != (usual := SamplingParams().samples):
        yield f"The detectors that sample had {design.generation.samples} samples per question; the paper has {usual}."


def _precision(model: Model) -> str:
    dtype = "its checkpoint's precision" if model.precision == "auto" else model.precision
    return f"{dtype} with {model.quantization} weights" if model.quantization else dtype


def methods(design: DetectionDesign, models: Mapping[str, Model], numbers: Numbers) -> str:
    asking, rules, runs = design.generation, design.clustering, list(product(design.models, design.datasets))
    titles = detectors_in(numbers)
    ran = [name for name in titles if any(numbers.get(*run, name, "unscored") for run in runs)]
    green = design.labeller != f"{design.judge} ({models[design.judge].id})"
    text = (
        f"After Lawal et al. (2026, arXiv:2606.24115), {listed(design.models)} answered {tested(design)} "
        f"{greedily(design.models, models)}, in at most {asking.max_tokens} tokens. The answers were labelled as "
        "hallucinated or not by "
        f"{design.labeller if green else judged_by(design.judge, models, design.judging)}."
    )
    if ran:
        text += f" They were scored with {listed(titles[name] for name in ran)}."
    if added := [titles[name] for name in ran if name not in PUBLISHED]:
        text += f" The paper does not have {listed(added)}."
    comparing = list(dict.fromkeys(filter(None, (design.nli, design.selfcheck_nli))))
    calls = filter(None, (numbers.get(*run, name, "calls") for run in runs for name in ran))
    if comparing or any((number.value or 0) > 1 for number in calls):
        compared = f", compared by {listed(comparing)}" if comparing else ""
        text += (
            f" Detectors that sample had {asking.samples} samples per question "
            f"({sampled(asking, *map(models.__getitem__, design.models))}){compared}."
        )
        for answering, name in design.samplers.items():
            text += (
                f" The greedy answers of {answering}, with all that was measured on them, came from the engine "
                f"{models[answering].engine}; its samples came from the same checkpoint on {models[name].engine} "
                f"({name})."
            )
    rule_of = {name: getattr(rules, d.clustering) for name, d in DETECTORS.items() if d.clustering}
    if clustered := [f"{rule_of[name]} for {titles[name]}" for name in ran if name in rule_of]:
        text += f" The rule for clustering them was {listed(clustered)}."
    if "vase" in ran:
        text += f" VASE's α was {design.vase_alpha:g}."
    if "rextrust" in ran:
        text += (
            f" ReXTrust's probe was trained on up to {design.train_rows} rows of the {design.train_split} split that "
            f"share no image with the tested one ({', '.join(f'{name} {value:g}' for name, value in design.probe)})."
        )
    return text
