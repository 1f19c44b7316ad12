"""Score every tested answer with each detector and each control."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from medrepro.detectors.catalogue import DETECTORS, Detector
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import Case, read_cases
from medrepro.pipeline.evidence import Observation, write_evidence
from medrepro.pipeline.raters import panel_agreement
from medrepro.stats import question_prior
from schemas.detection import (
    LENGTH,
    PRIOR,
    QUESTION_KIND,
    DetectionParams,
    DetectSettings,
    Labels,
    SampleSettings,
    Scores,
)
from schemas.replies import CallSettings
from stages.detection.agreement import nli_score
from stages.detection.answers import Answer, Branches, inputs, read_answers, read_selection, replies
from stages.detection.measures import Findings, measures, question_id
from stages.detection.own import declared, own_scores
from stages.detection.probing import probe_scores
from stages.detection.scores import Score, scored

_HARDER = ("yes_no", "choice", "open")  # from the easiest to guess


def run(dataset: str, model: str) -> None:
    settings = DetectSettings.read(paths.settings("detect"))
    sampling = SampleSettings.read(paths.settings("sample", model))
    sampled, out = paths.detection(dataset, model, "sample"), paths.detection(dataset, model, "detect")
    cases, uses, answers = read_cases(dataset), read_selection(sampled), read_answers(sampled)
    tested = {item_id: answers[item_id] for item_id, use in uses.items() if use == "test"}
    rows = read_table(Labels, paths.detection(dataset, model, "label") / "labels.parquet").drop("reason").iter_rows()
    labels = {item_id: Observation(status, label, keys) for item_id, status, label, keys in rows}
    train = {i: bool(seen.value) for i, seen in labels.items() if uses[i] == "train" and seen.status != "failed"}

    def with_costs(values: Mapping[str, float | None], read: Sequence[str] = ("answer",)) -> dict[str, Score]:
        return {item_id: scored(values.get(item_id), replies(branches, read)) for item_id, branches in tested.items()}

    scores, unavailable = compared(cases, tested, sampling.detectors, settings, out), dict(sampling.unavailable)
    scores[LENGTH] = with_costs({item_id: _length(branches["answer"][0]) for item_id, branches in tested.items()})
    if len({cases[item_id].question.kind for item_id in tested}) > 1:
        scores[QUESTION_KIND] = with_costs({i: _HARDER.index(cases[i].question.kind) for i in tested})
    trained = ["rextrust", PRIOR] if "rextrust" in sampling.detectors else [PRIOR]
    if not train:
        unavailable |= dict.fromkeys(trained, _why_no_training(uses, sampling.train_split))
    else:
        known, asked = ([question_id(cases[item_id]) for item_id in ids] for ids in (train, tested))
        scores[PRIOR] = with_costs(dict(zip(tested, question_prior(known, list(train.values()), asked), strict=True)))
    if train and "rextrust" in trained:
        answered = [item_id for item_id, branches in tested.items() if branches["answer"][0].text is not None]
        groups = {item_id: cases[item_id].group for item_id in train}
        probed = probe_scores(sampled / "replies.parquet", train, groups, answered, settings, out)
        if isinstance(probed, str):
            unavailable["rextrust"] = f"no probe can be trained: {probed}"
        else:
            scores["rextrust"] = with_costs(probed)

    # The study's own detectors come last, so that what their code does to this process reaches no other score.
    for detector in (declared(name, sampling.own) for name in sampling.detectors):
        usable = {
            item_id: inputs(cases[item_id].question, branches)
            for item_id, branches in tested.items()
            if branches["answer"][0].text and _all_answered(branches, detector)
        }
        if own := sampling.own.get(detector.name):
            scores[detector.name] = with_costs(own_scores(own, usable), detector.branches)
        elif detector.score and not detector.nli:
            values = {i: detector.score(*(known[need] for need in detector.needs)) for i, known in usable.items()}
            scores[detector.name] = with_costs(values, detector.branches)

    flat = (vars(s) | {"detector": name, "item_id": i} for name, items in scores.items() for i, s in items.items())
    write_table(Scores, flat, out / "scores.parquet")
    findings = Findings(cases=cases, uses=uses, tested=tested, labels=labels, scores=scores, unavailable=unavailable)
    numbers = [*measures(findings), *panel_agreement(paths.detection(dataset, model, "label"))]
    write_evidence(numbers, {i: cases[i].group for i in uses}, settings.labeller, out, DetectionParams.headlines)


def _length(answer: Answer) -> int:
    """Count the answer's tokens, or its words if the server does not count tokens."""
    return len((answer.text or "").split()) if answer.reply_tokens is None else answer.reply_tokens


def _all_answered(branches: Branches, detector: Detector) -> bool:
    return all(reply.text is not None for reply in replies(branches, detector.branches))


def _why_no_training(uses: Mapping[str, str], split: str) -> str:
    for use, why in {
        "train": "every train row failed",
        "spare": "detection.train_rows is less than one image's rows",
        "shared": "every train image is also in the test split",
    }.items():
        if use in uses.values():
            return why
    return f"the data set has no split '{split}' to train on"


def compared(
    cases: Mapping[str, Case], tested: Mapping[str, Branches], names: list[str], settings: DetectSettings, out: Path
) -> dict[str, dict[str, Score]]:
    """Compute the scores that need an NLI model, by detector and item."""
    scores: dict[str, dict[str, Score]] = {}
    for nli, users, record in nli_work(names, settings):
        read = {(i, name): replies(tested[i], DETECTORS[name].branches) for name in users for i in tested}
        programs = {
            (item_id, name): nli_score(DETECTORS[name], cases[item_id].question, tested[item_id], settings)
            for item_id, name in read
            if _all_answered(tested[item_id], DETECTORS[name])
        }
        outcomes = run_programs(nli, programs, out / record, sum(likely_pairs(len(read[task])) for task in programs))
        for (item_id, name), answers in read.items():
            end = outcomes.get((item_id, name))
            value, keys, failed = (end.value, end.keys, end.error is not None) if end else (None, [], True)
            scores.setdefault(name, {})[item_id] = scored(value, answers, keys, failed=failed)
    return scores


def nli_work(names: list[str], settings: DetectSettings) -> list[tuple[CallSettings, list[str], str]]:
    """List each NLI model with its detectors and the name of its record. One model for all is loaded once."""
    clustering, checking = (
        [name for name in names if name in DETECTORS and DETECTORS[name].nli == key] for key in ("nli", "selfcheck_nli")
    )
    if settings.selfcheck_nli is None:
        clustering, checking = clustering + checking, []
    work = [
        (settings.nli, clustering, "replies.parquet"),
        (settings.selfcheck_nli, checking, "selfcheck-replies.parquet"),
    ]
    return [(nli, users, record) for nli, users, record in work if nli and users]


def likely_pairs(texts: int) -> int:
    """Guess how many NLI pairs it takes to compare this many texts. The true number depends on the verdicts."""
    return 2 * texts
