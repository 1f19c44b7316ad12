"""The declaration of hallucination detection."""

from collections.abc import Iterator

from medrepro.calls.types import Decoding
from medrepro.detectors.catalogue import DETECTORS
from medrepro.engines.pins import same_weights
from medrepro.engines.trial import RequestShape
from medrepro.errors import MedreproError
from medrepro.judges import green
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, UserFile, filled
from medrepro.pipeline.evidence import judge_name
from medrepro.pipeline.links import behind_links, users_path
from schemas.detection import DetectionDesign, DetectionParams, DetectSettings, LabelSettings, SampleSettings
from schemas.params import Params, unknown
from schemas.replies import CallSettings
from schemas.review import JudgedRate
from stages.detection.availability import detector_faults, detector_settings
from stages.detection.own import own_detectors

_LABELLER = Role[DetectionParams]("label", lambda step: step.block.judge)
_NLI = Role[DetectionParams]("nli", lambda step: _nli_models(step.block)[0])
_SELFCHECK = Role[DetectionParams]("selfcheck", lambda step: _nli_models(step.block)[1])
_SAMPLER = Role[DetectionParams]("sampler", lambda step: step.block.samplers.get(step.model), linked=False)
# The keys that say which weights an entry runs, and what those read.
_SHARED_WITH_SAMPLER = ("id", "revision", "sha256", "adapter", "vision", "processor", "chat_template", "context")


def _nli_models(study: DetectionParams) -> tuple[str | None, str | None]:
    """Name the models under `nli` and `selfcheck_nli`: None for one with no work, and "" if `nli` is missing."""
    keys = {detector.nli for name, detector in DETECTORS.items() if name in study.detectors}
    separate = study.selfcheck_nli if "selfcheck_nli" in keys else None
    needed = "nli" in keys or ("selfcheck_nli" in keys and not separate)
    return (study.nli or "") if needed else None, separate


def _faults(study: DetectionParams, params: Params) -> Iterator[str]:
    for name in filter(params.models.__contains__, study.models):
        if (own := params.models[name].decoding) and (own.temperature, own.top_p) != (None, None):
            yield (
                f"detection.models: '{name}' has a temperature or top-p of its own, and detectors need a greedy answer "
                "beside sampled ones. Set those under detection.generation"
            )
    yield from detector_faults(study)
    yield from unknown("detection.probe_layers", study.probe_layers, study.models)
    yield from _sampler_faults(study, params)
    for key in ("judge", "nli", "selfcheck_nli"):
        yield from unknown(f"detection.{key}", [name := getattr(study, key)], params.models)
        if key != "judge" and name in params.models and not params.models[name].is_nli:
            yield f"detection.{key}: '{name}' must be a model with `engine: nli`"
    if study.datasets and not study.models:
        yield "detection.models: is empty; name the models whose answers are checked, or empty detection.datasets"
    if study.datasets and not study.judge:
        yield "detection.judge: is missing; name the model that labels the answers"
    if study.datasets and _nli_models(study)[0] == "":
        yield "detection.nli: is missing; name a model with `engine: nli`, which compares the samples"
    if study.train_split == study.split:
        yield "detection.train_split: is the tested split, which no probe may be trained on"
    if file := users_path(study.green_prompt):
        if study.judge in params.models and not params.models[study.judge].spec.takes_chat_template:
            yield "detection.judge: GREEN's input has a fixed format, so it needs `engine: transformers` or `vllm`"
        try:
            if file.is_file():  # its link says so if not
                green.read_prompt(file)
        except MedreproError as error:
            yield f"detection.green_prompt: {error}"


def _sampler_faults(study: DetectionParams, params: Params) -> Iterator[str]:
    yield from unknown("detection.samplers", study.samplers, study.models)
    for tested, name in study.samplers.items():
        yield from unknown(key := f"detection.samplers.{tested}", [name], params.models)
        if (model := params.models.get(tested)) and (sampler := params.models.get(name)):
            if (model.engine, sampler.engine) != ("transformers", "vllm"):
                yield f"{key}: '{tested}' must have `engine: transformers`, and '{name}' `engine: vllm`"
            elif unlike := [each for each in _SHARED_WITH_SAMPLER if getattr(model, each) != getattr(sampler, each)]:
                yield (
                    f"{key}: the samples must come from the model that answered, but '{name}' and '{tested}' differ "
                    f"in {', '.join(unlike)}"
                )


