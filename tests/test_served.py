"""`engine: openai`, against a server on loopback."""

import asyncio
import base64
import itertools
import math
import shutil
from collections import Counter
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from medrepro.calls.types import Call, Decoding, Engine, Failure, Message, Picture, Request
from medrepro.engines import load_engine
from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from stages.stagewise import reference
from tests.chat_server import completion, refusal, serving
from tests.engine_calls import call, results
from tests.scripted import plausible

KEY = "sk-very-secret"


def engine(url, **more):
    return load_engine(Model(name="served", engine="openai", base_url=url, **{"id": "m"} | more))


def ask(answer, *calls, **more):
    """The results, and the (headers, body) of each request. `answer` makes each response."""
    seen = []

    async def handler(request):
        seen.append((request.headers, await request.json()))
        return answer()

    with serving(handler) as url:
        return results(engine(url, **more), calls or [call("Hi")]), seen


def test_the_request_holds_our_settings_and_pixels_and_no_key_that_was_not_named(tmp_path, monkeypatch):
    for name, value in {"API_KEY": KEY, "ORG_ID": KEY, "CUSTOM_HEADERS": f"Authorization: Bearer {KEY}"}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    (tmp_path / "a.png").write_bytes(b"pixels")
    asked = call("What?", Picture("a", tmp_path / "a.png"), decoding=Decoding(0.7, 0.9, 50, ("\n",)), seed=5)
    _, [(headers, body)] = ask(lambda: completion("x"), asked, extra_body={"max_tokens": None, "effort": "low"})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + base64.b64encode(b"pixels").decode()}}
    assert body == {
        "model": "m",
        "messages": [{"role": "user", "content": [{"type": "text", "text": "What?"}, image]}],
        "temperature": 0.7,
        "top_p": 0.9,
        "seed": 5,
        "stop": ["\n"],
        "effort": "low",
    }
    assert KEY not in str(headers)


def test_a_vllm_server_is_told_to_continue_and_to_drop_its_defaults():
    _, [(_, body)] = ask(lambda: completion("x"), call("Hi", start="Well,"), server="vllm")
    assert body["messages"][-1] == {"role": "assistant", "content": "Well,"}
    names = ("continue_final_message", "add_generation_prompt", "top_k", "repetition_penalty")
    assert [body[name] for name in names] == [True, False, -1, 1]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda: completion("B", reasoning="A?"), ("B", "stop", "A?")),
        (lambda: completion("B", reasoning_content="A?"), ("B", "stop", "A?")),
        (lambda: completion(None, "length", reasoning="A?"), ("", "length", "A?")),
        (lambda: completion("Nod", "length"), ("Nod", "length", None)),
        (lambda: completion(None), ("", "empty", None)),
        (lambda: completion(None, refusal="I won't."), ("I won't.", "refusal", None)),
    ],
)
def test_each_ending_is_recorded_as_what_it_is(answer, expected):
    [reply], _ = ask(answer)
    assert (reply.text, reply.finish_reason, reply.reasoning) == expected
    assert (reply.prompt_tokens, reply.reply_tokens, reply.model_digest) == (7, 3, "m-1")


@pytest.mark.parametrize(
    ("answer", "cause", "finish_reason"),
    [
        (lambda: completion("Par", "content_filter"), "content_filter", "content_filter"),
        (lambda: refusal(400, "filtered", "content_filter"), "filtered", "content_filter"),
        (lambda: refusal(403, "filtered", "content_filter"), "filtered", "content_filter"),
        (lambda: web.json_response({"choices": [{"finish_reason": "stop", "error": "x"}]}), "an error", None),
        (lambda: completion("Par", "abort"), "abort", "abort"),
        (lambda: refusal(400, "the prompt is too long"), "HTTP 400", None),
        (lambda: web.Response(text="<html>Sign in</html>"), "not a chat completion", None),
        (lambda: web.json_response({"choices": []}), "not a chat completion", None),
    ],
)
def test_what_the_server_withheld_is_a_failure_and_is_not_asked_again(answer, cause, finish_reason):
    [result], seen = ask(answer)
    assert (type(result), result.finish_reason, len(seen)) == (Failure, finish_reason, 1)
    assert cause in result.cause


def listed(*tokens):
    """The first has the log-probability -1, the next -2, and so on."""
    return {"content": [{"token": token, "logprob": -n} for n, token in enumerate(tokens, start=1)]}


VLLM, GENERIC = {"server": "vllm"}, {"logprobs": True}


