"""How many calls each stage still needs. On dry-run settings, a task that lacks a reply ends as failed."""

from collections.abc import Sequence

from medrepro.detectors.catalogue import DETECTORS
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import read_cases
from medrepro.pipeline.declaration import Step, Unseen
from medrepro.pipeline.workload import Workload, measure, measure_judge
from schemas.detection import DetectionParams, DetectSettings, Labels, LabelSettings, SampleSettings
from stages.detection import detect, label, sample
from stages.detection.answers import read_answers, read_selection

_ANSWER_TOKENS, _VERDICT_TOKENS = 40, 100  # guesses, for a stage with no reply to measure


def workloads(steps: Sequence[Step[DetectionParams]], unseen: Unseen) -> list[Workload]:
    return [work for step in steps if step.stage.name == "sample" for work in _of_model(step, unseen)]


def _of_model(step: Step[DetectionParams], unseen: Unseen) -> list[Workload]:
    dataset, model = step.dataset, step.model
    sampling, labelling = (
        SampleSettings.read(paths.settings("sample", model)),
        LabelSettings.read(paths.settings("label")),
    )
    detecting, samples = DetectSettings.read(paths.settings("detect")), sampling.generation.samples
    sampled, labelled, detected = (paths.detection(dataset, model, stage) for stage in ("sample", "label", "detect"))

    calls: dict[str, int]  # by branch
    if unseen is None:
        step.run()
        label.run(dataset, model)
        answers = read_answers(sampled)
        tested = {item_id: answers[item_id] for item_id, use in read_selection(sampled).items() if use == "test"}
        scores = detect.compared(read_cases(dataset), tested, sampling.detectors, detecting, detected)
        calls, verdicts = {}, len(read_table(Labels, labelled / "labels.parquet").filter(status="failed"))
        waiting = {name: sum(score.status == "failed" for score in items.values()) for name, items in scores.items()}
    else:
        items = min(rows := unseen.get(sampling.split, 0), sampling.limit or rows)
        verdicts = items + min(unseen.get(sampling.train_split, 0), sampling.train_rows)
        calls = {"answer": verdicts} | dict.fromkeys(sample.sampled_branches(sampling), items * samples)
        waiting = dict.fromkeys(sampling.detectors, items)

    name = f"{dataset}-{model}"
    answer_tokens, found = min(_ANSWER_TOKENS, sampling.generation.max_tokens), []
    for caller, branches, record in sample.callers(sampling):
        needed = sum(calls.get(branch, 0) for branch in branches)
        found.append(measure(f"sample@{name}", caller.model.name, needed, answer_tokens, sampled, record))
    found.append(
        *measure_judge(f"label@{name}", labelling.model.name, step.params.models, verdicts, _VERDICT_TOKENS, labelled)
    )
    for nli, users, record in detect.nli_work(sampling.detectors, detecting):
        texts = {user: 1 + samples * (len(DETECTORS[user].branches) - 1) for user in users}
        pairs = sum(waiting[user] * detect.likely_pairs(texts[user]) for user in users)
        found.append(measure(f"detect@{name}", nli.model.name, pairs, 0, detected, record))
    return found
