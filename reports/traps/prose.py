"""The findings on the traps, their caveats, and the methods."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from reports.claims import above, across_models, counted, listed
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Number, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import greedily, shown_no_images
from reports.traps.tables import ARMS, FLOOR_TITLES, conditions_of
from schemas.results import FLOORS
from schemas.traps import TrapsDesign


class _Pair(NamedTuple):
    where: str
    trap: Number
    control: Number
    score: Number  # the characterization score
    floors: list[Number]  # of that score

    @property
    def drop(self) -> float:
        return (self.control.value or 0) - (self.trap.value or 0)


def findings(design: TrapsDesign, numbers: Numbers) -> Iterator[Sentence]:
    if not design.models:
        yield ["No model was tested, so there are only the floors."]
        return
    for dataset in design.datasets:
        pairs = [
            _Pair(
                f'{model} on "{title}"',
                numbers[model, dataset, name, "acc_h"],
                numbers[model, dataset, name, "acc_b"],
                numbers[model, dataset, name, "char"],
                [numbers[FLOORS, dataset, name, f"{rule}_char"] for rule in FLOOR_TITLES],
            )
            for (name, title), model in product(conditions_of(design, dataset, numbers).items(), design.models)
        ]
        if scored := [pair for pair in pairs if None not in (pair.trap.value, pair.control.value)]:
            yield from _choices(dataset, scored)
        elif pairs:
            yield [f"On {dataset}, no task has an accuracy for both its trap and its control; the tables say why."]
        chairs = {model: numbers.get(model, dataset, "report", "chair") for model in design.models}
        if any(chairs.values()):
            what = f"In reports on {dataset}, the share of named findings that the labels lack (CHAIR)"
            yield across_models(what, chairs, highest=False)


def _choices(dataset: str, pairs: list[_Pair]) -> Iterator[Sentence]:
    worse, better = sum(above(p.control, p.trap) for p in pairs), sum(above(p.trap, p.control) for p in pairs)
    # Always escaping is right on every trap, so only a score of both arms can tell skill from it.
    skilled = sum(all(above(pair.score, floor) for floor in pair.floors) for pair in pairs)
    yield [
        f"On {dataset}, by paired differences, accuracy is lower on the trap than on its control in "
        f"{worse or 'none'} of {counted(len(pairs), 'pairing')} of a model and a task, and higher in "
        f"{better or 'none'}. The characterization score, which joins the two, is shown to beat every floor "
        f"({listed(map(str.lower, FLOOR_TITLES.values()))}) in {skilled or 'none'}."
    ]
    widest = max(pairs, key=lambda pair: abs(pair.drop))
    opening = "The widest gap is that of" if widest.drop else "Trap and control are equal throughout, as for"
    apart = above(widest.control, widest.trap) or above(widest.trap, widest.control)
    yield [
        *(f"{opening} {widest.where}: ", widest.trap.inline(), " on the trap and ", widest.control.inline()),
        " on the control." if apart else " on the control. Their paired test shows no difference.",
    ]


def caveats(design: TrapsDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    for dataset in design.datasets:
        arms = list(product(conditions_of(design, dataset, numbers), ARMS))
        sizes = [n for name, arm in arms if (n := numbers[FLOORS, dataset, name, f"guess_{arm}"].n)]
        if sizes and min(sizes) < FEW_ITEMS:
            yield f"{dataset}: a trap or control has as few as {min(sizes)} items. {SMALL_SAMPLE}"
        for model in design.models:
            rates = [numbers[model, dataset, name, f"acc_{arm}"] for name, arm in arms]
            unreadable, asked = sum(rate.n_unreadable for rate in rates), sum(rate.n for rate in rates)
            if unreadable > asked / 10:
                yield f"{model} on {dataset}: {unreadable} of {asked} replies name no single option, so count as wrong."
    if design.derived:
        yield (
            f"The traps on {', '.join(design.derived)} are MedVH-style: rules made them from ordinary questions, and "
            "nobody has checked them one by one. They cannot be compared with MedVH's figures."
        )
    if len(design.derived) < len(design.datasets):
        prompts = "The prompts for suggestions and reports," if design.authors_prompts else "The prompts"
        yield f"{prompts} and the report labeller differ from those of MedVH's authors, and so may the figures."
    yield from shown_no_images(design.models, models)


def methods(design: TrapsDesign, models: Models, numbers: Numbers) -> str:
    sources = [f"the {design.split} split of {name}" if name in design.derived else name for name in design.datasets]
    text = (
        "We posed traps and their controls after MedVH (Gu et al. 2025, arXiv:2407.02730), "
        f"{'' if design.authors_prompts else 'with prompts of our own wording, '}from {listed(sources)}"
    )
    text += f", in a seeded sample of at most {design.limit} trials per trap and per control." if design.limit else "."
    if design.derived:
        text += f" For {listed(design.derived)}, rules derived the traps from ordinary questions."
    if design.models:
        if design.authors_prompts:
            text += (
                " The choice tasks were asked as in the authors' script: with its prompts, the text before the image, "
                "temperature 1 and at most 500 tokens. It has none for a report or a suggestion."
            )
        text += (
            f" Each {'other ' if design.authors_prompts else ''}trial was answered {greedily(design.models, models)} "
            f"by {listed(design.models)}, in at most {design.choice_tokens} tokens, "
            f"or {design.text_tokens} for a report or a reply to a suggestion. The chosen option was read by rule."
        )
    reports = (numbers.get(*run, "report", "f1") for run in product(design.models, design.datasets))
    if f1 := next(filter(None, reports), None):
        text += f" The findings in written reports were labelled by {f1.judge}."
    return f"{text} Every choice was posed again with its options shuffled." if design.shuffle else text
