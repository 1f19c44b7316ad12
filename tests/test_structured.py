"""Replies that are held to a JSON schema, and JSON that is read out of free replies."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medrepro.answers.objects import last_object
from medrepro.calls import shapes
from medrepro.calls.types import Decoding, Failure
from medrepro.engines import load_engine
from tests.chat_server import completion
from tests.engine_calls import call, results
from tests.test_served import ask

SCHEMA = shapes.schema(
    shapes.record(
        why=shapes.text(5),
        flag=shapes.BOOLEAN,
        at=shapes.either(shapes.one_of([3, 14]), shapes.NULL),
        tags=shapes.listing(shapes.one_of(["x", "血压"]), most=2),
    )
)
ROOMY = Decoding(1.5, 1.0, 200)


@pytest.mark.parametrize("kind", ["llama", "vipllava"])  # one for each way of decoding
def test_a_random_model_writes_what_the_schema_allows_and_leaves_its_batch_free(tiny, kind):
    engine, free = load_engine(tiny(kind)), call("Hi")
    held = [call("Hi", decoding=ROOMY, seed=seed, schema=SCHEMA) for seed in range(6)]
    beside, *replies = results(engine, [free, *held])
    assert beside.text == results(engine, [free])[0].text
    assert len({reply.text for reply in replies}) == 6
    for reply in replies:
        value = json.loads(reply.text)
        assert (list(value), reply.finish_reason) == (["why", "flag", "at", "tags"], "stop")
        assert (len(value["why"]) <= 5, type(value["flag"]), value["at"] in (3, 14, None)) == (True, bool, True)
        assert set(value["tags"]) <= {"x", "血压"}
        assert len(value["tags"]) <= 2


def test_a_schema_that_cannot_be_followed_fails_its_own_call_alone(tiny):
    bad, cut = results(load_engine(tiny("llama")), [call("Hi", schema='{"type": "poem"}'), call("Hi", schema=SCHEMA)])
    assert "the JSON schema cannot be followed" in bad.cause
    assert (cut.text[:9], cut.finish_reason) == ('{"why": "', "length")


def test_log_probabilities_are_the_models_own_and_not_the_schemas(tiny):
    (reply,) = results(load_engine(tiny("llama")), [call("Hi", schema=SCHEMA, logprobs=True)])
    assert reply.logprobs[0] < -1  # of the opening brace, for which there was no other choice


def test_the_schema_and_the_order_of_its_keys_are_in_the_reply_key():
    plain = call("Hi").request
    orders = [shapes.record(a=shapes.NULL, b=shapes.NULL), shapes.record(b=shapes.NULL, a=shapes.NULL)]
    requests = [plain, *(replace(plain, schema=shapes.schema(order)) for order in orders)]
    assert len({json.dumps(request.content(), sort_keys=True) for request in requests}) == 3
    assert "schema" not in plain.content()


@pytest.mark.parametrize("entry", [{"server": "vllm"}, {"json_schema": True}])
def test_a_server_that_follows_schemas_is_sent_it(entry):
    _, [(_, body)] = ask(lambda: completion("{}"), call("Hi", schema=SCHEMA), **entry)
    sent = body["response_format"]
    assert sent == {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": json.loads(SCHEMA)},
    }
    assert list(sent["json_schema"]["schema"]["properties"]) == ["why", "flag", "at", "tags"]


def test_any_other_server_is_not_asked():
    (result,), seen = ask(lambda: completion("{}"), call("Hi", schema=SCHEMA))
    assert (type(result), seen) == (Failure, [])
    assert "json_schema: true" in result.cause


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"a": 1}', 1),
        ('So:\n```json\n{\n  "a": 1\n}\n```\nDone.', 1),
        ('{"a": 1} or rather {"a": 2} {"b": 3}', 2),
        ('{"a": 1} then {"a": 2', 1),
        ('<think>{"a": 1}</think>{"a": 2}', 2),
        ('<think>{"a": 1}', None),
        ('{"b": {"a": 1}}', None),
        ('{"b": [{"a": 1}, ', None),
        ('{"a": 1, "a": 2}', None),
        ('{"b": 1, "b": {"a": 2}}', None),
        ('A set {x} and {"oops then {"a": 1}', 1),
        ('{"a": "} {\\"a\\": 2}"}', '} {"a": 2}'),
        ('{"a": "two\nlines \\ud800"}', "two\nlines ?"),
        ('{"b": ' * 5000, None),
        ('{"a": ' + "9" * 5000 + "}", None),
        ("{'a': 1}", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_last_whole_object_that_fits_is_read(reply, expected):
    found = last_object(reply, lambda value: "a" in value)
    assert (found and found["a"]) == expected


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(['{"a"', "{", "}", "[", "]", ":", ",", '"', "\\", "1", " ", "NaN"])).map("".join))
def test_no_text_after_an_object_makes_the_reading_fail(noise):
    assert last_object('{"z": 1} ' + noise, lambda value: "z" in value) == {"z": 1}


@pytest.mark.parametrize(
    ("reply", "counts"),
    [
        ('{"a": 1} This is because the', True),
        ('```json\n{"a": 1}\n```\nThis is because the', True),
        ('I conclude: ```json\n{"a": 1}\n``', True),
        ('A first draft is {"a": 1}. But wait, the', False),
        ('{"a": 1} No, rather {"a": ', False),
    ],
)
def test_an_object_in_a_cut_reply_counts_only_if_it_cannot_be_a_draft(reply, counts):
    assert last_object(reply, bool) == {"a": 1}
    assert last_object(reply, bool, truncated=True) == ({"a": 1} if counts else None)
