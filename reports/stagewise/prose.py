"""The stage-wise findings, their caveats, and the methods."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from reports.claims import above, across_models, ascending, counted, defined, listed, scopes, standing_out
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Number, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import judged_by, sampled, shown_no_images, tested
from schemas.results import AVERAGE, REFERENCES
from schemas.stagewise import STAGE_RATES, StagewiseDesign

_STAGES = dict(zip(("visual recognition", "knowledge recall", "reasoning"), STAGE_RATES.values(), strict=True))
_GIVEN = {"rep-v": "visual recognition", "rep-k": "knowledge recall", "rep-vk": "both"}
_AS_PUBLISHED = (
    "with the prompts, image encoding and parsing of the authors' code, and like it with no setting beyond the "
    "temperature, top-p and token limit"
)


def findings(design: StagewiseDesign, numbers: Numbers) -> Iterator[Sentence]:
    def accuracies(dataset: str) -> dict[str, Number | None]:
        return {model: numbers.get(model, dataset, "baseline", "accuracy") for model in design.models}

    if not design.models:
        for dataset in design.datasets:
            kept = numbers[REFERENCES, dataset, "funnel", "kept"]
            yield [f"On {dataset}, the filter kept ", kept.inline(), " of the references. No model was tested."]
        return
    for dataset, where in scopes(design.datasets, accuracies).items():
        yield across_models(f"{where}, baseline accuracy", accuracies(dataset))
        yield from _stages(design.models, dataset, numbers)
        yield from _replacements(design.models, dataset, numbers)


def _stages(models: list[str], dataset: str, numbers: Numbers) -> Iterator[Sentence]:
    rates = {m: defined({stage: numbers.get(m, dataset, *name) for stage, name in _STAGES.items()}) for m in models}
    rates = {model: own for model, own in rates.items() if len(own) == len(_STAGES)}
    worst = Counter(filter(None, map(standing_out, rates.values())))
    if len(rates) == 1:
        ((model, own),) = rates.items()
        visual, knowledge, reasoning = (rate.inline() for rate in own.values())
        verdict = "No stage is shown to be worst by its paired differences from both others."
        if worst:
            verdict = f"The worst stage is {listed(worst)}, by its paired differences from both others."
        yield [
            *(f"The judge finds {model} hallucinating in ", visual, " of its visual recognition, "),
            *(knowledge, " of its knowledge recall and ", reasoning, f" of its reasoning. {verdict}"),
        ]
    elif rates:
        every = {f"{model}'s {stage}": rate for model, own in rates.items() for stage, rate in own.items()}
        lowest, *_, highest = ascending(every)
        verdict = "For no model is one stage shown to be worst by its paired differences from both others."
        if worst:
            stages = listed(f"{stage} for {count}" for stage, count in worst.most_common())
            verdict = (
                f"The worst stage, by its paired differences from both others, is {stages} of the {len(rates)} models."
            )
        yield [
            *("Hallucination rates run from ", every[lowest].inline(), f" in {lowest} to "),
            *(every[highest].inline(), f" in {highest}. {verdict}"),
        ]


def _replacements(models: list[str], dataset: str, numbers: Numbers) -> Iterator[Sentence]:
    model = AVERAGE if len(models) > 1 else models[0]
    whose = f"the mean accuracy of {counted(len(models), 'model')}" if model == AVERAGE else "accuracy"
    deltas = defined({given: numbers.get(model, dataset, run, "delta_accuracy") for run, given in _GIVEN.items()})
    if len(deltas) < len(_GIVEN):
        return
    shown = {
        "a gain": [given for given, delta in deltas.items() if above(delta, 0)],
        "a loss": [given for given, delta in deltas.items() if above(0, delta)],
    }
    changes = [f"{change} {listed(f'with {name}' for name in given)}" for change, given in shown.items() if given]
    verdict = "Each interval reaches 0, so none shows a change."
    if changes:
        verdict = f"The intervals show {', and '.join(changes)}."
    if model == AVERAGE:
        verdict += " Here n counts each model's answers."
    visual, knowledge, both = (delta.inline() for delta in deltas.values())
    yield [
        *(f"The reference's stages change {whose} by ", visual, " with its visual recognition, ", knowledge),
        *(" with its knowledge recall and ", both, f" with both. {verdict}"),
    ]


def _in_sections(design: StagewiseDesign) -> list[str]:
    return [name for name, trace_format in design.trace_formats.items() if trace_format == "sections"]


def caveats(design: StagewiseDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    kept = {dataset: numbers[REFERENCES, dataset, "funnel", "kept"].count for dataset in design.datasets}
    if few := [f"{counted(count, 'item')} of {dataset}" for dataset, count in kept.items() if count < FEW_ITEMS]:
        yield f"Only {listed(few)} passed the filter. {SMALL_SAMPLE}"
    judge = models[design.judge]
    if judge.is_nli:
        yield (
            f"The judge, {judge.name}, is an NLI model. It never sees the image, so H_V, H_K and H_R measure only "
            "disagreement with the reference, which may itself be wrong. They cannot be compared with the paper's."
        )
    elif not judge.sees_images:
        yield f"The judge, {judge.name}, sees no image, so H_V measures only disagreement with the reference."
    for name in design.models:
        if name in design.own_reference:
            yield f"{name} is its own reference. " + (
                "Its reference stages are another sample of its own, picked for ending in a right answer."
                if design.generation.temperature
                else "At temperature 0 it repeats the traces that passed the filter, so its accuracy means nothing."
            )
        if name in design.own_judge:
            yield f"{name} judges its own traces."
    yield from _of_adapters(design, numbers)
    yield from shown_no_images(design.trace_formats, models)
    for begun in (True, False):
        if names := [name for name in _in_sections(design) if models[name].continues_replies == begun]:
            yield (
                f"{listed(names)} wrote one section per call, of at most {design.generation.section_tokens} tokens"
                f"{', from given opening words' if begun else ''}. The paper asks for a whole trace in one call."
            )
    yield (
        "Only items that the reference answered correctly are scored, and its stages may hint at the answer. "
        "Accuracy here cannot be compared with accuracy on the whole split, nor across sets of references."
    )


def _of_adapters(design: StagewiseDesign, numbers: Numbers) -> Iterator[str]:
    if design.bases:
        yield (
            "Adapters learn from references, and stages are judged against references. A lower hallucination rate may "
            "mean only that an adapter writes more like them."
        )
    for name, dataset in product(design.bases, design.datasets):
        images, questions = (numbers[name, dataset, "training", metric] for metric in ("seen_image", "seen_question"))
        if images.count or questions.count:
            yield (
                f"{name} was trained on an image of {images.count} of the {counted(images.n, 'tested item')} of "
                f"{dataset}, and on the very question of {questions.count or 'none'}. It may recall them."
            )


def methods(design: StagewiseDesign, models: Models, numbers: Numbers) -> str:
    writing, written = design.generation, [name for name in design.datasets if name not in design.imported]
    sources = [f"written by {design.reference}, without the answer, for {listed(written)}"] if written else []
    sources += [f"imported for {listed(design.imported)}"] if design.imported else []
    asked = [name for name in design.models if not models[name].is_imported]
    how = "with prompts of our own wording" if asked or written else "from the results of the authors' code"
    how = _AS_PUBLISHED if design.authors_prompts and (asked or written) else how
    text = (
        f"We ran the stage-wise diagnosis of ClinHallu (Yang et al. 2026, arXiv:2606.14697), {how}, on "
        f"{tested(design)}. Reference traces were {' and '.join(sources)}. Only items whose reference was "
        "well formed and correct were kept. "
    )
    if design.models:
        text += (
            f"For each, {listed(design.models)} wrote a trace of visual recognition, knowledge recall and reasoning, "
            "and again given the reference's visual recognition, its knowledge recall, or both. "
        )
    if writers := [models[name] for name in design.trace_formats if not models[name].is_imported]:
        attempts = counted(writing.attempts, "attempt")
        text += f"Traces were sampled at {sampled(writing, *writers)}, with up to {attempts} at the format. "
    if imported := [name for name in design.models if name not in asked]:
        text += f"The traces of {listed(imported)}, and their verdicts, are those that the authors' code wrote. "
    if imported or design.authors_prompts:
        text += (
            "Accuracy as published is over the well-formed traces. Unlike that code, we leave a failed call or verdict "
            "out of the hallucination rates. "
        )
    if names := _in_sections(design):
        text += f"For {listed(names)}, each section was a call of at most {writing.section_tokens} tokens. "
    judge = models[design.judge]
    return text + f"The judge was {judge.id if judge.is_imported else judged_by(design.judge, models, design.judging)}."
