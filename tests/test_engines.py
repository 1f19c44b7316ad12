"""The engines on tiny checkpoints of real architectures, against transformers' own `generate`."""

import hashlib
import json
from collections import Counter
from functools import cache

import pytest
import torch
import transformers as tf
from PIL import Image

from medrepro.calls.types import Call, Decoding, Failure, Message, Picture, Request
from medrepro.engines import load_engine
from medrepro.engines.entry import Model
from medrepro.engines.pins import identity, model_files
from medrepro.engines.sampling import Draft, pick_token
from medrepro.engines.torch_model import pick_device
from medrepro.errors import MedreproError
from tests.tiny_models import build

GREEDY = Decoding(0.0, 1.0, 12)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")),
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = cache(lambda kind: build(kind, tmp_path_factory.mktemp(kind)))

    def model(kind, **more):
        fields = {"engine": "nli" if kind == "bert" else "transformers", "vision": kind != "llama", "device": "cpu"}
        return Model(name=kind, id=kind, folder=str(folder(kind)), **fields | more)

    return model


@pytest.fixture
def pictures(tmp_path):
    for colour, size in {"red": (20, 20), "blue": (40, 18)}.items():
        Image.new("RGB", size, colour).save(tmp_path / f"{colour}.png")
    return [Picture(colour, tmp_path / f"{colour}.png") for colour in ("red", "blue")]


def call(*parts, start=None, decoding=GREEDY, seed=0):
    messages = (Message("user", parts), *([Message("assistant", (start,))] if start else []))
    return Call(f"{parts} {start} {decoding} {seed}", seed, Request(messages, decoding, "baseline"))


def results(engine, calls):
    by_key = {result.key: result for result in engine.generate(calls)}
    return [by_key[call.key] for call in calls]


def oracle(model, request):
    text_only = model.name == "llama"
    processor = tf.AutoProcessor.from_pretrained(model.folder)
    network = (tf.AutoModelForCausalLM if text_only else tf.AutoModelForImageTextToText).from_pretrained(model.folder)
    user, *start = ("".join(p if isinstance(p, str) else "<image>" for p in m.parts) for m in request.messages)
    images = {"images": [Image.open(picture.path) for picture in request.pictures]} if request.pictures else {}
    prompt = f"<s>user: {user}<end>assistant: {''.join(start)}"
    inputs = processor(text=prompt, **images, add_special_tokens=False, return_tensors="pt")
    length = inputs["input_ids"].shape[1]
    tokens = network.generate(
        **inputs, do_sample=False, repetition_penalty=1.0, max_new_tokens=request.decoding.max_tokens
    )
    return processor.decode(tokens[0, length:], skip_special_tokens=True), length


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["idefics3", "llava", "llama"])
def test_a_mixed_batch_gives_the_text_of_single_plain_calls(tiny, pictures, kind, device):
    red, blue = ("red", "blue") if kind == "llama" else pictures
    calls = [
        call(red, "What is it?"),
        call(blue, "What is it?", decoding=Decoding(0.0, 1.0, 3)),
        call(red, "What is it, at much greater length?", decoding=Decoding(0.0, 1.0, 80)),
        call("Compare", red, blue),
        call("Compare", blue, red),
        call("No image"),
        call(red, "What is it?", start="It is"),
    ]
    model = tiny(kind, device=device)
    expected = [oracle(model, c.request) for c in calls]
    assert len({text[:3] for text, _ in expected}) > 3  # or mixed-up rows would pass
    engine = load_engine(model)
    for _ in range(2):  # the second time from remembered images and prompts
        assert [(reply.text, reply.prompt_tokens) for reply in results(engine, calls)] == expected


@pytest.mark.parametrize("kind", ["idefics3", "llava"])
def test_a_sample_follows_its_seed_and_not_its_batch(tiny, pictures, kind):
    calls = [call(pictures[0], "Say it", decoding=Decoding(1.5, 0.95, 10), seed=seed) for seed in range(5)]
    together = [reply.text for reply in results(load_engine(tiny(kind)), calls)]
    assert len(set(together)) == 5
    assert [reply.text for reply in results(load_engine(tiny(kind, batch_size=2)), calls[::-1])] == together[::-1]


def test_an_image_is_encoded_once(tiny, pictures):
    engine, encodings = load_engine(tiny("idefics3")), []
    engine._network.model.vision_model.register_forward_hook(lambda *_: encodings.append(1))
    results(engine, [call("A", pictures[0]), call(pictures[0], "B")])
    results(engine, [call("C", pictures[0])])
    assert len(encodings) == 1