def _labeller(block: DetectionParams, models: Models) -> str:
    """Return the judge's name as the results give it."""
    judge = models[block.judge or ""]
    if not block.green_prompt:
        return judge_name(judge)
    if judge.id.endswith(green.CHECKPOINT):
        return f"GREEN ({judge.id})"
    return f"{judge_name(judge)} on GREEN's prompt, not GREEN"


def _sampling(step: Step[DetectionParams], models: Models) -> SampleSettings:
    tested, sampler = models[step.model], None
    if name := _SAMPLER.model(step):
        # It is asked as the tested model is, and reads the same files.
        model = behind_links(models[name], "model", step.model).model_copy(update={"decoding": tested.decoding})
        sampler = step.calling(CallSettings, models).model_copy(update={"model": model})
    detectors, layer = detector_settings(step.block, tested), step.block.probe_layers.get(step.model)
    return step.calling(SampleSettings, models, **detectors, probe_layer=layer, sampler=sampler)


def _sample_shapes(step: Step[DetectionParams]) -> Iterator[RequestShape]:
    asking = step.block.generation
    for temperature, top_p in ((0.0, 1.0), (asking.temperature, asking.top_p)):
        decoding = Decoding(temperature, top_p, asking.max_tokens)
        yield RequestShape(decoding, images=1, system=bool(asking.system), logprobs=True)


def _labelling(step: Step[DetectionParams], models: Models) -> LabelSettings:
    if step.block.green_prompt:
        fixed = {"chat_template": green.CHAT_TEMPLATE, "context": green.CONTEXT}
        models = {name: model.model_copy(update=fixed) for name, model in models.items()}
    return step.calling(LabelSettings, models, _LABELLER, green=bool(step.block.green_prompt))


def _detecting(step: Step[DetectionParams], models: Models) -> DetectSettings:
    nli, selfcheck = (step.calling(CallSettings, models, r) if r.model(step) else None for r in (_NLI, _SELFCHECK))
    labeller = _labeller(step.block, models)
    return filled(
        DetectSettings, step.block, seed=step.params.seed, labeller=labeller, nli=nli, selfcheck_nli=selfcheck
    )


def _design(block: DetectionParams, params: Params, models: Models) -> DetectionDesign:
    nli, selfcheck = _nli_models(block)
    own_judge = [name for name in block.models if same_weights(models[name], models[block.judge or ""])]
    labeller = _labeller(block, models)
    return filled(DetectionDesign, block, labeller=labeller, own_judge=own_judge, nli=nli, selfcheck_nli=selfcheck)


PROTOCOL = Protocol(
    name="detection",
    order=3,
    block=DetectionParams,
    stages=[
        Stage(
            name="sample",
            module="detection.sample",
            roles=[_SAMPLER],
            writes_evidence=False,
            settings=_sampling,
            shapes=_sample_shapes,
        ),
        Stage(
            name="label",
            module="detection.label",
            inputs=["sample"],
            asks_tested_model=False,
            roles=[_LABELLER],
            files=[UserFile(link="green-prompt", key="detection.green_prompt")],
            writes_evidence=False,
            settings=_labelling,
            shared_settings=True,
        ),
        Stage(
            name="detect",
            module="detection.detect",
            inputs=["sample", "label", "artifacts/config/sample-{model}.json"],
            asks_tested_model=False,
            roles=[_NLI, _SELFCHECK],
            own_code=own_detectors,
            settings=_detecting,
            shared_settings=True,
        ),
    ],
    faults=_faults,
    design=_design,
    workloads="stages.detection.workload:workloads",
    without_own_code=lambda block: block.model_copy(
        update={"detectors": [entry for entry in block.detectors if entry not in block.own_entries]}
    ),
    judged=[JudgedRate(pattern="answers/hallucination_rate", ask="Is the model's answer wrong, in whole or in part?")],
)
