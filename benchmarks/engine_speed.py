"""Our engines against a plain generate() loop, on one model of the study's params.yaml. Loading is not timed.

    cp studies/vqa-rad.yaml params.yaml && dvc repro ingest@vqa-rad
    python -m benchmarks.engine_speed --dataset vqa-rad --items 12 --plain-items 3

Each question has its own image. The loop makes one call per request, and is so slow that it gets only the first items.
"""

import time
from collections.abc import Callable
from typing import Any

import torch
from ruamel.yaml import YAML
from transformers import AutoModelForImageTextToText

from benchmarks.workloads import cases_on_distinct_images, greedy_and_samples, one_call, parser, timed
from medrepro.calls.types import Program, Request
from medrepro.engines import load_engine
from medrepro.engines.checkpoint import load_chat_format
from medrepro.engines.entry import Model
from medrepro.engines.pins import model_files, resolve
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case
from medrepro.study.protocols import read_params
from schemas.stagewise import Generation, WriterSettings
from stages.stagewise.writing import Job, trace_program

# Stand-ins for a reference, of a typical length.
VISUAL = "The image shows a greyscale medical scan with a bright outer border and darker soft tissue inside it."
KNOWLEDGE = "In medicine, dense tissue such as bone looks bright on X-ray and CT, while air and fat look dark."
Stages = list[list[Program[Any]]]  # each inner list is a DVC stage, whose process starts with nothing remembered


def sampling(cases: list[Case], _: Model) -> Stages:
    return [[one_call(request) for case in cases for request in greedy_and_samples(case)]]


def stagewise(cases: list[Case], model: Model) -> Stages:
    """Greedy, so that the texts can be compared: a baseline, then the three replacements."""
    generation = Generation(temperature=0.0, attempts=1)
    settings = WriterSettings(seed=0, max_failed=0, model=model, trace_format="sections", generation=generation)
    given = {
        "rep-k": {"visual": "The image shows a scan of part of the body, seen in one plane.", "knowledge": KNOWLEDGE},
        "rep-v": {"visual": VISUAL},
        "rep-vk": {"visual": VISUAL, "knowledge": KNOWLEDGE},
    }
    return [
        [trace_program(Job(case, "baseline"), settings) for case in cases],
        [trace_program(Job(case, name, stages), settings) for case in cases for name, stages in given.items()],
    ]


def plain_loop(model: Model) -> Callable[[Request], str]:
    folder = model_files(model)
    chat = load_chat_format(model, folder)
    network: Any = AutoModelForImageTextToText.from_pretrained(folder, dtype=getattr(torch, model.precision))

    def generate(request: Request) -> str:
        inputs, decoding = chat.encode([request]), request.decoding
        options: dict[str, Any] = {"max_new_tokens": decoding.max_tokens, "do_sample": decoding.temperature > 0}
        if decoding.temperature:
            options |= {"temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
        start = inputs["input_ids"].shape[1]

        def text(tokens: torch.Tensor) -> str:
            return str(chat.tokenizer.decode(tokens[0, start:], skip_special_tokens=True))

        if decoding.stop:  # cheaper than `stop_strings`, which indexes the vocabulary
            options["stopping_criteria"] = [lambda tokens, *_, **__: torch.tensor(["\n" in text(tokens).lstrip()])]
        written = text(network.generate(**inputs, **options)).strip()
        return written.partition("\n")[0].strip() if decoding.stop else written

    return generate


def forget(engine: Any) -> None:
    if llm := getattr(engine, "_llm", None):
        llm.reset_prefix_cache()
        llm.reset_mm_cache()
        llm.llm_engine.reset_encoder_cache()
    else:
        engine.forget()


def main() -> None:
    arguments = parser(__doc__, items=8)
    arguments.add_argument("--model", default="smolvlm-256m")
    arguments.add_argument("--plain-items", type=int, help="run the slow loop on only this many items, and scale up")
    arguments.add_argument("--vllm", metavar="OPTIONS", help="time vLLM too, with these `options` as YAML")
    args = arguments.parse_args()
    cases = cases_on_distinct_images(args.study, args.dataset, args.items)
    model = resolve(args.model, read_params(paths.PARAMS).models[args.model])
    models = {"transformers": model}
    if args.vllm:
        changes = {"engine": "vllm", "dtype": model.precision, "options": YAML(typ="safe").load(args.vllm)}
        models["vllm"] = model.model_copy(update=changes)
    engines: dict[str, Any] = {name: load_engine(entry) for name, entry in models.items()}
    plain, few = plain_loop(model), cases[: args.plain_items]

    for workload in (sampling, stagewise):
        seconds, texts = dict.fromkeys(engines, 0.0), dict[str, dict[Request, str]]()
        for name, engine in engines.items():
            for programs in workload(cases, model):
                forget(engine)
                took, exchanges = timed(engine, programs, 2 * model.calls_at_once)
                seconds[name] += took
                texts.setdefault(name, {}).update({request: reply.text.strip() for request, reply in exchanges})
        start = time.perf_counter()
        expected = {r: plain(r) for r in texts["transformers"] if any(r.pictures == list(c.pictures) for c in few)}
        loop = (time.perf_counter() - start) / len(few)
        greedy = [request for request in expected if request.decoding.temperature == 0]
        print(f"{workload.__name__}: plain loop {loop:.1f} s an item ({len(expected)} calls on {len(few)} items)")
        for name, took in seconds.items():
            same = sum(texts[name].get(request) == expected[request] for request in greedy)
            each = took / len(cases)
            print(f"  {name}: {each:.1f} s an item, {loop / each:.1f}x; same greedy text in {same} of {len(greedy)}")
    for engine in engines.values():
        engine.close()


if __name__ == "__main__":
    main()
