"""Each server's dialect, throttles, deadlines and cut prompts, against mocks on loopback."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from aiohttp import web
from PIL import Image

from medrepro.calls.types import Decoding, Failure, Picture, Reply
from medrepro.engines.throttle import Throttle
from medrepro.errors import MedreproError
from tests.chat_server import completion, serving
from tests.dialect_servers import decoded, error, google_error, images_in, speaking, text_in
from tests.engine_calls import call, results
from tests.test_served import ask, engine, scripted

SAMPLED = Decoding(1.5, 0.9, 32, ("\n",))
ALL = {"temperature": 1.5, "top_p": 0.9, "max_tokens": 32, "seed": 5, "stop": ["\n"]}


def sent(dialect, *calls, answer=lambda _: "B", **entry):
    seen = []
    with serving(speaking(dialect, answer, seen)) as url:
        model = {"server": dialect} | entry
        return results(engine(url, **model), calls or [call("Hi", decoding=SAMPLED, seed=5)]), seen


def without(*names):
    return {name: value for name, value in ALL.items() if name not in names}


@pytest.mark.parametrize(
    ("dialect", "entry", "fields"),
    [
        ("gemini", {}, without("seed")),
        ("gemini", {"reasoning_tokens": 100}, without("seed") | {"max_tokens": 132}),
        ("anthropic", {}, {"temperature": 1, "max_tokens": 32}),
        ("dashscope", {}, ALL),
        ("ollama", {}, ALL),
        ("openai", {"id": "gpt-4o"}, without("max_tokens") | {"max_completion_tokens": 32}),
        ("openai", {"id": "o3"}, {"seed": 5, "max_completion_tokens": 16_416}),
        ("azure", {"id": "thinker", "reasoning_tokens": 500}, {"seed": 5, "max_completion_tokens": 532}),
        (
            "openai",
            {"id": "gpt-5.1", "extra_body": {"reasoning_effort": "none"}},
            without("max_tokens") | {"max_completion_tokens": 32, "reasoning_effort": "none"},
        ),
    ],
)
def test_each_server_is_sent_what_it_takes_and_the_reply_says_what_that_was(dialect, entry, fields):
    [reply], [body] = sent(dialect, **entry)
    assert {name: value for name, value in body.items() if name not in ("model", "messages")} == fields
    stated, _, unsent = reply.runtime.removeprefix("served with ").partition(", without ")
    assert {word.partition("=")[0] for word in stated.split()} == fields.keys()
    assert set(filter(None, unsent.split(" or "))) == {"temperature", "top_p", "seed"} - fields.keys()


@pytest.mark.parametrize(("dialect", "entry"), [("gemini", {}), ("anthropic", {}), ("openai", {"id": "o3"})])
def test_the_mocks_refuse_a_request_in_no_dialect(dialect, entry):
    assert sent(dialect, server=None, **entry)[0][0].cause.startswith("HTTP 400")


def test_vllm_is_told_to_drop_the_checkpoints_penalties():
    _, [body] = sent("vllm")
    assert (body["presence_penalty"], body["frequency_penalty"]) == (0, 0)


def test_a_stop_string_that_the_server_does_not_take_is_applied_here():
    [reply], _ = sent("anthropic", answer=lambda _: completion("One line.\nAnd anoth", "length"))
    assert (reply.text, reply.finish_reason) == ("One line.", "stop")


def test_a_limit_that_went_on_unseen_thought_is_a_failure_and_no_wrong_answer():
    [result], _ = sent("openai", id="o3", reasoning_tokens=10)
    assert isinstance(result, Failure)
    assert "Raise `reasoning_tokens`" in result.cause


def test_thought_that_only_the_total_counts_is_counted():
    choices = [{"message": {"content": "B"}, "finish_reason": "stop"}]
    usage = {"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 308}
    assert ask(lambda: web.json_response({"choices": choices, "usage": usage}))[0][0].reply_tokens == 301


@pytest.mark.parametrize("size", [(1500, 1500), (9000, 20)])
def test_an_image_over_a_servers_limits_is_made_to_fit_and_a_small_one_is_untouched(tmp_path, pictures, size):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "large.png", compress_level=0)
    calls = call("Large", Picture(str(size), tmp_path / "large.png")), call("Small", pictures[0])
    (large, small), seen = sent("anthropic", *calls)
    urls = {text_in(body): images_in(body)[0] for body in seen}
    assert [decoded(urls[name]).format for name in ("Large", "Small")] == ["JPEG", "PNG"]
    assert decoded(urls["Large"]).width == min(size[0], 8000)
    assert ["made to fit" in reply.runtime for reply in (large, small)] == [True, False]


@pytest.fixture
def clock(monkeypatch):
    """The engine's waits pass at once, on a clock that the mocks can read."""
    clock, flying = SimpleNamespace(now=0.0, waits=[]), []

    async def sleep(seconds):
        until = clock.now + seconds
        clock.waits += [round(seconds, 2)] if seconds > 0.01 else []
        await asyncio.sleep(0.002)
        while seconds > 1 and flying:  # or the clock would jump past an answer that is on its way
            await asyncio.sleep(0.002)
        clock.now = max(clock.now, until)

    @asynccontextmanager
    async def watched(throttle, slot=Throttle.slot):
        async with slot(throttle):
            flying.append(throttle)
            try:
                yield
            finally:
                flying.pop()

    monkeypatch.setattr(Throttle, "slot", watched)
    for module in ("served", "throttle"):
        monkeypatch.setattr(f"medrepro.engines.{module}.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
        monkeypatch.setattr(f"medrepro.engines.{module}.now", lambda: clock.now)
    monkeypatch.setattr("medrepro.engines.served.random", SimpleNamespace(uniform=max))
    monkeypatch.setattr("medrepro.engines.served_errors.time", SimpleNamespace(time=lambda: 10))
    return clock


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("dialect", "throttle"),
    [
        ("dashscope", lambda: error(429, QUOTA, "insufficient_quota")),
        ("gemini", lambda: google_error(429, "RESOURCE_EXHAUSTED", QUOTA, RETRY_INFO)),
        ("gemini", lambda: google_error(503, "UNAVAILABLE", "The model is overloaded.")),
        ("anthropic", lambda: error(529, "Overloaded", "overloaded_error")),
        ("openai", lambda: error(429, "Rate limit reached for this api_key", "rate_limit_exceeded")),
        (None, lambda: error(429, "Slow down", headers={"Retry-After": "150"})),
    ],
)
def test_a_throttle_of_five_minutes_is_waited_out_and_costs_no_call(clock, dialect, throttle):
    calls = [call(str(n)) for n in range(20)]
    replies, seen = sent(dialect, *calls, answer=lambda _: throttle() if clock.now < 300 else "B")
    assert {type(reply) for reply in replies} == {Reply}
    assert 300 <= clock.now < 340
    assert len(seen) < 20 + 16 + 8 + 4 + 2 + 15  # by halves down to one call in flight, which then asks twice a minute


