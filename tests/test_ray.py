"""Replicas on a real Ray, on this machine, with two workers."""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from medrepro.calls.types import Decoding, Picture
from medrepro.engines import load_engine
from medrepro.engines.cluster import connect
from medrepro.engines.entry import Model
from medrepro.engines.replicas import RayEngine
from medrepro.errors import MedreproError
from tests.engine_calls import call, results
from tests.extras import needs
from tests.study import ROOT

pytestmark = needs("ray")


@pytest.fixture(scope="module", autouse=True)
def equal_priority():
    """Ray's workers otherwise give way to any other process, such as the other tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_worker_niceness", "0")
        yield


def test_a_killed_worker_loses_nothing_and_the_replies_are_the_single_engines(tiny, pictures, capsys):
    def item(n):
        return call(pictures[n % 2], f"Item {n}", decoding=Decoding(1.0, 0.9, 40), seed=n)

    calls = list(map(item, range(48)))
    queue, replies, killed = deque(calls), [], None
    engine = load_engine(tiny("idefics3", replicas=2, batch_size=8))
    with closing(engine.generate(queue)) as stream:
        for reply in stream:
            replies.append(reply)
            if not killed and len(calls) < 5000:  # the work lasts until the slower worker has loaded
                calls.append(item(len(calls)))
                queue.append(calls[-1])
            if not killed and all(len(worker.calls) > 4 for worker in engine._workers):  # both are at work
                pids = engine._ray.get([w.actor.__ray_call__.remote(lambda _: os.getpid()) for w in engine._workers])
                assert len(set(pids) - {os.getpid()}) == 2
                killed = pids[0]
                os.kill(killed, signal.SIGKILL)
    assert capsys.readouterr().err.count("a Ray worker died") == 1
    expected = results(load_engine(tiny("idefics3", batch_size=64)), calls)
    assert sorted((r.key, r.text) for r in replies) == sorted((r.key, r.text) for r in expected)


JOIN = """
import pickle, sys
from medrepro.engines import load_engine
from tests.engine_calls import results
model, calls = pickle.load(sys.stdin.buffer)
print(ascii(results(load_engine(model), calls)[0].text))
"""


@pytest.fixture(scope="module")
def ray():
    """One for the remaining tests: it takes seconds to start."""
    with connect(None) as ray:
        yield ray


def test_a_cluster_is_sent_the_code_a_local_model_and_the_images(ray, tiny, pictures, tmp_path):
    """A second process joins this one's Ray by its address. Its paths are relative, and mean nothing to a worker."""
    model = tiny("idefics3")
    (expected,) = results(load_engine(model), [call(pictures[0], "What is it?")])
    calls = [call(Picture("red", Path("red.png")), "What is it?")]
    (tmp_path / "checkpoint").symlink_to(model.folder)
    remote = {"replicas": 1, "ray_address": ray.get_runtime_context().gcs_address, "folder": "checkpoint"}
    printed = subprocess.check_output(
        [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r})\n{JOIN}"],
        input=pickle.dumps((model.model_copy(update=remote), calls)),
        cwd=tmp_path,
    )
    assert printed.decode().splitlines()[-1] == ascii(expected.text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sha256": "0" * 64}, "A Ray worker of llama stopped: .* pins 0000"),
        ({"device": "cuda", "replicas": 999}, "need 999 GPUs"),
    ],
)
def test_what_no_worker_can_get_past_stops_the_run(ray, tiny, changes, message, monkeypatch):
    monkeypatch.setattr("medrepro.engines.replicas.connect", lambda _: nullcontext(ray))
    with pytest.raises(MedreproError, match=message):
        results(load_engine(tiny("llama", **{"replicas": 1} | changes)), [call("Hi")])


@pytest.mark.parametrize(
    ("entry", "resources", "gpus"),
    [
        ({"engine": "vllm", "tensor_parallel": 2}, {"CPU": 4}, 2),
        ({"engine": "transformers", "device": "cuda"}, {"CPU": 4}, 1),
        ({"engine": "transformers"}, {}, 1),
        ({"engine": "transformers"}, {"CPU": 4}, 0),
    ],
)
def test_replicas_ask_a_cluster_that_is_scaled_to_zero_for_gpus(entry, resources, gpus):
    engine = RayEngine(Model(name="m", id="example/m", replicas=2, ray_address="auto", **entry))
    engine._ray = SimpleNamespace(cluster_resources=lambda: resources)
    assert engine._resources()["num_gpus"] == gpus


def test_a_clusters_worker_is_given_the_hubs_token(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    actor = Mock(__ray_call__=Mock())
    engine = RayEngine(Model(name="m", engine="vllm", id="example/m", replicas=1, ray_address="auto"))
    engine._ray = SimpleNamespace(exceptions=SimpleNamespace(RayActorError=OSError))
    engine._load(actor)
    monkeypatch.delenv("HF_TOKEN")
    function, *arguments = actor.__ray_call__.remote.call_args.args
    function(None, *arguments)
    assert os.environ["HF_TOKEN"] == "hf_secret"
