"""The findings on plain question answering, their caveats, and the methods."""

from collections.abc import Iterator
from itertools import product

from reports.claims import above, across_models, counted, defined, listed
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import greedily, judged_by, tested
from reports.qa.walk import described, walk_findings
from schemas.qa import BASELINE, CONSTANT, NO_IMAGE, SHUFFLED, QaDesign
from schemas.results import FLOORS


def findings(design: QaDesign, numbers: Numbers) -> Iterator[Sentence]:
    if not design.models:
        yield ["No model was tested, so there are only the floors."]
        return
    yield from walk_findings(design, numbers)
    for dataset in design.datasets:
        scores = {model: numbers[model, dataset, BASELINE, "accuracy"] for model in design.models}
        floor = numbers[FLOORS, dataset, CONSTANT, "accuracy"]
        weak = [model for model, score in defined(scores).items() if not above(score, floor)]
        verdict = f", which {listed(weak)} {'are' if weak[1:] else 'is'} not shown to beat." if weak else "."
        yield [
            *across_models(f"On {dataset}, accuracy", scores),
            " The best constant answer scores ",
            floor.inline(),
            verdict,
        ]
        for model in design.models:
            if (blind := numbers.get(model, dataset, NO_IMAGE, "delta_accuracy")) and blind.value is not None:
                verdict = "." if above(0, blind) else ", so the image is not shown to help."
                yield [f"Without the image, the accuracy of {model} changes by ", blind.inline(), verdict]
            if (same := numbers.get(model, dataset, SHUFFLED, "same_answer")) and same.value is not None:
                yield [f"With the options in another order, {model} keeps ", same.inline(), " of its answers."]


def caveats(design: QaDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    for dataset in design.datasets:
        if (size := numbers[FLOORS, dataset, CONSTANT, "accuracy"].n) < FEW_ITEMS:
            yield f"{dataset}: only {counted(size, 'question')} asked. {SMALL_SAMPLE}"
    for model, dataset in product(design.models, design.datasets):
        unreadable, cut, missing = (
            numbers.get(model, dataset, BASELINE, f"{what}_rate") for what in ("unreadable", "truncated", "missing")
        )
        run = f"{model} on {dataset}"
        if unreadable and unreadable.count > unreadable.n / 10:
            yield f"{run}: {unreadable.count} of {unreadable.n} replies give no single answer, so count as wrong."
        if cut and cut.count > cut.n / 10:
            yield f"{run}: {cut.count} of {cut.n} replies met the token limit, qa.max_tokens."
        if missing and missing.count:
            fate = "counts them as wrong" if models[model].missing == "wrong" else "leaves them out, as failed calls"
            yield f"{run}: {missing.count} of {missing.n} replies are missing or empty. Our accuracy {fate}."
    asked = [name for name in design.models if not models[name].is_imported]
    if blind := [name for name in asked if not models[name].sees_images]:
        yield f"Any images were withheld from {listed(blind)}."
    if len(asked) < len(design.models):
        yield "Imported replies have no control without the image or with shuffled options, as those need new calls."
    yield from (f"{model} is the judge of its own open answers." for model in design.own_judge)


def methods(design: QaDesign, models: Models, numbers: Numbers) -> str:
    text = f"We measured accuracy on {tested(design)}."
    if asked := [name for name in design.models if not models[name].is_imported]:
        how = "for the answer alone" if design.prompt == "direct" else "to reason step by step before answering"
        text += (
            f" We asked {listed(asked)} {how}, with a prompt of our own, {greedily(asked, models)} and "
            f"in at most {design.token_limit} tokens."
        )
        if design.of_studies:
            shown = "with" if design.context else "without"
            text += f" The questions of {listed(design.of_studies)} were shown {shown} their abstracts."
    if imported := [name for name in design.models if name not in asked]:
        text += f" The replies of {listed(imported)} were imported, and joined to the questions by id."
    text += " A letter, yes or no was read by rule, and a reply with no single answer counted as wrong."
    if design.judge and any(number.judge for number in numbers.by_id.values()):
        text += f" Open answers were marked by {judged_by(design.judge, models, design.judging)}."
    controls = {NO_IMAGE: "without their images", SHUFFLED: "with their options in another, seeded order"}
    if ran := [words for name, words in controls.items() if any(f"/{name}/" in number for number in numbers.by_id)]:
        text += f" As controls, the questions were asked again {listed(ran)}."
    text += " The best constant answer is, for each kind of question, the commonest true answer among those tested."
    if design.as_published:
        text += f" For accuracy as published, we {described(design.as_published)}."
    return text
