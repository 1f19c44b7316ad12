"""The transformers engine beside stock `generate`, on random weights. It needs no download, and loading is not timed.

The weights give peaked logits, and images are 720 by 576 pixels. A GPU runs the real sizes in bfloat16, and a CPU the
small ones in float32. On one CPU thread it takes 11 minutes; `--workload detection` leaves out the slower half.

Stock `generate` does the same work for every batch, so one batch of each size is timed and scaled to the workload.
It gives only tokens. The engine runs the whole workload through the driver and the store, with all that a stage asks.
The limit reads each distinct patch and prompt token once, and leaves out attention's arithmetic and sampling.
"""

import argparse
import gc
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks.random_models import FAMILIES, SPECIAL, build
from benchmarks.workloads import one_call, timed
from medrepro.calls.types import Decoding, Message, Picture, Request
from medrepro.engines import load_engine
from medrepro.engines.chat_format import ChatFormat
from medrepro.engines.checkpoint import load_chat_format
from medrepro.engines.entry import Model


@dataclass(frozen=True)
class Workload:
    """Each prompt is asked in each of `ways`: a request without its messages, and the number of its replies."""

    name: str
    prompts: list[tuple[Message, ...]]
    ways: list[tuple[Request, int]]
    stock_batches: Sequence[int]  # numbers of prompts

    @property
    def requests(self) -> list[Request]:
        return [
            replace(way, messages=prompt, sample=sample)
            for prompt in self.prompts
            for way, replies in self.ways
            for sample in range(replies)
        ]


def workloads(folder: Path, detection_images: int, *, on_gpu: bool) -> list[Workload]:
    dice, pictures = random.Random(0), []
    for number in range(max(64, detection_images)):
        blotches = np.random.default_rng(number).integers(256, size=(72, 90, 3), dtype=np.uint8)
        Image.fromarray(blotches).resize((720, 576)).save(path := folder / f"{number}.png", compress_level=1)
        pictures.append(Picture(str(number), path))

    def words(least: int, most: int) -> str:
        return " ".join(f"w{dice.randrange(len(SPECIAL), 9999)}" for _ in range(dice.randint(least, most)))

    questions, instruction = [words(15, 30) for _ in range(12)], words(100, 100)
    answer = Request((), Decoding(0.0, 1.0, 24), "answer", logprobs=True, entropies=True, hidden_layer="middle")
    return [
        Workload(
            "detection",
            [(Message("user", (picture, text)),) for picture in pictures[:detection_images] for text in questions],
            [(answer, 1), (Request((), Decoding(1.0, 0.9, 24), "clean", logprobs=True), 10)],
            (6, 12, 24, 48, 96) if on_gpu else (1, 2, 6),
        ),
        Workload(
            "traces",
            [(Message("user", (picture, f"{words(15, 30)} {instruction}")),) for picture in pictures[:64]],
            [(Request((), Decoding(0.7, 0.9, 256), "baseline"), 1)],
            (32, 64) if on_gpu else (16, 64),
        ),
    ]


def seconds(work: Callable[[], object]) -> float:
    wait: Callable[[], None] = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def generate(network: Any, chat: ChatFormat, requests: list[Request], replies: int) -> list[str]:
    inputs, decoding = chat.encode(requests).to(network.device), requests[0].decoding
    options = {"do_sample": True, "temperature": decoding.temperature, "top_p": decoding.top_p, "top_k": 0}
    tokens = network.generate(
        **inputs,
        **options if decoding.temperature else {},
        max_new_tokens=decoding.max_tokens,
        num_return_sequences=replies,
    )
    return list(chat.tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True))


def stock(network: Any, chat: ChatFormat, work: Workload) -> tuple[float, float, list[int]]:
    """Return the seconds of one `generate` per reply, those of its best batches, and the sizes of those batches."""

    def scaled(way: Request, prompts: int, replies: int) -> float:
        requests = [replace(way, messages=prompt) for prompt in work.prompts[:prompts]]
        return seconds(partial(generate, network, chat, requests, replies)) * len(work.prompts) / len(requests)

    loop, best, sizes = 0.0, 0.0, []
    tries = 2 if network.device.type == "cuda" else 1  # a GPU's first batch of a size pays for its memory
    for way, replies in work.ways:
        loop += replies * min(scaled(way, 1, 1) for _ in range(3))  # which warms it up too
        found = {}
        for size in work.stock_batches:
            with suppress(torch.OutOfMemoryError):
                found[size] = min(scaled(way, size, replies) for _ in range(tries))
        sizes.append(min(found, key=found.__getitem__))
        best += found[sizes[-1]]
    return loop, best, sizes


def machine(device: torch.device, dtype: torch.dtype) -> tuple[float, float]:
    """Measure the operations a second in a large matrix product, and the bytes a second that memory gives."""
    side = 8192 if device.type == "cuda" else 2048
    square, large = (torch.rand(size, device=device, dtype=dtype) for size in [(side, side), (2**14, 2**14)])
    product, reading = (min(seconds(work) for _ in range(5)) for work in (lambda: square @ square, large.sum))
    return 2 * side**3 / product, large.nbytes / reading


