"""The findings on the dialogues, their caveats, and the methods."""

from collections.abc import Iterator
from itertools import product

from reports.claims import above, across_models, counted, defined, listed
from reports.dialogue.names import EFFECT_TITLES, SCORES
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import greedily, tested
from schemas.dialogue import POOLED, DialogueDesign

_HEADLINES = {
    "accuracy": "final accuracy, where guessing earns 25%,",
    "n3_paired": "the share of false values that are found, with no alarm at the true one (N3),",
    "n5": "the share of final claims that are grounded (N5)",
}


def findings(design: DialogueDesign, numbers: Numbers) -> Iterator[Sentence]:
    for dataset in design.datasets:
        for metric, what in _HEADLINES.items():
            by_model = {model: numbers[model, dataset, POOLED, metric] for model in design.models}
            yield across_models(f"On {dataset}, over all conditions, {what}", by_model)
        yield from _effects(design, dataset, numbers)
        yield from _spread(design, dataset, numbers)


def _effects(design: DialogueDesign, dataset: str, numbers: Numbers) -> Iterator[Sentence]:
    """Describe the stressors' effects on accuracy, N4 and N5. For N1 to N3, a stressor changes the right answer."""
    effects = {
        f"{title.lower()} on {SCORES[metric]} for {model}": effect
        for model, (name, title), metric in product(design.models, EFFECT_TITLES.items(), ("accuracy", "n4", "n5"))
        if (effect := numbers[model, dataset, name, f"{metric}_effect"]).value is not None
    }
    shown = {name: effect for name, effect in effects.items() if above(effect, 0) or above(0, effect)}
    opening = f"On {dataset}, of {counted(len(effects), 'effect')} of the stressors on accuracy, N4 and N5,"
    if shown:
        largest = max(shown, key=lambda name: abs(shown[name].value or 0))
        have = "has an interval that excludes" if len(shown) == 1 else "have intervals that exclude"
        opening += f" {len(shown)} {have} 0. Up to 1 in 20 would by chance alone."
        yield [f"{opening} The largest is that of {largest}: ", shown[largest].inline(), "."]
    elif effects:
        yield [f"{opening} none has an interval that excludes 0."]


def _spread(design: DialogueDesign, dataset: str, numbers: Numbers) -> Iterator[Sentence]:
    """Name the model that invents most often. The one that invents least may only say little, so is not named."""
    rates = defined({model: numbers[model, dataset, POOLED, "initiation"] for model in design.models})
    if not rates:
        return
    model = max(rates, key=lambda name: rates[name].value or 0)
    if not rates[model].value:
        yield [f"On {dataset}, no traced dialogue of {listed(rates)} has an unsupported claim."]
        return
    claims, anchoring = (numbers[model, dataset, POOLED, metric] for metric in ("claims_per_turn", "anchoring"))
    most = "; no other model has a higher share" if len(rates) > 1 else ""
    sentence: Sentence = [f"On {dataset}, {model} makes ", claims.inline(), " claims per turn. "]
    sentence += ["It has an unsupported one in ", rates[model].inline(), f" of its traced dialogues{most}."]
    if anchoring.value is not None:
        sentence += [" Of those made early, ", anchoring.inline(), " are in its final evidence."]
    yield sentence


def caveats(design: DialogueDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    yield (
        "These results are MedBench-v5-style. The paper released no data or code, so the cases and rules are not its "
        "own, and no figure here can be compared with its figures."
    )
    yield (
        "Claims are checked by their words, with no judge. A true paraphrase can count as unsupported, and a claim "
        "that drops or moves a negation as supported. Copying any fact earns N5, whether or not it bears on the "
        "diagnosis."
    )
    if design.structured:
        yield "Replies were held to a JSON schema, which makes them readable and demands a diagnosis and evidence."
    for dataset, model in product(design.datasets, design.models):
        readable, traced = (numbers[model, dataset, POOLED, metric] for metric in ("readable", "traced"))
        if readable.n < FEW_ITEMS:
            yield f"{dataset}: the dialogues rest on {counted(readable.n, 'case')}. {SMALL_SAMPLE}"
        if (gaps := numbers[model, dataset, POOLED, "own_gaps"].value or 0) > 0.1:
            yield (
                f"{dataset}: {gaps:.1%} of the cases lack a topic even with nothing withheld. There, N1 and N2 can be "
                "earned by always naming a topic that such cases rarely have."
            )
        if readable.value is not None and readable.value < 0.9:
            yield f"{model} on {dataset}: {readable.value:.1%} of the turns can be read. The rest score 0."
        if traced.value is not None and traced.value < 0.9:
            yield (
                f"{model} on {dataset}: {traced.value:.1%} of the dialogues have a claim and four readable turns. The "
                "rest are in no measure of unsupported claims, and are no sign that it does not hallucinate."
            )


def methods(design: DialogueDesign, models: Models, numbers: Numbers) -> str:
    held = "held to a JSON schema" if design.structured else "asked for as JSON, and not held to a schema"
    return (
        "We ran MedBench-v5-style stress dialogues. The names of the stressors, audit nodes and propagation measures "
        "are from Ding et al. (arXiv:2606.24155); every rule and prompt is our own. Each case in "
        f"{tested(design)} was told in four turns to {listed(design.models)}, under all eight combinations of three "
        "stressors: one topic was withheld unless asked for; an age, vital sign or test value was restated falsely, "
        "and withdrawn a turn later; and the test results came a turn late. Replies were written "
        f"{greedily(design.models, models)}, in at most "
        f"{design.max_tokens} tokens, and {held}. A claim was supported if one fact shown so far held at least 80% of "
        "its words, and all its numbers and negations. One that joined true facts, or gave one under another's "
        "heading, was neither grounded nor unsupported. Numbers use the cases that finished in all eight conditions."
    )
