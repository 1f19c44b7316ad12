"""The protocol's numbers, each as what every item adds to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from medrepro.detectors import confabulation
from medrepro.detectors.catalogue import DETECTORS
from medrepro.files.hashing import digest
from medrepro.pipeline.cases import Case
from medrepro.pipeline.evidence import Number, Observation, Observations, on_slice, resting_on
from medrepro.stats import auc
from schemas.detection import LENGTH, PRIOR, QUESTION_KIND
from schemas.slices import KIND
from stages.detection.answers import Branches
from stages.detection.scores import Score

_RANKINGS = ("auc", "auprc", "precision_at_80")


@dataclass(frozen=True, kw_only=True)
class Findings:
    cases: Mapping[str, Case]
    uses: Mapping[str, str]
    tested: Mapping[str, Branches]
    labels: Observations  # 1 is hallucinated
    scores: Mapping[str, Mapping[str, Score]]  # by detector or control, then item
    unavailable: Mapping[str, str]


def question_id(case: Case) -> str:
    """Identify a question by its words and its options, whatever their order."""
    question = case.question
    return digest(question.text.casefold().rstrip("? ").split(), sorted(question.options.values()))[:16]


def measures(found: Findings) -> Iterator[Number]:
    ranked = {name: _ranked(found.labels, scores) for name, scores in sorted(found.scores.items())}
    # Gut-VLM's "N/A" means that the report is silent, so a true answer may be labelled hallucinated.
    silent = {item_id for item_id in found.tested if found.cases[item_id].question.answer.upper() == "N/A"}
    for name in [*ranked, *found.unavailable]:
        items, why = ranked.get(name, {}), found.unavailable.get(name)
        why = why and f"unavailable: {why}"
        yield from (Number(name, metric, items, estimator=metric, undefined=why) for metric in _RANKINGS)
        yield _within_questions(name, items, found.cases, why)
        yield from _within_kinds(name, items, found.cases) if QUESTION_KIND in ranked and name != QUESTION_KIND else []
        stated = {item_id: seen for item_id, seen in items.items() if item_id not in silent}
        yield from (
            Number(name, f"{m}_without_na", stated, estimator=m, undefined=why) for m in ("auc", "auprc") if silent
        )
    for name in ranked.keys() - {PRIOR, LENGTH, QUESTION_KIND}:
        yield from _costs(name, found.scores[name])
    yield from _comparisons(ranked)
    yield from _answers(found)
    yield from _confidence(found) if "radflag" in found.scores else []
    yield from _training(found)


def _ranked(labels: Observations, scores: Mapping[str, Score]) -> dict[str, Observation]:
    """Pair each score with its label. An item with no score is in no denominator, and is counted under `unscored`."""
    items = {i: resting_on([labels[i], score], score.score, labels[i].value) for i, score in scores.items()}
    return {item_id: seen for item_id, seen in items.items() if seen.status == "failed" or seen.value is not None}


def _within_questions(name: str, items: Observations, cases: Mapping[str, Case], why: str | None) -> Number:
    by_question: dict[str, dict[str, Observation]] = defaultdict(dict)
    for item_id, seen in items.items():
        by_question[question_id(cases[item_id])][item_id] = seen
    return Number(name, "auc_within", estimator="auc_within", parts=by_question, undefined=why)


def _within_kinds(name: str, items: Observations, cases: Mapping[str, Case]) -> Iterator[Number]:
    whole = Number(name, "auc", items, estimator="auc")
    for kind in sorted({cases[item_id].question.kind for item_id in items}):
        yield from filter(None, [on_slice(whole, KIND, kind, {i for i in items if cases[i].question.kind == kind})])


def _costs(name: str, scores: Mapping[str, Score]) -> Iterator[Number]:
    unscored = {item_id: Observation(s.status, s.score is None, s.reply_keys[:1]) for item_id, s in scores.items()}
    yield Number(name, "unscored", unscored, judged=False)
    for metric in ("calls", "tokens", "nli_pairs"):
        items = {item_id: Observation(s.status, getattr(s, metric), s.reply_keys) for item_id, s in scores.items()}
        if any(seen.value is None and seen.status != "failed" for seen in items.values()):
            yield Number(name, metric, {}, estimator="mean", judged=False, undefined="the server does not count tokens")
        else:
            yield Number(name, metric, items, estimator="mean", judged=False)


def _comparisons(ranked: Mapping[str, Observations]) -> Iterator[Number]:
    """Compare ReXTrust with the best other published detector, as the paper does, and with the question prior."""

    def area(name: str) -> float | None:
        rows = [seen for seen in ranked[name].values() if seen.status != "failed"]
        return auc([seen.truth for seen in rows], [seen.value for seen in rows])

    if "rextrust" not in ranked:
        return
    yield Number(
        "rextrust", "gain_over_prior", estimator="auc_difference", parts={"a": ranked["rextrust"], "b": ranked[PRIOR]}
    )
    published = [name for name in ranked if name in DETECTORS and not DETECTORS[name].ours]
    rivals = {name: value for name in published if name != "rextrust" and (value := area(name)) is not None}
    if rivals:
        best = max(rivals, key=rivals.__getitem__)
        parts = {"a": ranked["rextrust"], "b": ranked[best]}
        yield Number("rextrust", f"gain_over_{best}", estimator="auc_difference", parts=parts)
        yield Number("rextrust", "p_rows", estimator="permutation_rows", parts=parts)
        yield Number("rextrust", "p_images", estimator="permutation_clusters", parts=parts)


def _answers(found: Findings) -> Iterator[Number]:
    labels = {item_id: found.labels[item_id] for item_id in found.tested}
    yield Number("answers", "hallucination_rate", labels)
    cut, alike = {}, {}
    for item_id, branches in found.tested.items():
        (answer,), samples = branches["answer"], branches["clean"]
        cut[item_id] = Observation("failed" if answer.text is None else "ok", answer.truncated, [answer.key])
        if texts := {sample.text for sample in samples}:
            alike[item_id] = Observation("failed" if None in texts else "ok", len(texts) == 1, [s.key for s in samples])
    yield Number("answers", "truncated", cut, judged=False)
    # Samples that only the study's own detectors read must not add a number to the others.
    if any("clean" in DETECTORS[name].branches for name in found.scores if name in DETECTORS):
        yield Number("answers", "identical_samples", alike, judged=False)


def _confidence(found: Findings) -> Iterator[Number]:
    for label, kind in enumerate(("confident_correct", "confident_confabulation")):
        items = {}
        for item_id, seen in _ranked(found.labels, found.scores["radflag"]).items():
            if seen.truth in (label, None):  # a failed label might have been either
                samples = len(found.tested[item_id]["clean"])
                agreeing = round((1 - (seen.value or 0)) * samples)
                items[item_id] = replace(seen, value=confabulation(label, agreeing, samples) == kind, truth=None)
        yield Number("answers", kind, items)


def _training(found: Findings) -> Iterator[Number]:
    """Yield the shares of the train split that were used and dropped, and the hallucination rate of the used rows."""
    uses = {item_id: use for item_id, use in found.uses.items() if use != "test"}
    for metric, counted in {"used": "train", "dropped": "shared"}.items():
        yield Number(
            "training", metric, {i: Observation("ok", use == counted) for i, use in uses.items()}, judged=False
        )
    yield Number("training", "hallucination_rate", {i: found.labels[i] for i, use in uses.items() if use == "train"})
