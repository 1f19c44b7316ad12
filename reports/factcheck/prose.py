"""The findings on fact-checking, their caveats, and the methods."""

from collections.abc import Iterator
from itertools import product

from reports.claims import above, ascending, counted, defined, listed, standing_out
from reports.factcheck.names import F1S, FLOOR_TITLES, replies_were, strategy_title, strategy_titles, title_of
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Number, Numbers
from reports.page import Sentence
from reports.part import Models
from reports.provenance import greedily, judged_by, tested
from schemas.factcheck import POOL, FactcheckDesign
from schemas.results import FLOORS


def _by_strategy(design: FactcheckDesign, numbers: Numbers, dataset: str, model: str, metric: str) -> dict[str, Number]:
    titles = strategy_titles(design, model)
    return defined({title: numbers.get(model, dataset, name, metric) for name, title in titles.items()})


def findings(design: FactcheckDesign, numbers: Numbers) -> Iterator[Sentence]:
    if not design.models:
        yield ["No model was tested, so there are only the floors."]
    for dataset, model in product(design.datasets, design.models):
        where = f"For {model} on {title_of(design, dataset)},"
        for metric, (what, rule) in F1S.items():
            if scores := _by_strategy(design, numbers, dataset, model, metric):
                yield _range(f"{where} {what}", scores) + _floor(scores, rule, numbers[FLOORS, dataset, rule, metric])
            else:
                yield [f"{where} {what} is undefined; the tables say why."]
            where = "Its"
        if changes := _by_strategy(design, numbers, dataset, model, "delta_over_criticism"):
            yield _criticism(numbers[model, dataset, "zero_shot", "over_criticism"], changes)


def _range(what: str, scores: dict[str, Number]) -> Sentence:
    names = ascending(scores)
    low, high = (scores[name] for name in (names[0], names[-1]))
    if low.value == high.value:
        return [f"{what} is ", high.inline(), f" with {names[-1]}{', as with every other' if len(names) > 1 else ''}."]
    best = standing_out(scores)
    verdict = f"By paired differences, the best is {best}." if best else "No strategy is shown to be best."
    return [f"{what} runs from ", low.inline(), f" with {names[0]} to ", high.inline(), f" with {names[-1]}. {verdict}"]


def _floor(scores: dict[str, Number], rule: str, floor: Number) -> Sentence:
    if floor.value is None:
        return []
    beating = [name for name, score in scores.items() if above(score, floor)]
    verdict = f"Shown to beat it: {'; '.join(beating)}." if beating else "No strategy is shown to beat it."
    unlike = any(score.judge != floor.judge for score in scores.values())
    how = f", by the rule {floor.judge} and not by the judge" if unlike else ""
    return [f' The floor "{FLOOR_TITLES[rule]}" scores ', floor.inline(), f"{how}. {verdict}"]


def _criticism(zero_shot: Number, changes: dict[str, Number]) -> Sentence:
    more, fewer = [n for n, c in changes.items() if above(c, 0)], [n for n, c in changes.items() if above(0, c)]
    sentence: Sentence = ["Zero-shot, it flags ", zero_shot.inline(), " of the correct texts."]
    for side, names in {"more": more, "fewer": fewer}.items():
        for place, name in enumerate(names):
            sentence += [f"; {name}, " if place else f" It flags {side} with {name}, ", changes[name].inline()]
        sentence += ["."] if names else []
    if len(more) + len(fewer) < len(changes):
        sentence.append(f" No {'other ' if more or fewer else ''}strategy has a paired interval that leaves out 0.")
    return sentence