@pytest.mark.parametrize(
    ("entry", "text", "tokens", "ending", "expected"),
    [
        (VLLM, "ab", ["a", "b", "END"], {"stop_reason": None}, [-1, -2]),
        (VLLM, "ab", ["a", "b", "END"], {"stop_reason": 106}, [-1, -2]),
        (VLLM, "a", ["a", "."], {"stop_reason": "."}, [-1, -2]),
        (VLLM, "a", ["a", "."], {}, [-1, -2]),
        (VLLM, "ab", ["a", "<pad>", "b"], {"finish_reason": "length", "stop_reason": None}, [-1, -3]),
        (VLLM, "é", ["", "é", "</s>"], {"stop_reason": None}, [-1, -2]),
        (VLLM, "", ["<end_of_turn>"], {"stop_reason": None}, []),
        (GENERIC, "ab", ["a", "b"], {"stop_reason": None}, [-1, -2]),
        (GENERIC, "a<b>", ["a", "<b>", "<|im_end|>"], {}, [-1, -2]),
        (GENERIC, "a", ["a", ""], {}, [-1]),
        (GENERIC, None, [], {}, []),
    ],
)
def test_a_servers_log_probabilities_leave_out_special_tokens(entry, text, tokens, ending, expected):
    choice = {"message": {"content": text}, "finish_reason": "stop", "logprobs": listed(*tokens)} | ending
    asked = call("Hi", decoding=Decoding(0.0, 1.0, 9, (".",)), logprobs=True)
    assert ask(lambda: web.json_response({"choices": [choice]}), asked, **entry)[0][0].logprobs == expected


def test_log_probabilities_are_finite_or_the_call_fails():
    def result(*values):
        tokens = {"content": [{"token": "a", "logprob": value} for value in values]}
        return ask(lambda: completion("aa", logprobs=tokens), call("Hi", logprobs=True), **GENERIC)[0][0]

    assert result(-math.inf, -0.5).logprobs == [-9999, -0.5]
    for values in [(), (-1, math.nan), (-1, None)]:
        assert "no log-probabilities" in result(*values).cause


def test_what_a_server_cannot_give_is_not_asked_of_it():
    refused, seen = ask(lambda: completion("x"), call("Hi", logprobs=True), call("Hi", entropies=True, hidden_layer=0))
    assert "set `logprobs: true`" in refused[0].cause
    assert "gives no entropies or hidden" in refused[1].cause
    assert not seen


@pytest.mark.parametrize(
    ("status", "message"),
    [(401, f"Incorrect key: {KEY}"), (404, "The model `m` does not exist"), (400, "API key not valid")],
)
def test_a_wrong_key_or_model_stops_at_once_and_the_key_stays_out_of_the_error(monkeypatch, status, message):
    monkeypatch.setenv("MY_KEY", KEY)
    seen = []

    async def handler(request):
        seen.append(request.headers["Authorization"])
        return refusal(status, message)

    with serving(handler) as url, pytest.raises(MedreproError, match=f"HTTP {status}.*{message[:12]}") as error:
        results(engine(url, api_key_env="MY_KEY", concurrency=1), [call(str(n)) for n in range(50)])
    assert seen == [f"Bearer {KEY}"]
    assert KEY not in str(error.value)


def test_the_set_number_of_calls_is_in_flight_and_a_slow_one_holds_up_no_other():
    flying, counts, order = set(), [], []

    async def handler(request):
        text = (await request.json())["messages"][0]["content"]
        flying.add(text)
        counts.append(len(flying))
        while len(counts) < 5 or (text == "0" and len(order) < 29):
            await asyncio.sleep(0.001)
        flying.remove(text)
        order.append(text)
        return completion(text)

    with serving(handler) as url:
        replies = results(engine(url, concurrency=5, timeout=20.0), [call(str(n)) for n in range(30)])
    assert [reply.text for reply in replies] == [str(n) for n in range(30)]
    assert (max(counts), order[-1]) == (5, "0")


async def scripted(request):
    return completion(plausibly(await request.json()))


def plausibly(body):
    """The plausible model and judge, for the body of a request."""
    content = body["messages"][-1]["content"]
    text = content if isinstance(content, str) else content[0]["text"]
    role = {"example/big": "reference", "example/examiner": "judge"}.get(body["model"], "baseline")
    if role == "judge" and "<" not in text:  # a trial
        return "OK"
    return plausible(Call("", body.get("seed", 0), Request((Message("user", (text,)),), None, role)))


def serve_study(study, monkeypatch, url, **more):
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", load_engine)
    for name in study.params["models"]:
        study.params["models"][name] = {"engine": "openai", "id": f"example/{name}", "base_url": url, **more}