def test_fewer_calls_are_in_flight_to_a_server_that_takes_only_a_few(clock):
    flying, refused = [], []

    async def handler(request):
        if len(flying) >= 3:
            refused.append(request)
            return error(429, "Too many at once", headers={"Retry-After": "1"})
        flying.append(request)
        await asyncio.sleep(0.02)
        flying.pop()
        return completion("B")

    with serving(handler) as url:
        replies = results(engine(url), [call(str(n)) for n in range(60)])
    assert {type(reply) for reply in replies} == {Reply}
    assert 0 < len(refused) < 30


def test_a_throttle_that_never_lifts_stops_the_stage(clock):
    with pytest.raises(MedreproError, match=r"throttles for longer than `retries` allows"):
        sent(None, answer=lambda _: error(429, "Slow down"))
    assert 570 <= clock.now <= 600


@pytest.mark.parametrize(
    ("dialect", "final"),
    [
        ("openai", lambda: error(429, QUOTA, "insufficient_quota")),
        ("dashscope", lambda: error(429, "Free allocated quota exceeded.", "insufficient_quota")),
        (
            "dashscope",
            lambda: error(400, "Access denied, please make sure your account is in good standing.", "Arrearage"),
        ),
        ("gemini", lambda: google_error(429, "RESOURCE_EXHAUSTED", QUOTA, {"quotaId": "GenerateRequestsPerDay"})),
        ("anthropic", lambda: error(400, "Your credit balance is too low to access the Anthropic API.")),
    ],
)
def test_a_spent_quota_stops_the_stage_at_once(clock, dialect, final):
    with pytest.raises(MedreproError, match="Check its id, base_url, key and quota"):
        sent(dialect, answer=lambda _: final())
    assert not clock.waits


@pytest.mark.parametrize(
    ("status", "headers", "waits"),
    [
        *((status, {}, [0.5, 1, 2, 4, 8, 8]) for status in (408, 409, 500, 503)),
        (500, {"Retry-After": "soon"}, [0.5, 1, 2, 4, 8, 8]),
        (500, {"Retry-After": "30", "Retry-After-Ms": "1500"}, [1.5] * 6),
        (503, {"Retry-After": "Thu, 01 Jan 1970 00:01:00 GMT"}, [50] * 6),
        (500, {"Retry-After": "121"}, []),
        (500, {"X-Should-Retry": "false"}, []),
        (422, {}, []),
    ],
)
def test_which_other_errors_are_tried_again_and_after_how_long(clock, status, headers, waits):
    [result], seen = ask(lambda: error(status, "no", headers=headers), retries=6)
    assert result.cause == f"HTTP {status}: {{'message': 'no', 'code': None}}"
    assert (clock.waits, len(seen)) == (waits, len(waits) + 1)