def caveats(design: FactcheckDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    for dataset, source in design.sources.items():
        if (size := numbers[FLOORS, dataset, "flag_all", "vc_f1"].n) < FEW_ITEMS:
            yield f"{dataset}: only {counted(size, 'text')} checked. {SMALL_SAMPLE}"
        if source != "medfact":
            yield f"{title_of(design, dataset)} is other data than MedFact's, and cannot be compared with its figures."
        for model in design.models:
            yield from (f"{model} on {dataset}: {caveat}" for caveat in _of_a_run(design, numbers, dataset, model))
    if not design.models:
        return
    if set(design.models) - set(design.imported):
        yield "The prompts and each strategy's steps are ours. The paper's may differ, and so may their effects."
    if design.structured:
        yield f"{replies_were(design)} That makes verdicts readable, and can change them."
    if design.emulated and any(design.steps.waits):
        yield (
            f"Budget forcing is emulated for {listed(design.emulated)}: a server cannot continue a reply, so the model "
            "was asked in a new turn to check again."
        )
    yield from (f"{model} is the judge of its own places." for model in design.own_judge)


def _of_a_run(design: FactcheckDesign, numbers: Numbers, dataset: str, model: str) -> Iterator[str]:
    def where(metric: str, least: float, most: float = 1) -> str:
        rates = _by_strategy(design, numbers, dataset, model, metric)
        names = [name for name, rate in rates.items() if least <= (rate.value or 0) <= most]
        return "every strategy" if len(names) == len(design.steps.conditions) > 1 else "; ".join(names)

    if names := where("unparsed_rate", 0.1):
        yield f"a tenth or more of the replies hold no verdict, and count as not flagged, with {names}."
    if names := where("truncated_rate", 0.1):
        yield f"on a tenth or more of the texts a reply met its token limit, with {names}."
    if names := where("over_criticism", 0.9):
        yield f"nine tenths or more of the correct texts are flagged, so that F1 says little of skill, with {names}."
    shown = numbers.get(model, dataset, "medprompt", "examples")
    if shown and shown.value is not None and shown.value < design.steps.examples:
        kept = numbers[model, dataset, POOL, "kept"]
        yield (
            f"MedPrompt had {shown.value:.1f} examples per text, not {design.steps.examples}. The model was right on "
            f"{kept.count} of the pool's {kept.n} texts."
        )
    found = numbers.get(model, dataset, "rag", "passages")
    if found and found.value is not None and found.value < design.passages:
        yield (
            f"RAG had fewer than {counted(design.passages, 'passage')} for some texts, and {found.value:.1f} on "
            "average. A passage must share a word with the text, and with none RAG is zero-shot."
        )
    if spent := [
        f"{title} ({calls - 2:.1f} on average)"
        for name, title in strategy_titles(design, model).items()
        if (waits := design.steps.conditions[name][1])
        and (calls := numbers[model, dataset, name, "calls"].value)
        and calls < waits + 2
    ]:
        yield f"on some texts the budget was spent before the last wait, with {'; '.join(spent)}."


def methods(design: FactcheckDesign, models: Models, numbers: Numbers) -> str:
    steps, asked = design.steps, [name for name in design.models if name not in design.imported]
    ours = "" if design.imported and not asked else ", with prompts and steps of our own,"
    text = (
        f"We followed the fact-checking protocol of MedFact (He et al. 2025, arXiv:2509.12440){ours} "
        f"on {tested(design)}."
    )
    if not design.models:
        return text
    pool = f"the {design.pool_split} split"
    sources = [f"a corpus of our own for {listed(design.own_corpus)}"] if design.own_corpus else []
    if len(design.own_corpus) < len(design.datasets):
        sources.append(f"the correct and corrected texts of {pool}")
    details = {
        "medprompt": f"took {counted(steps.votes, 'vote')} at temperature {steps.vote_temperature:g}, with up to "
        f"{counted(steps.examples, 'example')} that the model had itself got right, the nearest by BM25 among "
        f"{f'at most {design.pool_limit} texts of {pool}' if design.pool_limit else pool}",
        "rag": f"showed the top {counted(design.passages, 'passage')} by BM25 from {', or else '.join(sources)}",
        "mad": f"ran for at most {counted(steps.rounds, 'round')}",
        "budget_forcing": f'appended "Wait" {listed(map(str, sorted(set(steps.waits))))} times, within '
        f"{steps.budget_tokens} reasoning tokens",
    }
    used = list(dict.fromkeys(strategy for strategy, _ in steps.conditions.values()))
    if asked:
        text += (
            f" Each text was checked by {listed(asked)} under {listed(map(strategy_title, used))}, "
            f"{greedily(asked, models)} unless "
            f"stated, with at most {steps.reasoning_tokens} tokens of reasoning and {steps.answer_tokens} of answer in "
            "a reply."
        )
    text += f" {replies_were(design)} One with no verdict counted as not flagged, even where that is right."
    text += "".join(f" {strategy_title(name)} {details[name]}." for name in used if name in details)
    if design.emulated and any(steps.waits):
        text += f" For {listed(design.emulated)}, that was emulated by a new turn."
    rules = {n.judge for d in design.datasets if (n := numbers[FLOORS, d, "last_sentence", "el_recall"]).judge}
    if rules:
        by_rule = f"the rule {listed(sorted(map(str, rules)))}"
        matcher = judged_by(design.judge, models, design.judging) if design.judge else by_rule
        text += f" Places were matched by {matcher}."
    return text
