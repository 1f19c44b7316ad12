"""Which of a study's runs stand for a paper's, and how their set-ups differ from it."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import PurePosixPath

from medrepro.engines.entry import SCHEDULING, Lora, Model
from medrepro.errors import MedreproError
from medrepro.files.config import Config
from medrepro.judges.green import CHECKPOINT as GREEN
from reports.published.papers import CLINHALLU_JUDGE, CLINHALLU_REFERENCE, PAPERS, PROBE_LAYERS
from schemas.comparison import CompareSettings, Origin, PaperRun
from schemas.detection import DetectionParams
from schemas.factcheck import FactcheckParams
from schemas.params import Params, unknown
from schemas.stagewise import StagewiseParams
from schemas.traps import TrapsParams
from stages.compare.own_figures import own_figures

_THINKING_OFF = (False, {"enable_thinking": False})
Differences = Iterator[tuple[str, str]]  # the condition or metric that each touches ("" for all), and what differs


def compare_faults(params: Params) -> Iterator[str]:
    yield from unknown("compare.models", params.compare.models, params.models)
    yield from (
        f"compare.models: name the base of '{n}', not the adapter"
        for n in params.finetune
        if n in params.compare.models
    )
    published = [name for paper in PAPERS.values() for name in paper.checkpoints]
    yield from unknown("compare.models", params.compare.models.values(), dict.fromkeys(published))
    try:
        own_figures(params)
    except MedreproError as error:
        yield f"compare.published: {error}"


def compare_settings(params: Params, models: Mapping[str, Model]) -> CompareSettings:
    runs = []
    for protocol, paper in PAPERS.items():
        study = params.blocks[protocol]
        for dataset, name in product(study.datasets, study.models):
            adapter = params.finetune.get(name)
            base = models[name].model_copy(update={"adapter": None}) if adapter else models[name]
            by_id = (known for known, checkpoint in paper.checkpoints.items() if _is(base, checkpoint))
            published = params.compare.models.get(adapter.base if adapter else name) or next(by_id, "")
            source = params.datasets[dataset].source
            if published not in paper.checkpoints or source not in paper.items:
                continue
            if adapter and (protocol != "stagewise" or params.datasets[adapter.dataset].source != source):
                continue  # only ClinHallu tunes, and it tests each adapter on the data set that taught it
            published += f"+LoRA-{adapter.variant.upper()}" if adapter else ""
            differences: dict[str, list[str]] = {}
            own = _OF_PROTOCOL[protocol](params, models, dataset, name, published)
            for condition, what in [*_common(params, protocol, dataset, models[name]), *own]:
                differences.setdefault(condition, []).append(what)
            names = {"protocol": protocol, "model": name, "dataset": dataset, "published_model": published}
            as_published = getattr(study, "authors_prompts", False) or models[name].is_imported
            metrics = paper.as_published if as_published else {}
            runs.append(PaperRun(**names, source=source, differences=differences, metrics=metrics))
    origins = {name: _origin(params, name) for name, model in models.items() if model.is_imported}
    return CompareSettings(runs=runs, own=own_figures(params), origins=origins)


def _origin(params: Params, name: str) -> Origin:
    """A sample of the authors' replies has sampling error again."""
    blocks = [block for block in params.blocks.values() if name in block.models]
    sampled = any(getattr(b, "limit", None) or any(params.datasets[d].limit for d in b.datasets) for b in blocks)
    return "authors" if params.models[name].authors_own and not sampled else "imported"


def _is(model: Model, checkpoint: str | None) -> bool:
    return checkpoint is not None and not model.adapter and PurePosixPath(model.id).name.lower() == checkpoint.lower()


def _changed(key: str, ours: Config, papers: Config, names: list[str] | None = None) -> Iterator[str]:
    for name in names or type(papers).model_fields:
        if (value := getattr(ours, name)) != (theirs := getattr(papers, name)):
            yield f"settings: {key}.{name} is {value!r}, not {theirs!r}"


def _common(params: Params, protocol: str, dataset: str, model: Model) -> Differences:
    if (split := getattr(params.blocks[protocol], "split", "test")) != "test":
        yield "", f"items: the split is {split}, not test"
    if not model.sees_images and protocol not in ("factcheck", "qa"):
        yield "", "settings: the model was shown no images"
    yield from (("", f"settings: {what}") for what in _altered(model, "int8" if protocol == "detection" else None))


def _altered(model: Model, quantization: str | None = None) -> Iterator[str]:
    """Say how an entry changes what its checkpoint would reply."""
    if model.quantization != quantization:
        yield f"quantization is {model.quantization or 'off'}, not {quantization or 'off'}"
    given = {
        "processor": model.processor,
        "chat_template": model.chat_template,
        "prompts": model.prompts,
        "decoding": model.decoding,
        "options": model.options.keys() - SCHEDULING - {"max_model_len"},
        "extra_body": {name: value for name, value in model.extra_body.items() if value not in _THINKING_OFF},
        "reasoning_tokens": model.room_for_thought,
    }
    yield from (f"its entry sets {key}" for key, value in given.items() if value)
    if unsent := sorted({"temperature", "top_p"} & model.fields_not_sent - model.extra_body.keys()):
        yield f"its server takes no {' or '.join(unsent)}"


