"""`engine: openai` against llama.cpp's own server, with the small chat model that $MEDREPRO_GGUF names."""

import os
import shutil
import socket
import subprocess

import pytest

from medrepro.calls import shapes
from medrepro.calls.types import Decoding, Failure
from medrepro.errors import MedreproError
from tests.engine_calls import call, results
from tests.test_served import engine

pytestmark = pytest.mark.skipif(
    not (shutil.which("llama-server") and os.environ.get("MEDREPRO_GGUF")),
    reason="llama-server is not on the PATH, or MEDREPRO_GGUF names no model",
)


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 1024 --parallel 2 --offline --no-webui".split()
    command = ["llama-server", "--model", os.environ["MEDREPRO_GGUF"], *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            results(engine(address := f"http://127.0.0.1:{port}/v1", retries=10), [call("Hi")])  # until it has loaded
            yield address
        finally:
            server.terminate()


def test_replies_endings_log_probabilities_and_schemas(url):
    schema = shapes.schema(shapes.record(sick=shapes.BOOLEAN))
    calls = [
        call("Write a long story.", decoding=Decoding(0.0, 1.0, 5), logprobs=True),
        call("Is the sky blue? Answer in JSON.", decoding=Decoding(0.0, 1.0, 40), schema=schema),
        call("word " * 2000),
    ]
    cut, held, too_long = results(engine(url, logprobs=True, json_schema=True), calls)
    assert (cut.finish_reason, cut.reply_tokens, len(cut.logprobs)) == ("length", 5, 5)
    assert "".join(held.text.split()) in ('{"sick":true}', '{"sick":false}')
    assert isinstance(too_long, Failure)
    assert "context" in too_long.cause


def test_a_study_finds_in_its_trial_that_the_model_sees_no_image_and_then_runs_without(url, study, trials):
    study.only("qa", controls={"no_image": False, "shuffled": False}, max_tokens=16)
    study.params["models"]["small"] = {"engine": "openai", "id": "small", "base_url": url, "retries": 0}
    with pytest.raises(MedreproError, match=r"a trial request \(.*1 image\) failed: .*image input is not supported"):
        study.run()
    study.params["models"]["small"]["vision"] = False
    study.run()
    accuracy = study.number("baseline", "accuracy")
    assert (accuracy["n"], accuracy["n_failed"]) == (10, 0)
