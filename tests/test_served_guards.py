"""Where a served model's rows go, and what is kept of a server's words. Every server here is a mock on loopback."""

import os

import pytest
from aiohttp import web

from medrepro.calls.types import Failure
from medrepro.engines.address import is_loopback
from medrepro.errors import MedreproError
from tests.chat_server import completion, serving
from tests.engine_calls import call, results
from tests.test_served import KEY, ask, engine


@pytest.fixture
def other_server(monkeypatch):
    """Yield the address of a second server, which can act as a proxy too, and the hosts that it was asked for."""
    hosts = []

    async def handler(request):
        hosts.append(request.host)
        return completion("from the other server")

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving(handler) as url:
        yield url, hosts


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "all_proxy"])
def test_loopback_takes_no_proxy(other_server, monkeypatch, variable):
    url, hosts = other_server
    monkeypatch.setenv(variable, url.removesuffix("/v1"))
    [reply], _ = ask(lambda: completion("direct"))
    assert (reply.text, hosts) == ("direct", [])


def test_another_host_takes_the_proxy(other_server, monkeypatch):
    url, hosts = other_server
    monkeypatch.setattr("medrepro.engines.served.is_loopback", lambda _: False)
    monkeypatch.setenv("http_proxy", url.removesuffix("/v1"))
    [reply], seen = ask(lambda: completion("direct"))
    assert (reply.text, len(hosts), seen) == ("from the other server", 1, [])

    async def handler(_):
        return completion("direct")

    monkeypatch.setenv("https_proxy", url.removesuffix("/v1"))  # the mock refuses to open a tunnel
    with serving(handler) as direct, pytest.raises(MedreproError, match="ProxyError"):
        results(engine(direct.replace("http:", "https:"), retries=0), [call("Hi")])


def test_every_spelling_of_this_machine_is_loopback():
    here = ["127.0.0.1", "127.8.9.1", "127.1", "LocalHost.", "a.localhost", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
    elsewhere = ["192.0.2.1", "localhost.example.org", "127.0.0.1.example.org", "notlocalhost", "[2001:db8::1]"]
    assert [host for host in here + elsewhere if is_loopback(f"http://{host}:8000/v1")] == here


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(other_server, status):
    url, hosts = other_server
    with pytest.raises(MedreproError, match=f"HTTP {status}: it redirects to {url}"):
        ask(lambda: web.Response(status=status, headers={"Location": f"{url}/chat/completions"}))
    assert not hosts


def answer(**fields):
    return web.json_response({"choices": [{"message": {"content": "B"}, "finish_reason": "stop"}]} | fields)


@pytest.mark.parametrize(
    ("echo", "fails"),
    [
        (lambda: completion(f"Bad key: {KEY}"), True),
        (lambda: completion("B", reasoning=KEY), True),
        (lambda: completion(None, refusal=KEY), True),
        (lambda: completion("B", KEY), True),
        (lambda: answer(model=f"m-{KEY}"), False),
    ],
)
def test_a_key_that_the_server_echoes_is_in_no_result(monkeypatch, echo, fails):
    monkeypatch.setenv("MY_KEY", KEY)
    [result], _ = ask(echo, api_key_env="MY_KEY")
    assert KEY not in repr(result)
    assert isinstance(result, Failure) == fails


@pytest.mark.parametrize("key", ["EMPTY", "anything", "1"])
def test_a_placeholder_key_changes_no_reply(monkeypatch, key):
    monkeypatch.setenv("MY_KEY", key)
    [reply], _ = ask(lambda: completion(f"It is {key}."), api_key_env="MY_KEY")
    assert (reply.text, reply.model_digest) == (f"It is {key}.", "m-1")


def test_escape_codes_are_in_nothing_that_a_stage_prints():
    codes = "\x1b[2Jwiped\x07\x9b0m"
    [refused], _ = ask(lambda: web.Response(status=400, text=codes))
    [ended], _ = ask(lambda: completion("B", codes))
    [named], _ = ask(lambda: answer(model=codes))
    with pytest.raises(MedreproError) as stopped:
        ask(lambda: web.json_response({"error": codes}, status=401))
    for text in (refused.cause, ended.cause, ended.finish_reason, named.model_digest, str(stopped.value)):
        assert "wiped" in text
        assert text.isprintable()


@pytest.mark.parametrize("count", [2**70, -1, 2.5, "many", [1]])
def test_an_impossible_token_count_is_unknown_and_the_reply_stands(count):
    [reply], _ = ask(lambda: answer(usage={"prompt_tokens": count, "completion_tokens": 3}))
    assert (reply.text, reply.prompt_tokens, reply.reply_tokens) == ("B", None, 3)


def part(text, kind="text", **more):
    return {"type": kind, "text": text, **more}


@pytest.mark.parametrize(
    ("content", "ending", "expected"),
    [
        ([{"type": "thinking", "thinking": [part("Perhaps A.")]}, part("B")], "stop", ("B", "stop", "Perhaps A.")),
        ([{"type": "thinking", "thinking": "A?"}, part("It is "), part("B")], "stop", ("It is B", "stop", "A?")),
        ([part("A?", "reasoning"), part("B", "output_text")], "stop", ("B", "stop", "A?")),
        ([part("A?", thought=True)], "length", ("", "length", "A?")),
        ([{"type": "refusal", "refusal": "No."}], "stop", ("No.", "refusal", None)),
        (["B"], "stop", ("B", "stop", None)),
        ([], "stop", ("", "empty", None)),
        *(("B", ending, ("B", "stop", None)) for ending in ("eos", "eos_token", "stop_sequence", "end_turn", "STOP")),
        *(("B", ending, ("B", "length", None)) for ending in ("max_tokens", "MAX_TOKENS", "model_length")),
    ],
)
def test_other_servers_shapes_of_a_reply_are_read(content, ending, expected):
    [reply], _ = ask(lambda: completion(content, ending))
    assert (reply.text, reply.finish_reason, reply.reasoning) == expected


@pytest.mark.parametrize(("content", "ending"), [([part("A", "tool_use")], "stop"), ("B", None), ("B", "tool_calls")])
def test_an_unknown_part_or_ending_is_not_taken_for_an_answer(content, ending):
    [result], _ = ask(lambda: completion(content, ending))
    assert isinstance(result, Failure)