def _stagewise(params: Params, models: Mapping[str, Model], dataset: str, name: str, published: str) -> Differences:
    study, papers = params.block(StagewiseParams), StagewiseParams(models=[], datasets=[])
    judge = models[study.judge or ""]
    if dataset not in study.gold:
        yield "", "references: written for this study, not the authors' released ones"
    if judge.is_nli:
        yield "", "judge: an NLI model, which never compares"
    elif not _is(judge, CLINHALLU_JUDGE):
        yield "", f"judge: {judge.id}, not {CLINHALLU_JUDGE}"
    if models[name].is_imported:  # the authors' code made its traces and verdicts
        return
    if not study.as_published:
        yield "", "settings: the prompts and the judge's rubric are ours; `as_published` takes the authors'"
    elif models[name].has_weights and not models[name].spec.checkpoint_defaults:
        yield "", f"settings: `engine: {models[name].engine}` leaves out the checkpoint's own top-k, which vLLM applies"
    if not (judge.sees_images or judge.is_nli):
        yield "rep-k", "judge: it was shown no images"
    yield from (("", f"judge: {what}") for what in _altered(judge))
    if study.format_of(name) != papers.trace_format:
        yield "", f"settings: the trace format is {study.format_of(name)}"
    decoding = ["temperature", "top_p", "max_tokens", "attempts"]
    yield from (("", what) for what in _changed("generation", study.generation, papers.generation, decoding))
    yield from (("", what) for what in _changed("judging", study.judging, papers.judging, decoding[:3]))
    if name in params.finetune:
        yield from (("", what) for what in _training(params, models, name))


def _training(params: Params, models: Mapping[str, Model], name: str) -> Iterator[str]:
    """Say how an adapter's training differs from the paper's, which gives no epochs, batch or warm-up."""
    adapter = params.finetune[name]
    yield from _changed(f"finetune.{name}", adapter, Lora(), ["rank", "alpha", "rate"])
    if adapter.split != "train" or adapter.limit or params.datasets[adapter.dataset].limit:
        yield "items: the adapter was not trained on the whole train split"
    if not adapter.gold and not _is(
        writer := models[params.block(StagewiseParams).reference or ""], CLINHALLU_REFERENCE
    ):
        yield f"references: {writer.id} wrote the training traces, not {CLINHALLU_REFERENCE}"


def _detection(params: Params, models: Mapping[str, Model], dataset: str, name: str, published: str) -> Differences:
    study, papers = params.block(DetectionParams), DetectionParams(models=[], datasets=[])
    judge = models[study.judge or ""]
    if judge.is_nli:
        yield "", "judge: an NLI model, which never compares"
    elif not (study.green_prompt and _is(judge, GREEN)):
        yield "", f"judge: {judge.id}, not GREEN"
    yield from (("", f"judge: {what}") for what in _altered(judge))
    answering = ["max_tokens", "system", "instruction"]
    yield from (("", what) for what in _changed("generation", study.generation, papers.generation, answering))

    sampling = list(_changed("generation", study.generation, papers.generation, ["samples", "temperature", "top_p"]))
    own = {
        "selfcheck": [*sampling, *_small_nli(models.get(study.selfcheck_nli or study.nli or ""))],
        **{
            detector: [
                *sampling,
                *_small_nli(models.get(study.nli or "")),
                *_changed("clustering", study.clustering, papers.clustering, [key]),
            ]
            for key, detector in {"radflag": "radflag", "semantic_entropy": "semantic-entropy", "vase": "vase"}.items()
        },
    }
    own["vase"] += _changed("detection", study, papers, ["vase_alpha"])
    for detector, found in own.items():  # the probe's gain is over the best of its rivals
        yield from product([detector, "rivals"], found)
    if lacking := [detector for detector in papers.detectors if detector not in study.detectors]:
        yield "rivals", f"settings: {', '.join(lacking)} did not run"

    probing = [*_changed("detection", study, papers, ["train_split", "train_rows"])]
    probing += _changed("probe", study.probe, papers.probe)
    if study.probe_layers.get(name) != PROBE_LAYERS[published]:
        probing.append(f"settings: probe_layers.{name} is not {PROBE_LAYERS[published]}")
    yield from product(["rextrust"], probing)


def _small_nli(nli: Model | None) -> Iterator[str]:
    if nli and not any(size in nli.id.lower() for size in ("deberta-v3-large", "deberta-v2-xlarge")):
        yield f"settings: the NLI model is {nli.id}, not a large DeBERTa"


def _traps(params: Params, models: Mapping[str, Model], dataset: str, name: str, published: str) -> Differences:
    if not params.block(TrapsParams).as_published:
        yield "", "settings: the prompts and the reading of replies are ours; `as_published` takes the authors'"
    else:
        yield from product(["fcj", "report"], ["settings: the prompt is ours, as the authors released none for it"])
    yield "report", "judge: the labeller is not the authors'"


def _qa(params: Params, models: Mapping[str, Model], dataset: str, name: str, published: str) -> Differences:
    if not models[name].is_imported:
        yield "", "settings: the prompt is ours, and nothing was retrieved"


def _factcheck(params: Params, models: Mapping[str, Model], dataset: str, name: str, published: str) -> Differences:
    yield "", "settings: the prompts, the strategies' steps and the matching of spans are ours"
    yield "rag", "references: the corpus is not the authors'"
    if (passages := params.block(FactcheckParams).passages) != 3:
        yield "rag", f"settings: factcheck.passages is {passages}, not 3"
    yield "el_strict_f1", "settings: ours is the strict F1, and the paper's may be the conditional one"


_OF_PROTOCOL = {"stagewise": _stagewise, "detection": _detection, "traps": _traps, "factcheck": _factcheck, "qa": _qa}
