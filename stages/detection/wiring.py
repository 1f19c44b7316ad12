"""Detection, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.detectors.catalogue import DETECTORS
from medrepro.engines.entry import Model
from medrepro.engines.pins import same_weights
from medrepro.errors import MedreproError
from medrepro.files.config import Config
from medrepro.judges import green
from medrepro.pipeline import paths
from medrepro.pipeline.evidence import judge_name
from medrepro.pipeline.links import Link, call_settings, model_links, users_path
from medrepro.pipeline.workload import Workload
from schemas.detection import DetectionDesign, DetectSettings, LabelSettings, SampleSettings
from schemas.params import Params, unknown
from schemas.replies import CallSettings
from stages.detection import workload
from stages.detection.availability import detector_faults, detector_settings


def _nli_models(params: Params) -> tuple[str | None, str | None]:
    """Name the models under `nli` and `selfcheck_nli`: None for one with no work, and "" if `nli` is missing."""
    study = params.detection
    keys = {detector.nli for name, detector in DETECTORS.items() if name in study.detectors}
    separate = study.selfcheck_nli if "selfcheck_nli" in keys else None
    needed = "nli" in keys or ("selfcheck_nli" in keys and not separate)
    return (study.nli or "") if needed else None, separate


def faults(params: Params) -> Iterator[str]:
    study = params.detection
    yield from detector_faults(study)
    yield from unknown("detection.probe_layers", study.probe_layers, study.models)
    for key in ("judge", "nli", "selfcheck_nli"):
        yield from unknown(f"detection.{key}", [name := getattr(study, key)], params.models)
        if key != "judge" and name in params.models and params.models[name].engine != "nli":
            yield f"detection.{key}: '{name}' must be a model with `engine: nli`"
    if study.datasets and not study.models:
        yield "detection.models: is empty; name the models whose answers are checked, or empty detection.datasets"
    if study.datasets and not study.judge:
        yield "detection.judge: is missing; name the model that labels the answers"
    if study.datasets and _nli_models(params)[0] == "":
        yield "detection.nli: is missing; name a model with `engine: nli`, which compares the samples"
    if study.train_split == study.split:
        yield "detection.train_split: is the tested split, which no probe may be trained on"
    if file := users_path(study.green_prompt):
        if study.judge in params.models and params.models[study.judge].engine not in ("transformers", "vllm"):
            yield "detection.judge: GREEN's input has a fixed format, so it needs `engine: transformers` or `vllm`"
        try:
            if file.is_file():  # its link says so if not
                green.read_prompt(file)
        except MedreproError as error:
            yield f"detection.green_prompt: {error}"


def links(params: Params) -> list[Link]:
    study = params.detection
    roles = {"label": study.judge, "nli": study.nli, "selfcheck": study.selfcheck_nli}
    found = [link for role, name in roles.items() for link in model_links(params, name, role)]
    return [*found, Link(paths.link("green-prompt"), "detection.green_prompt", users_path(study.green_prompt), False)]


def readers(params: Params, dataset: str) -> list[str]:
    return list(filter(None, [*params.detection.models, params.detection.judge, *_nli_models(params)]))


def _labeller(params: Params, models: Mapping[str, Model]) -> str:
    judge = models[params.detection.judge or ""]
    if not params.detection.green_prompt:
        return judge_name(judge)
    if judge.id.endswith(green.CHECKPOINT):
        return f"GREEN ({judge.id})"
    return f"{judge_name(judge)} on GREEN's prompt, not GREEN"


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study = params.detection
    judge = models[study.judge or ""]
    if study.green_prompt:
        judge = judge.model_copy(update={"chat_template": green.CHAT_TEMPLATE, "context": green.CONTEXT})
    nli, selfcheck_nli = (
        CallSettings(**call_settings(params, models[name], role)) if name else None
        for role, name in zip(("nli", "selfcheck"), _nli_models(params), strict=True)
    )
    found: dict[Path, Config] = {
        paths.settings("label"): LabelSettings(
            **call_settings(params, judge, "label"), judging=study.judging, green=bool(study.green_prompt)
        ),
        paths.settings("detect"): DetectSettings(
            seed=params.seed,
            labeller=_labeller(params, models),
            nli=nli,
            selfcheck_nli=selfcheck_nli,
            clustering=study.clustering,
            vase_alpha=study.vase_alpha,
            probe=study.probe,
        ),
    }
    for name in study.models:
        found[paths.settings("sample", name)] = SampleSettings(
            **call_settings(params, models[name], "model", name),
            **study.model_dump(include={"split", "limit", "train_split", "train_rows", "generation"}),
            **detector_settings(study, models[name]),
            probe_layer=study.probe_layers.get(name),
        )
    return found


def upcoming(params: Params) -> dict[str, list[str]]:
    return {"sample": list(filter(None, [params.detection.judge, *_nli_models(params)]))}


def evidence(params: Params) -> list[Path]:
    study = params.detection
    return [paths.detection(dataset, model, "detect") for dataset in study.datasets for model in study.models]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    study = params.detection
    assert study.judge
    nli, selfcheck_nli = _nli_models(params)
    return DetectionDesign(
        **study.model_dump(include=set(DetectionDesign.model_fields) - {"nli", "selfcheck_nli"}),
        labeller=_labeller(params, models),
        own_judge=[name for name in study.models if same_weights(models[name], models[study.judge])],
        nli=nli,
        selfcheck_nli=selfcheck_nli,
    )


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    return [work for model in params.detection.models for work in workload.workloads(dataset, model, unseen)]