def test_with_one_call_in_seven_failing_the_artifacts_equal_a_clean_runs(study, monkeypatch):
    def artifacts():
        return {path: path.read_bytes() for path in study.folder.glob("artifacts/**/*.parquet")}

    with serving(scripted) as url:
        serve_study(study, monkeypatch, url)
        study.run()
    clean, number, faults = artifacts(), itertools.count(1), Counter()
    for folder in (".replies", "artifacts"):
        shutil.rmtree(folder)

    async def flaky(request):
        await request.read()
        if (n := next(number)) % 7:
            return await scripted(request)
        faults[fault := ["429", "500", "drop", "hang"][n // 7 % 4]] += 1
        if fault == "drop":
            request.transport.abort()
        if fault == "hang":
            await asyncio.sleep(2)
        return refusal(429 if fault == "429" else 500, headers={"Retry-After": "0.01"})

    with serving(flaky) as url:
        serve_study(study, monkeypatch, url, timeout=1)
        study.run()
    assert len(faults) == 4
    assert artifacts() == clean


def test_a_server_that_dies_stops_the_stage_and_the_next_run_finishes_from_the_store(study, monkeypatch):
    seeds = []

    async def logged(request):
        seeds.append((await request.json())["seed"])
        return await scripted(request)

    with serving(logged) as url:
        port = urlsplit(url).port
    serve_study(study, monkeypatch, url, retries=1, concurrency=1)

    class Dying(Engine):
        def __init__(self, model):
            self.model = model

        def generate(self, queue):
            answers = load_engine(self.model).generate(queue)
            with serving(logged, port):
                yield from itertools.islice(answers, 4)
            yield from answers

    with monkeypatch.context() as patch, pytest.raises(MedreproError, match=r"models\.big at http.*does not answer"):  # noqa: PT012
        patch.setattr("medrepro.pipeline.calling.load_engine", Dying)
        study.run()
    assert len(seeds) == 4
    with serving(logged, port):
        study.run()
    assert len(seeds) == len(set(seeds))
    assert study.number("baseline", "accuracy")["n"] == 10


def test_a_key_is_needed_before_any_work_but_not_for_stored_replies_and_reaches_no_file(study, monkeypatch):
    with serving(scripted) as url:
        serve_study(study, monkeypatch, url)
        study.params["models"]["examiner"]["api_key_env"] = "MY_KEY"
        with pytest.raises(MedreproError, match=r"models\.examiner: the environment variable MY_KEY is not set"):
            study.check()
        monkeypatch.setenv("MY_KEY", f"{KEY}\nsecond line")
        with pytest.raises(MedreproError, match="characters that no key has"):
            study.check()
        monkeypatch.setenv("MY_KEY", KEY)
        study.run()
    monkeypatch.delenv("MY_KEY")
    study.run()
    assert "examiner is served, and has no `version`" in study.report()[0]
    assert not [path for path in study.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]

    study.params["seed"] = 1  # new work for the reference, and so for the judge
    with pytest.raises(MedreproError, match=r"models\.examiner: the environment variable"):
        study.check()
    monkeypatch.setenv("MY_KEY", KEY)
    study.check()
    monkeypatch.delenv("MY_KEY")  # as in a new shell, where DVC would not run `check` again
    with pytest.raises(MedreproError, match=r"models\.examiner: the environment variable"):
        reference.run("rad")


def test_two_servers_of_one_name_may_not_share_replies(study):
    for name, port in {"small": 1, "big": 2}.items():
        study.params["models"][name] = {"engine": "openai", "id": "m", "base_url": f"http://127.0.0.1:{port}/v1"}
    with pytest.raises(MedreproError, match="would share their replies"):
        study.check()
    study.params["models"]["big"]["version"] = "tuned"
    study.check()


@pytest.mark.parametrize(
    ("change", "repeated"), [({"version": "2"}, 10), ({"extra_body": {"x": 1}}, 10), ({"timeout": 5}, 0)]
)
def test_a_new_version_gets_no_old_replies_and_a_new_address_does(study, change, repeated):
    study.params["models"]["small"] = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"}
    study.run()
    study.params["models"]["small"] |= change | {"base_url": "http://127.0.0.1:2/v1", "concurrency": 3}
    study.run()
    assert len(study.requests("baseline")) == repeated


def test_sections_are_not_begun_for_a_server_that_cannot_continue_them(study):
    study.params["models"]["small"] = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"}
    study.stagewise["trace_format_for"] = {"small": "sections"}
    study.script = lambda call: "three whole words" if call.request.decoding.stop else plausible(call)
    study.run()
    assert not [request for request in study.requests("baseline") if request.continues]
    assert set(study.table("runs/stagewise/rad/small/trace/traces")["visual"]) == {"three whole words"}
