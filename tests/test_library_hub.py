"""What a user is told when a model cannot be fetched."""

import socket
from functools import partial

import huggingface_hub
import pytest

from medrepro.engines.entry import Model
from medrepro.engines.pins import model_files
from medrepro.errors import MedreproError
from medrepro.files.hub import download

FILES, COMMIT = {"model.safetensors": b"weights", "config.json": b"{}"}, "c" * 40


def files(name="example/m", **more):
    return model_files(Model(name="m", engine="transformers", id=name, **more))


def refusal(*arguments, **more):
    with pytest.raises(MedreproError) as error:
        files(*arguments, **more)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.fixture(params=["refused", "silent"])
def disconnect(request, hub, monkeypatch):
    hub.add("example/m", "model", FILES)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if request.param == "silent":
            dead.listen()

        def cut():
            fetch = partial(huggingface_hub.snapshot_download, endpoint=f"http://127.0.0.1:{dead.getsockname()[1]}")
            monkeypatch.setattr(huggingface_hub, "snapshot_download", fetch)
            monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
            monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: pytest.fail("it tried again"))

        yield cut


@pytest.mark.parametrize("revision", [None, COMMIT])
@pytest.mark.parametrize("begun", [False, True])
def test_with_no_network_and_no_whole_copy_it_stops_at_the_first_try(disconnect, revision, begun):
    if begun:
        download("example/m", "model", None, ["config.json"])
    disconnect()
    assert "the hub does not answer" in refusal(revision=revision)


def test_with_no_network_the_cached_copy_serves(disconnect):
    folder = files()
    disconnect()
    assert files() == files(revision=COMMIT) == folder


def test_a_download_that_breaks_off_carries_on(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
    hub.add("example/m", "model", FILES)
    hub.cuts[f"/example/m/resolve/{COMMIT}/model.safetensors"] = 1
    assert (files() / "model.safetensors").read_bytes() == b"weights"


@pytest.mark.parametrize("name", ["example/mistyped", "not/a/name"])
def test_a_mistyped_id_is_not_blamed_on_the_connection(hub, name):
    assert f"{name}: the hub has none of that name" in refusal(name)


def test_offline_mode_is_named(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE is set" in refusal()


def test_a_repository_with_nothing_that_we_load(hub):
    hub.add("example/m", "model", {"weights.gguf": b"weights"})
    assert "has no model*.safetensors" in refusal()


def test_a_wrong_hash_is_mended_where_the_weights_come_from(hub):
    hub.add("example/m", "model", FILES)
    assert "Set `revision`" in refusal(sha256="0" * 64)
    assert "Put the pinned weights there" in refusal(sha256="0" * 64, folder=str(files()))
