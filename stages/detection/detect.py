"""Score every tested answer with each detector and each control."""

from collections.abc import Callable, Mapping
from pathlib import Path

from medrepro import detectors
from medrepro.calls.types import Program
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import Case, read_cases
from medrepro.pipeline.evidence import Observation, write_evidence
from medrepro.stats import question_prior
from schemas.detection import LENGTH, PRIOR, DetectSettings, Labels, SampleSettings, Scores
from schemas.replies import CallSettings
from stages.detection import agreement
from stages.detection.answers import BRANCHES, Answer, Branches, read_answers, read_selection
from stages.detection.measures import Findings, measures, question_id
from stages.detection.probing import probe_scores
from stages.detection.scores import Score, scored

_OF_THE_ANSWER: dict[str, Callable[[Answer], float | None]] = {
    "avgprob": lambda answer: detectors.avgprob(answer.logprobs or []),
    "maxprob": lambda answer: detectors.maxprob(answer.logprobs or []),
    "avgent": lambda answer: detectors.avgent(answer.entropies or []),
    "maxent": lambda answer: detectors.maxent(answer.entropies or []),
    LENGTH: lambda answer: len((answer.text or "").split()) if answer.reply_tokens is None else answer.reply_tokens,
}


def run(dataset: str, model: str) -> None:
    settings = DetectSettings.read(paths.settings("detect"))
    sampling = SampleSettings.read(paths.settings("sample", model))
    sampled, out = paths.detection(dataset, model, "sample"), paths.detection(dataset, model, "detect")
    cases, uses, answers = read_cases(dataset), read_selection(sampled), read_answers(sampled)
    tested = {item_id: answers[item_id] for item_id, use in uses.items() if use == "test"}
    rows = read_table(Labels, paths.detection(dataset, model, "label") / "labels.parquet").drop("reason").iter_rows()
    labels = {item_id: Observation(status, label, keys) for item_id, status, label, keys in rows}
    train = {i: bool(seen.value) for i, seen in labels.items() if uses[i] == "train" and seen.status != "failed"}

    def alone(values: Mapping[str, float | None]) -> dict[str, Score]:
        return {item_id: scored(values.get(item_id), branches["answer"]) for item_id, branches in tested.items()}

    scores, unavailable = compared(cases, tested, sampling.detectors, settings, out), dict(sampling.unavailable)
    for name in _OF_THE_ANSWER.keys() & {LENGTH, *sampling.detectors}:
        scores[name] = alone({i: _OF_THE_ANSWER[name](branches["answer"][0]) for i, branches in tested.items()})
    trained = ["rextrust", PRIOR] if "rextrust" in sampling.detectors else [PRIOR]
    if not train:
        unavailable |= dict.fromkeys(trained, _why_no_training(uses, sampling.train_split))
    else:
        known, asked = ([question_id(cases[item_id]) for item_id in ids] for ids in (train, tested))
        scores[PRIOR] = alone(dict(zip(tested, question_prior(known, list(train.values()), asked), strict=True)))
    if train and "rextrust" in trained:
        answered = [item_id for item_id, branches in tested.items() if branches["answer"][0].text is not None]
        groups = {item_id: cases[item_id].group for item_id in train}
        probed = probe_scores(sampled / "replies.parquet", train, groups, answered, settings, out)
        if isinstance(probed, str):
            unavailable["rextrust"] = f"no probe can be trained: {probed}"
        else:
            scores["rextrust"] = alone(probed)

    flat = (vars(s) | {"detector": name, "item_id": i} for name, items in scores.items() for i, s in items.items())
    write_table(Scores, flat, out / "scores.parquet")
    findings = Findings(cases, uses, tested, labels, scores, unavailable)
    write_evidence(measures(findings), {i: cases[i].group for i in uses}, settings.labeller, out)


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
    """The scores that need an NLI model, by detector and item."""

    def replies(name: str, item_id: str) -> list[Answer]:
        return [answer for branch in BRANCHES[name] for answer in tested[item_id][branch]]

    def program(name: str, item_id: str) -> Program[float | None]:
        if name == "selfcheck":
            return agreement.selfcheck(cases[item_id].question, tested[item_id])
        return agreement.by_clusters(name, cases[item_id].question, tested[item_id], settings)

    scores: dict[str, dict[str, Score]] = {}
    for nli, users, record in nli_work(names, settings):
        tasks = [(item_id, name) for name in users for item_id in tested]
        programs = {
            (i, name): program(name, i) for i, name in tasks if all(a.text is not None for a in replies(name, i))
        }
        expected = sum(likely_pairs(len(replies(name, item_id))) for item_id, name in programs)
        outcomes = run_programs(nli, programs, out / record, expected)
        for item_id, name in tasks:
            end = outcomes.get((item_id, name))
            value, keys, failed = (end.value, end.keys, end.error is not None) if end else (None, [], True)
            scores.setdefault(name, {})[item_id] = scored(value, replies(name, item_id), keys, failed=failed)
    return scores


def nli_work(names: list[str], settings: DetectSettings) -> list[tuple[CallSettings, list[str], str]]:
    """Each NLI model with its detectors and the name of its record. One model for all is loaded once."""
    clustering, checking = ([name for name in names if name in kind] for kind in (agreement.CLUSTERING, ["selfcheck"]))
    if settings.selfcheck_nli is None:
        clustering, checking = clustering + checking, []
    work = [
        (settings.nli, clustering, "replies.parquet"),
        (settings.selfcheck_nli, checking, "selfcheck-replies.parquet"),
    ]
    return [(nli, users, record) for nli, users, record in work if nli and users]


def likely_pairs(texts: int) -> int:
    """A guess: how many a clustering takes depends on the verdicts."""
    return 2 * texts
