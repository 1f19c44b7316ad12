"""The transformers engine on a tiny checkpoint of every family, against one plain pass with no cache."""

import shutil
from collections import Counter, deque
from functools import wraps
from threading import Event

import numpy as np
import pytest
import torch
import transformers as tf
from peft import LoraConfig, get_peft_model
from PIL import Image
from scipy.stats import chisquare

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.states import unpack_states
from medrepro.calls.store import open_store
from medrepro.calls.types import Decoding, Picture
from medrepro.engines import families, load_engine
from medrepro.images import load_image
from tests.engine_calls import call, results
from tests.extras import needs
from tests.scripted import ScriptedEngine
from tests.test_engines import DEVICES
from tests.tiny_models import QWEN3, SPECIAL, TEXT_ONLY, first_logits, oracle, teacher_forced

SEEING = ["idefics3", "llava", "llava_next", "gemma3", "qwen2_5_vl", *QWEN3]
FALLING_BACK = ["vipllava", "olmo2"]
KINDS = [*SEEING, "vipllava", *TEXT_ONLY]
LONG = "A start that is longer than the sliding window. "


@pytest.fixture
def entry(tiny):
    return lambda kind, **more: tiny(kind, vision=kind not in TEXT_ONLY, **more)


@pytest.fixture
def scans(tmp_path):
    """Two images of noise. In one of a single colour, tokens in the wrong order would pass."""
    for seed, size in enumerate([(20, 20), (18, 40)]):
        pixels = np.random.default_rng(seed).integers(256, size=(*size, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{seed}.png")
    return [Picture(str(seed), tmp_path / f"{seed}.png") for seed in range(2)]


def greedy(*parts, tokens, layer=2, **more):
    return call(*parts, decoding=Decoding(0.0, 1.0, tokens), logprobs=True, entropies=True, hidden_layer=layer, **more)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_that_come_and_go_give_what_a_plain_pass_does(entry, scans, monkeypatch, kind, device):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # or a GPU embeds patches to 3 digits
    one, two = ("one", "two") if kind in TEXT_ONLY else scans
    calls = [
        greedy(one, LONG, "What is it?", tokens=9),
        greedy(one, LONG, "And where is it?", tokens=2, layer=1),
        greedy(one, LONG, "And where is it?", tokens=5, layer=0),
        greedy(two, "\nWhat?", tokens=3),
        greedy(LONG, one, "and\n", two, tokens=4),
        greedy(LONG, two, "and\n", one, tokens=1),
        greedy(one, "or", two, tokens=3),
        greedy("No image", start="It is", tokens=4, layer=1),
    ]
    model = entry(kind, device=device, batch_size=4)
    engine, texts = load_engine(model), [oracle(model, each.request) for each in calls]
    expected = [teacher_forced(model, each.request) for each in calls]
    assert len({text for text, _ in texts}) > 5  # or mixed-up rows would pass
    for order in (1, -1):  # the second time in other slots, and from remembered images and prompts
        replies = results(engine, calls[::order])[::order]
        assert [(reply.text, reply.prompt_tokens) for reply in replies] == texts
        for reply, each, (logprobs, entropies, layers) in zip(replies, calls, expected, strict=True):
            assert reply.logprobs == pytest.approx(logprobs, abs=1e-3)
            assert reply.entropies == pytest.approx(entropies, abs=1e-3)
            states = layers[each.request.hidden_layer]
            np.testing.assert_allclose(unpack_states(reply.hidden), states, rtol=2**-8, atol=np.abs(states).max() / 1e4)


@needs("bitsandbytes")
@pytest.mark.parametrize("device", DEVICES[:2])
@pytest.mark.parametrize("kind", ["llava", "qwen3_vl", "qwen3_5", "qwen3"])
def test_int8_gives_nearly_the_same_states(entry, scans, kind, device):
    asked = greedy("one" if kind in TEXT_ONLY else scans[0], "What is it?", tokens=1, layer=1)
    (reply,) = results(load_engine(entry(kind, device=device, quantization="int8")), [asked])
    exact = teacher_forced(entry(kind), asked.request)[2][1][0]
    assert 0 < np.linalg.norm(unpack_states(reply.hidden)[0] - exact) < 0.2 * np.linalg.norm(exact)


@pytest.mark.parametrize("device", DEVICES[:2])
@pytest.mark.parametrize("kind", ["gemma3", "qwen2_5_vl", "qwen3_5"])
def test_an_adapter_gives_what_its_merged_weights_do(entry, scans, tmp_path, monkeypatch, kind, device):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    base, asked = entry(kind), greedy(scans[0], LONG, tokens=5)
    network = tf.AutoModelForImageTextToText.from_pretrained(base.folder)
    adapted = get_peft_model(network, LoraConfig(target_modules="all-linear", init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "adapter")
    adapted.merge_and_unload().save_pretrained(shutil.copytree(base.folder, tmp_path / "merged"))
    (reply,) = results(load_engine(entry(kind, device=device, adapter=str(tmp_path / "adapter"))), [asked])
    merged = base.model_copy(update={"folder": str(tmp_path / "merged")})
    with_adapter, without = (teacher_forced(model, asked.request)[1] for model in (merged, base))
    assert reply.entropies == pytest.approx(with_adapter, abs=1e-3)
    assert reply.entropies != pytest.approx(without, abs=1e-2)


def test_every_covered_architecture_is_among_those_tested(entry):
    configs = [tf.AutoConfig.from_pretrained(entry(kind).folder) for kind in KINDS]
    covered = [config for config in configs if not families.why_not_covered(config)]
    assert [config.model_type for config in configs if config not in covered] == FALLING_BACK
    assert {config.get_text_config().model_type for config in covered} == families.TEXT_MODELS
    assert set(SEEING) == families.VISION_MODELS


def test_another_architecture_says_that_it_falls_back(entry, capsys):
    load_engine(entry("llava"))
    assert "fast path" not in capsys.readouterr().err
    load_engine(entry("vipllava"))
    assert "models.vipllava: there is no fast path for the architecture vipllava" in capsys.readouterr().err
    stretched = tf.LlamaConfig(rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4})
    assert families.why_not_covered(stretched) == "dynamic rotary embeddings"
    assert families.why_not_covered(tf.LlavaConfig(text_config=tf.Gemma2Config())) == "the architecture gemma2"


def passes(engine):
    """A list that gets the rows and tokens of each pass through the text model."""
    shapes = []
    engine._network.get_decoder().norm.register_forward_hook(lambda _, given, __: shapes.append(given[0].shape[:2]))
    return shapes


@pytest.mark.parametrize("kind", SEEING)
def test_an_image_is_encoded_once_and_a_prompt_is_read_once(entry, scans, monkeypatch, kind):
    engine = load_engine(entry(kind, batch_size=4))
    base, encodings, shapes = engine._network.base_model, [], passes(engine)
    encode = base.get_image_features
    counted = wraps(encode)(lambda *given, **named: encodings.append(1) or encode(*given, **named))
    monkeypatch.setattr(base, "get_image_features", counted)
    first = results(engine, [call(scans[0], "What?", decoding=Decoding(1.0, 1.0, 3), seed=n) for n in range(10)])
    written = sum(reply.reply_tokens for reply in first)
    assert sum(rows * tokens for rows, tokens in shapes) == first[0].prompt_tokens - 1 + written
    shapes.clear()
    results(engine, [call(scans[0], "Is it?", decoding=Decoding(0.0, 1.0, 1))])
    assert sum(rows * tokens for rows, tokens in shapes) <= len("Is it?assistant: ") + 3  # and the special tokens
    results(engine, [call("Text comes first", scans[0])])
    assert len(encodings) == 1


def test_a_waiting_call_takes_the_place_of_a_finished_one(entry):
    engine = load_engine(entry("llama", batch_size=2))
    shapes, calls = passes(engine), [call("Hi", decoding=Decoding(0.0, 1.0, n)) for n in (6, 1, 2, 4)]
    assert [reply.reply_tokens for reply in engine.generate(deque(calls))] == [1, 2, 6, 4]
    assert shapes == [(1, 20), *[(2, 1)] * 6, (1, 1)]


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_a_start_that_prompts_share_is_read_once_and_their_ends_together(entry, kind):
    engine = load_engine(entry(kind))
    shapes = passes(engine)
    results(engine, [call("x" * 50 + end, decoding=Decoding(0.0, 1.0, 1)) for end in "abc"])
    assert shapes == [(1, 57), (3, 12), (3, 1)]


@pytest.mark.parametrize("kind", ["gemma3", "qwen3_5"])
def test_a_long_prompt_is_read_in_pieces_even_if_none_can_be_remembered(entry, scans, monkeypatch, kind):
    monkeypatch.setattr("medrepro.engines.reuse._TOKENS_READ", 40)
    monkeypatch.setattr("medrepro.engines.devices._MAIN_MEMORY", 0)
    model, calls = entry(kind), [call(scan, 2 * LONG, end) for scan in scans for end in "ab"]
    shapes = passes(engine := load_engine(model))
    assert [reply.text for reply in results(engine, calls)] == [oracle(model, each.request)[0] for each in calls]
    assert max(tokens for _, tokens in shapes) == 40


@pytest.mark.parametrize("device", DEVICES)
def test_first_tokens_follow_the_models_distribution(entry, scans, device):
    model, draws = entry("qwen2_5_vl", device=device, batch_size=500), 2000
    calls = [call(scans[0], "What?", decoding=Decoding(1.3, 0.8, 1), seed=n, logprobs=True) for n in range(draws)]
    raw = first_logits(model, calls[0].request).log_softmax(dim=0)
    chances = tf.TopPLogitsWarper(0.8)(None, raw[None] / 1.3)[0].softmax(dim=0)
    replies = results(load_engine(model), calls)
    # A token is known by its log-probability, and the special ones, which have none, count as one.
    seen = Counter(int((raw - reply.logprobs[0]).abs().argmin()) if reply.logprobs else 0 for reply in replies)
    chances[0], chances[1 : len(SPECIAL)] = chances[: len(SPECIAL)].sum(), 0
    nucleus = chances.nonzero()[:, 0].tolist()
    assert set(seen) == set(nucleus)
    assert (
        chisquare([seen[token] for token in nucleus], draws * chances[nucleus].double(), sum_check=False).pvalue > 0.01
    )


def test_a_gpus_free_memory_sets_the_batch_size(entry, monkeypatch):
    def most_rows(free, tokens, **more):
        for module in ("chat", "devices"):
            monkeypatch.setattr(f"medrepro.engines.{module}.free_memory", lambda _: free)
        shapes = passes(engine := load_engine(entry("llama", **more)))
        assert all(reply.text for reply in results(engine, [call("x" * tokens, seed=n) for n in range(60)]))
        return max(rows for rows, _ in shapes)

    # A token takes 2 layers of 2 x 64 float32 values, or 1 KiB. Rows get 30% of so little memory, so 3,072 KiB.
    assert most_rows(10 * 2**20, 1) == 3072 // (32 + 64)  # 20 + 12 tokens, and the room to grow
    assert most_rows(10 * 2**20, 97) == 3072 // (128 + 64)
    assert most_rows(2**30, 1) == 60
    assert most_rows(2**30, 1, batch_size=5) == 5
    assert most_rows(1, 1) == 1


@pytest.mark.parametrize("fault", ["memory", "logits"])
def test_a_fault_in_a_running_batch_loses_no_other_call(entry, fault):
    engine = load_engine(entry("llama", batch_size=8))
    calls = [call(letter, decoding=Decoding(1.0, 1.0, 2 + n), seed=n) for n, letter in enumerate("abcdefghijkl")]
    expected, bad = results(engine, calls), call("~")
    engine.forget()

    def spoil(_, given, embeddings):
        if fault == "memory" and len(embeddings) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        embeddings[given[0] == engine._format.tokenizer.convert_tokens_to_ids("~")] = torch.nan

    engine._network.get_input_embeddings().register_forward_hook(spoil)
    found = results(engine, [*calls[:9], bad, *calls[9:]])
    assert "no finite logits" in found.pop(9).cause
    assert (found, engine.calls_at_once) == (expected, 2 if fault == "memory" else 8)


def test_the_next_image_is_prepared_while_the_model_works(entry, scans, monkeypatch):
    engine, begun, ahead = load_engine(entry("llava", batch_size=1)), Event(), []

    def noting(path):
        if path == scans[1].path:
            begun.set()
        return load_image(path)

    monkeypatch.setattr("medrepro.engines.chat_format.load_image", noting)
    engine._network.lm_head.register_forward_hook(lambda *_: ahead.append(begun.wait(10)))
    results(engine, [call(scan, decoding=Decoding(0.0, 1.0, 1)) for scan in scans])
    assert ahead == [True, True]


def test_the_driver_supplies_as_many_calls_as_the_loaded_engine_takes(tmp_path):
    class Roomy(ScriptedEngine):
        calls_at_once = 10

        def generate(self, queue):
            waiting.append(len(queue))
            yield from super().generate(queue)

    def program(number):
        yield call(str(number)).request

    waiting = []
    with open_store(tmp_path / "replies.sqlite") as store, Progress("run", 0) as progress:
        driver = Driver("model", lambda: Roomy(lambda _: "yes"), store, 0, 2, progress)
        assert [run.name for run in driver.run((n, program(n)) for n in range(50))] == list(range(50))
    assert waiting == [20]