def test_the_timeout_ends_a_reply_that_trickles():
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.02)

    with serving(handler) as url:
        [result] = results(engine(url, timeout=0.2, retries=0), [call("Hi")])
    assert "No whole reply came in 0.2 s" in result.cause


@pytest.mark.parametrize(("tokens", "seconds"), [(100, 260), (16_384, 3516.8)])
def test_the_default_timeout_follows_the_token_limit(monkeypatch, tokens, seconds):
    deadlines = []
    timeout = lambda delay: deadlines.append(delay) or asyncio.timeout(delay)  # noqa: E731
    monkeypatch.setattr("medrepro.engines.served.asyncio", SimpleNamespace(**vars(asyncio) | {"timeout": timeout}))
    ask(lambda: completion("B"), call("Hi", decoding=Decoding(0.0, 1.0, tokens)))
    assert deadlines == [pytest.approx(seconds)]


@pytest.mark.parametrize(
    ("entry", "fingerprint", "words", "counts", "cut"),
    [
        ({}, None, 2400, (512, 8), True),  # as Ollama 0.24 counts 3,010 tokens at a context of 512
        ({}, None, 400, (512, 8), False),
        ({}, None, 2400, (300, 8), False),  # some gateways count only what they had not cached
        ({}, "fp_ollama", 600, (317, 8), True),  # an earlier turn was dropped
        ({"server": "ollama"}, None, 600, (317, 8), True),
        ({"server": "ollama"}, None, 450, (512, 8), True),  # by the context that it states
        ({"server": "ollama"}, None, 390, (495, 100), True),  # the reply pushed out the prompt's start
        ({"server": "ollama"}, None, 250, (258, 8), True),
        ({"server": "ollama"}, None, 390, (495, 8), False),
        ({"context": 1000}, None, 900, (1000, 8), True),
    ],
)
def test_a_prompt_that_the_server_cut_is_a_failed_call(entry, fingerprint, words, counts, cut):
    async def handler(_):
        usage = dict(zip(("prompt_tokens", "completion_tokens"), counts, strict=True))
        return web.json_response(json.loads(completion("B").text) | {"usage": usage, "system_fingerprint": fingerprint})

    with serving(handler, pages={"/api/ps": {"models": [{"name": "m:latest", "context_length": 512}]}}) as url:
        [result] = results(engine(url, **entry), [call("word " * words)])
    assert result.finish_reason == ("cut_prompt" if cut else "stop")


@pytest.mark.parametrize(
    "refused",
    [
        lambda: error(400, "Input data may contain inappropriate content.", "data_inspection_failed"),
        lambda: error(400, "Input data may contain inappropriate content.", "DataInspectionFailed"),
        lambda: error(400, "Your input image may contain content that is not allowed.", "content_policy_violation"),
        lambda: completion(None, "content_filter: PROHIBITED_CONTENT"),
    ],
)
def test_an_item_that_is_refused_for_good_is_counted_and_the_study_can_go_on_without_it(study, trials, refused):
    study.only("qa", controls={"no_image": False, "shuffled": False})
    with serving(speaking("dashscope", lambda body: refused() if "finding 3 " in text_in(body) else "Yes")) as url:
        study.params["models"]["small"] = {"engine": "openai", "server": "dashscope", "id": "m", "base_url": url}
        with pytest.raises(MedreproError, match=r"refuses 1 of them for good.* set `max_failed: 0.1` or more"):
            study.run()
        study.params["max_failed"] = 0.1
        study.run()
    accuracy = study.number("baseline", "accuracy")
    assert (accuracy["value"], accuracy["n"], accuracy["n_failed"]) == (1, 9, 1)
    assert "The provider of small refused 1 call" in study.report()[1]


def test_the_record_and_the_methods_state_no_setting_that_was_not_sent(study, trials):
    with serving(scripted) as url:
        for name in study.params["models"]:
            study.params["models"][name] = {"engine": "openai", "id": f"example/{name}", "base_url": url}
        for name in ("small", "big"):
            study.params["models"][name]["extra_body"] = {"temperature": None}
        study.run()
    row = study.table("runs/stagewise/rad/small/trace/replies").row(0, named=True)
    assert json.loads(row["request"])["decoding"] == {"temperature": None, "top_p": 0.9, "max_tokens": 4096, "stop": []}
    assert row["runtime"].startswith("served with max_tokens=4096 seed top_p=0.9, without temperature; ")
    methods = study.report()[1]
    assert "Traces were sampled at the server's own temperature, top-p 0.9" in methods
    assert "small was sent no temperature" in methods
    assert "temperature 0.7" not in methods