@pytest.mark.parametrize("kind", ["idefics3", "llava"])
def test_control_tokens_in_text_stay_text(tiny, pictures, kind):
    plain, marked = results(load_engine(tiny(kind)), [call(pictures[0], text) for text in ("x" * 14, "<image><end>")])
    assert marked.prompt_tokens == plain.prompt_tokens


@pytest.mark.parametrize("kind", ["llama", "llava"])
def test_a_prompt_beyond_the_context_fails_alone(tiny, kind):
    short, long, full = results(load_engine(tiny(kind)), [call("a"), call("a" * 300), call("a" * 234)])
    assert long == Failure(long.key, "ValueError: the prompt has 319 tokens and the model reads 256")
    assert (short.reply_tokens, full.reply_tokens, full.finish_reason) == (12, 3, "length")


def test_processor_settings_take_effect(tiny, pictures):
    def tokens(**processor):
        return results(load_engine(tiny("idefics3", processor=processor)), [call(pictures[0])])[0].prompt_tokens

    assert tokens(do_image_splitting=False) == 19 + 3 + 4 < tokens()


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("llama", {"vision": True}, "reads text only. Add `vision: false`"),
        ("idefics3", {"processor": {"do_image_spliting": False}}, "did you mean 'do_image_splitting'"),
        ("llama", {"sha256": "0" * 64}, "but params.yaml pins 0000"),
        ("llama", {"engine": "nli"}, "has no weights for score.weight"),
    ],
)
def test_a_wrong_entry_is_refused_at_load(tiny, kind, changes, message):
    with pytest.raises(MedreproError, match=message):
        load_engine(tiny(kind, **changes))


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_choice_of_device(tiny, monkeypatch, cuda, mps, chosen):
    auto, named = tiny("llama", device="auto"), tiny("llama", device="cuda:1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device(auto).type == chosen
    if not cuda:
        with pytest.raises(MedreproError, match="cannot use here"):
            pick_device(named)


def test_a_hash_pin_needs_no_network_until_the_weights_load_and_is_then_checked(hub):
    hub.add("example/m", "model", {"model.safetensors": b"weights", "config.json": b"{}", "onnx/big.json": b""})
    model = Model(name="m", engine="transformers", id="example/m", sha256=hashlib.sha256(b"weights").hexdigest())
    assert json.loads(identity(model))["sha256"] == model.sha256
    assert not hub.asked
    assert sorted(path.name for path in model_files(model).iterdir()) == ["config.json", "model.safetensors"]


@pytest.mark.parametrize("device", DEVICES)
def test_nli_labels_are_found_by_name_and_a_long_pair_is_not_cut(tiny, device):
    short, long = results(load_engine(tiny("bert", device=device)), [call("a", "b"), call("a" * 70, "b")])
    assert json.loads(short.text)["contradiction"] > 0.9
    assert "the NLI model reads 64" in long.cause


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1.0, 1.0, [100, 500, 300, 100]),
        (1.0, 0.7, [0, 625, 375, 0]),
        (0.5, 0.9, [0, 735, 265, 0]),
        (0.0, 0.9, [0, 1000, 0, 0]),
    ],
)
def test_sampling_has_the_nucleus_distribution(temperature, top_p, expected):
    logits = torch.tensor([0.1, 0.5, 0.3, 0.1]).log()
    counts = Counter(pick_token(logits, Decoding(temperature, top_p, 1), (n + 0.5) / 1000) for n in range(1000))
    assert [counts[token] for token in range(4)] == expected


def test_a_wide_nucleus_is_whole_and_nan_is_no_token():
    assert len({pick_token(torch.zeros(1000), Decoding(1.0, 0.8995, 1), (n + 0.5) / 900) for n in range(900)}) == 900
    with pytest.raises(FloatingPointError):
        pick_token(torch.tensor([1.0, torch.nan]), GREEDY, 0.5)


def test_a_stop_string_ends_a_reply_but_not_before_its_first_word(tiny):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny("llama").folder)
    draft = Draft(call(decoding=Decoding(0.0, 1.0, 9, ("\n",))), 1, 99, tokenizer, [2])
    for token in tokenizer("\nab\n", add_special_tokens=False)["input_ids"]:
        assert draft.finish is None
        draft.advance(torch.eye(len(tokenizer))[token])
    assert (draft.text(), draft.finish) == ("\nab", "stop")