def limit(network: Any, chat: ChatFormat, work: Workload, operations: float, bandwidth: float) -> float:
    """Return the least seconds: arithmetic on each distinct patch and prompt token, then all replies in one batch.

    A step takes the longer of its arithmetic and of reading the weights and the distinct keys and values. The
    arithmetic of attention, and all work on pixels and logits, is left out.
    """
    decoder, config, head = network.get_decoder(), network.config, network.lm_head.weight
    blocks = sum(weights.numel() for weights in decoder.layers.parameters())
    (tower,) = (part for name, part in network.model.named_children() if name in ("visual", "vision_tower"))
    vision = sum(weights.numel() for name, weights in tower.named_parameters() if "blocks" in name or "layers" in name)
    requests = work.requests
    pictures = {request.pictures[0] for request in requests}
    image, pixels = chat.pixels(requests[0].pictures[0])
    grid, patch = pixels.get("image_grid_thw"), config.vision_config.patch_size
    patches = pixels["pixel_values"][0, 0].numel() // patch**2 if grid is None else int(grid.prod())
    distinct = 0
    for picture in pictures:
        asked = {request.messages: request for request in requests if request.pictures == [picture]}.values()
        prompts = [chat.token_ids(request, [image]) for request in asked]
        shared = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*prompts, strict=False))
        distinct += sum(map(len, prompts)) - (len(prompts) - 1) * len(list(shared))
    steps, size = requests[0].decoding.max_tokens - 1, head.element_size()
    token_bytes = 2 * len(decoder.layers) * decoder.layers[0].self_attn.k_proj.out_features * size
    read = (blocks + head.numel()) * size + token_bytes * (distinct + len(requests) * steps / 2)
    step = max(read / bandwidth, 2 * (blocks + head.numel()) * len(requests) / operations)
    return float(2 * (vision * patches * len(pictures) + blocks * distinct) / operations + steps * step)


def run(model: Model, works: list[Workload], folder: Path, *, small: bool) -> None:
    family, dtype, device = model.id, model.precision, torch.device(model.device)
    speeds = machine(device, getattr(torch, dtype))
    print(f"\n{family}, {'small' if small else 'real size'}, {dtype}: ", end="")
    print(f"the machine does {speeds[0] / 1e9:,.0f} GFLOP/s, and reads {speeds[1] / 1e9:,.0f} GB/s")
    network, chat = build(family, folder, device, dtype, small=small), load_chat_format(model, folder)
    greedy = [Request(prompt, Decoding(0.0, 1.0, 24), "answer") for prompt in works[0].prompts[:4]]
    expected = generate(network, chat, greedy, 1)
    others = [(*stock(network, chat, work), limit(network, chat, work, *speeds)) for work in works]
    del network  # the engine gets the whole GPU too
    gc.collect()
    engine: Any = load_engine(model)
    _, warm_up = timed(engine, list(map(one_call, greedy)), 2 * engine.calls_at_once)
    same = sum(reply.text == text for (_, reply), text in zip(warm_up, expected, strict=True))
    print(f"  {same} of {len(greedy)} greedy replies have the text of stock `generate`")
    for work, (loop, best, sizes, least) in zip(works, others, strict=True):
        engine.forget()
        ours, exchanges = timed(engine, list(map(one_call, work.requests)), 2 * engine.calls_at_once)
        if any(reply.reply_tokens != request.decoding.max_tokens for request, reply in exchanges):
            raise RuntimeError("a reply ended early, so the times cannot be compared")
        print(f"  {work.name}: {len(exchanges):,} replies in {ours:.1f} s; the limit is {least:.1f} s")
        print(f"    one `generate` per reply: {loop:.1f} s, {loop / ours:.1f}x")
        print(f"    best stock batches ({' and '.join(map(str, sizes))} prompts): {best:.1f} s, {best / ours:.1f}x")


def main() -> None:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=["real", "small"], default="real" if on_gpu else "small")
    parser.add_argument("--family", choices=FAMILIES, action="append")
    parser.add_argument("--workload", choices=["detection", "traces"], action="append")
    parser.add_argument("--images", type=int, default=16 if on_gpu else 2, help="for detection")
    parser.add_argument("--batch-size", type=int, default=None if on_gpu else 64, help="of the engine")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    print(torch.cuda.get_device_name() if on_gpu else f"A CPU with {torch.get_num_threads()} threads")
    entry: dict[str, Any] = {"device": "cuda", "dtype": "bfloat16"} if on_gpu else {"device": "cpu"}
    entry |= {"engine": "transformers", "batch_size": args.batch_size}
    with TemporaryDirectory() as images:
        works = workloads(Path(images), args.images, on_gpu=on_gpu)
        works = [work for work in works if work.name in (args.workload or [work.name])]
        for family in args.family or FAMILIES:
            with TemporaryDirectory() as folder:
                run(
                    Model(name=family, id=family, folder=folder, **entry),
                    works,
                    Path(folder),
                    small=args.size == "small",
                )
            gc.collect()


if __name__ == "__main__":
    main()
