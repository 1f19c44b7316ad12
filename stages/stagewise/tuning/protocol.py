"""The declaration of fine-tuning. Its reference model and its judge are those of the `stagewise` block."""

from collections.abc import Iterator
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.engines.pins import same_weights
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Models, Protocol, Role, Stage, Step, UserFile, filled
from medrepro.pipeline.links import behind_links
from schemas.data import DatasetEntry, Source
from schemas.detection import DetectionParams
from schemas.finetune import AdapterBiases, AdapterEntry, FinetuneDesign, FinetuneSettings
from schemas.params import Params, unknown
from schemas.stagewise import FilterSettings, ReferenceSettings, StagewiseParams
from stages.stagewise.protocol import JUDGE, trace_shapes, writer


def _reference(step: Step[StagewiseParams]) -> str | None:
    entry = step.params.finetune.get(step.model)
    return None if entry and entry.gold else step.block.reference


_REFERENCE = Role[StagewiseParams]("reference", _reference, lambda step: trace_shapes(step.block, step.block.reference))


def _faults(study: StagewiseParams, params: Params) -> Iterator[str]:
    for name, entry in params.finetune.items():
        key, base = f"finetune.{name}", params.models[entry.base]
        yield from unknown(f"{key}.dataset", [entry.dataset], params.datasets)
        data = params.datasets.get(entry.dataset)
        if data and data.source in Source.names() and data.terms.kind not in study.reads:
            yield f"{key}.dataset: '{entry.dataset}' holds {data.terms.kind}, and traces are written on questions"
        if not base.spec.trainable:
            yield f"{key}.base: '{entry.base}' has `engine: {base.engine}`; training needs transformers or vllm"
        if held := "an adapter" if base.adapter else "`quantization`" if base.quantization else None:
            yield f"{key}.base: '{entry.base}' has {held}; name an entry without"
        if not study.judge:
            yield f"{key}: stagewise.judge filters its training traces, and is missing; name one of the models"
        if not (study.reference or entry.gold):
            yield f"{key}: its training traces need a stagewise.reference to write them, or a file under {key}.gold"
        yield from _leaks(params, name, entry)


def _leaks(params: Params, name: str, entry: AdapterEntry) -> Iterator[str]:
    trained = params.datasets.get(entry.dataset)
    for section, study in params.blocks.items():
        for dataset in study.datasets if trained and name in study.models else ():
            if _learnt(params, entry, dataset, getattr(study, "split", None)):
                yield (
                    f"finetune.{name}.split: it would be trained on the {entry.split} split of {entry.dataset}, "
                    f"which {section} tests it on (as {dataset}). Train on a split that is not tested."
                )


def _learnt(params: Params, entry: AdapterEntry, dataset: str, split: str | None) -> bool:
    """Tell whether the adapter may be trained on items of that split, or with None, of any split."""
    asked, trained = params.datasets.get(dataset), params.datasets[entry.dataset]
    if not (asked and _same_rows(asked, trained)):
        return False
    # MedVH's traps are posed whatever the split. Two columns of one file may split it differently.
    split_by = {(data.columns and data.columns.split) or "split" for data in (asked, trained)}
    return split in (None, entry.split) or asked.source == "medvh" or len(split_by) > 1


def _same_rows(one: DatasetEntry, other: DatasetEntry) -> bool:
    files = {Path(entry.path or "").expanduser().resolve() for entry in (one, other)}
    same_sheet = None in (one.sheet, other.sheet) or one.sheet == other.sheet
    return one.source == other.source and (one.source != "table" or (len(files) == 1 and same_sheet))


def _referencing(step: Step[StagewiseParams], models: Models) -> ReferenceSettings:
    entry = step.params.finetune[step.model]
    return filled(ReferenceSettings, entry, seed=step.params.seed, writer=writer(step, models, _REFERENCE))


def _training(step: Step[StagewiseParams], models: Models) -> FinetuneSettings:
    """The base is trained with transformers on this machine, whatever runs it in tests."""
    base = behind_links(models[step.model], "model", step.model)
    kept = {"name", "id", "folder", "revision", "sha256", "vision", "processor", "chat_template", "context", "device"}
    return filled(
        FinetuneSettings,
        step.params.finetune[step.model],
        seed=step.params.seed,
        model=Model(
            engine="transformers",
            dtype=base.training_dtype,
            **base.model_dump(include=kept),
        ),
        trace_format=step.block.format_of(step.model),
        authors_prompts=step.block.authors_prompts,
    )


def _design(block: StagewiseParams, params: Params, models: Models) -> FinetuneDesign:
    return FinetuneDesign(
        models=list(params.finetune),
        datasets=list(dict.fromkeys(params.trained_on.values())),
        adapters={n: e.model_copy(update={"gold": e.gold and Path(e.gold).name}) for n, e in params.finetune.items()},
        reference=None if all(entry.gold for entry in params.finetune.values()) else block.reference,
        judge=block.judge or "",
        losses={name: paths.loss(entry.dataset, name).as_posix() for name, entry in params.finetune.items()},
        favours={name: _biases(params, models, name) for name in params.finetune},
    )


def _biases(params: Params, models: Models, name: str) -> AdapterBiases:
    def is_base(helper: str | None) -> bool:
        model = models.get(helper or "")
        return model is not None and same_weights(models[name].model_copy(update={"adapter": None}), model)

    tests = {section: study for section, study in params.blocks.items() if name in study.models and study.datasets}
    stagewise, detection, entry = params.block(StagewiseParams), params.block(DetectionParams), params.finetune[name]
    written = "stagewise" in tests and set(stagewise.datasets) - set(stagewise.gold)
    probed = detection.datasets if "detection" in tests and "rextrust" in detection.detectors else []
    return AdapterBiases(
        reference=stagewise.reference if written and is_base(stagewise.reference) else None,
        judge_in=[section for section, study in tests.items() if is_base(getattr(study, "judge", None))],
        uncounted_in=[
            section for section, study in tests.items() if section != "stagewise" and "questions" in study.reads
        ],
        probe=any(_learnt(params, entry, dataset, detection.train_split) for dataset in probed),
    )


PROTOCOL = Protocol(
    name="finetune",
    order=2,
    block=StagewiseParams,
    shares_block_of="stagewise",
    stages=[
        Stage(
            name="train-reference",
            module="stagewise.tuning.reference",
            per="adapter",
            asks_tested_model=False,
            roles=[_REFERENCE],
            files=[UserFile(link="train-gold-{model}", key="finetune.{model}.gold", holds="rows")],
            writes_evidence=False,
            settings=_referencing,
        ),
        Stage(
            name="train-filter",
            module="stagewise.tuning.filter",
            per="adapter",
            inputs=["train-reference/drafts.parquet"],
            asks_tested_model=False,
            roles=[JUDGE],
            settings=lambda step, models: step.calling(FilterSettings, models, JUDGE, giveaway=False),
            shared_settings=True,
        ),
        Stage(
            name="finetune",
            module="stagewise.tuning.finetune",
            per="adapter",
            inputs=["train-filter/kept.parquet"],
            writes_evidence=False,
            writes_adapter=True,
            settings=_training,
        ),
    ],
    faults=_faults,
    design=_design,
    workloads="stages.stagewise.tuning.workload:workloads",
)
