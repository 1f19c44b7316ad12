"""Fine-tuning, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import same_weights
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, behind_links, call_settings, users_path
from medrepro.pipeline.workload import Workload
from schemas.data import DatasetEntry, Source
from schemas.finetune import AdapterBiases, AdapterEntry, FinetuneDesign, FinetuneSettings
from schemas.params import Params, unknown
from schemas.stagewise import FilterSettings, ReferenceSettings, WriterSettings
from stages.stagewise.tuning.workload import rehearse_adapter, unseen_adapter


def faults(params: Params) -> Iterator[str]:
    study = params.stagewise
    for name, entry in params.finetune.items():
        key, base = f"finetune.{name}", params.models[entry.base]
        yield from unknown(f"{key}.dataset", [entry.dataset], params.datasets)
        data = params.datasets.get(entry.dataset)
        if data and data.source in Source.names() and data.terms.kind not in study.reads:
            yield f"{key}.dataset: '{entry.dataset}' holds {data.terms.kind}, and traces are written on questions"
        if base.engine not in ("transformers", "vllm"):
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
    for section, study in params.protocols.items():
        for dataset in study.datasets if trained and name in study.models else ():
            if _learnt(params, entry, dataset, getattr(study, "split", None)):
                yield (
                    f"finetune.{name}.split: it would be trained on the {entry.split} split of {entry.dataset}, "
                    f"which {section} tests it on (as {dataset}). Train on a split that is not tested."
                )


def _learnt(params: Params, entry: AdapterEntry, dataset: str, split: str | None) -> bool:
    """Whether that split, or with None any item, may be among the adapter's training items."""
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


def links(params: Params) -> list[Link]:
    """Those to the reference and the judge are the diagnosis's own."""
    return [
        Link(paths.link("train-gold", name), f"finetune.{name}.gold", users_path(e.gold), False, rows_of=e.dataset)
        for name, e in params.finetune.items()
    ]


def readers(params: Params, dataset: str) -> list[str]:
    """An adapter counts as one, since its weights go wherever it runs."""
    own = {name: entry for name, entry in params.finetune.items() if entry.dataset == dataset}
    reference = None if all(entry.gold for entry in own.values()) else params.stagewise.reference
    return list(filter(None, [reference, params.stagewise.judge, *own]))


def _reference(params: Params) -> str | None:
    return None if all(entry.gold for entry in params.finetune.values()) else params.stagewise.reference


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study, writer = params.stagewise, None
    assert study.judge
    if reference := _reference(params):
        own: dict[str, Any] = {"trace_format": study.format_of(reference), "generation": study.generation}
        writer = WriterSettings(**call_settings(params, models[reference], "reference"), **own)
    judging: dict[str, Any] = call_settings(params, models[study.judge], "judge") | {"judging": study.judging}
    found: dict[Path, Config] = {
        paths.settings("train-filter"): FilterSettings(**judging, case_reports=study.case_reports, giveaway=False)
    }
    for name, entry in params.finetune.items():
        found[paths.settings("train-reference", name)] = ReferenceSettings(
            seed=params.seed, split=entry.split, limit=entry.limit, writer=None if entry.gold else writer
        )
        found[paths.settings("finetune", name)] = FinetuneSettings(
            seed=params.seed,
            model=_trainable(behind_links(models[name], "model", name)),
            variant=entry.variant,
            trace_format=study.format_of(name),
            lora=entry.lora,
        )
    return found


def _trainable(model: Model) -> Model:
    """Its base on transformers and on this machine, whatever runs it in tests."""
    kept = {"name", "id", "folder", "revision", "sha256", "vision", "processor", "chat_template", "context", "device"}
    dtype = model.dtype or ("bfloat16" if model.engine == "vllm" else None)
    return Model(engine="transformers", dtype=dtype, **model.model_dump(include=kept))


def upcoming(params: Params) -> dict[str, list[str]]:
    return {"train-reference": [params.stagewise.judge or "", *params.finetune], "train-filter": list(params.finetune)}


def evidence(params: Params) -> list[Path]:
    return [paths.finetune(entry.dataset, name, "train-filter") for name, entry in params.finetune.items()]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    study = params.stagewise
    assert study.judge
    return FinetuneDesign(
        models=list(params.finetune),
        datasets=params.training_data,
        adapters={n: e.model_copy(update={"gold": e.gold and Path(e.gold).name}) for n, e in params.finetune.items()},
        reference=_reference(params),
        judge=study.judge,
        losses={name: paths.loss(entry.dataset, name).as_posix() for name, entry in params.finetune.items()},
        favours={name: _favours(params, models, name) for name in params.finetune},
    )


def _favours(params: Params, models: Mapping[str, Model], name: str) -> AdapterBiases:
    def is_base(helper: str | None) -> bool:
        model = models.get(helper or "")
        return model is not None and same_weights(models[name].model_copy(update={"adapter": None}), model)

    tests = {section: study for section, study in params.protocols.items() if name in study.models and study.datasets}
    stagewise, detection, entry = params.stagewise, params.detection, params.finetune[name]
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


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    found = []
    for name, entry in params.finetune.items():
        if entry.dataset == dataset and unseen is None:
            found += rehearse_adapter(dataset, name)
        elif entry.dataset == dataset and unseen is not None:
            items = unseen.get(entry.split, 0)
            found += unseen_adapter(dataset, name, min(items, entry.limit or items))
    return found
