import gc
import shutil
from functools import cache, partial
from pathlib import Path
from threading import Thread

import pytest
from PIL import Image

from medrepro.calls.types import Picture
from medrepro.engines import load_engine
from medrepro.engines.entry import Model
from medrepro.study.preflight import unproven
from reports import figures
from tests.hub import Hub
from tests.shortcuts import few_draws, parse_yaml_once, validate_tables_once
from tests.study import Study

# Handed to the workers first, so that none starts a long file while the other runs out of work.
SLOWEST = [
    "rehearsals",
    "ray",
    "audit",
    "dvc",
    "gates",
    "real_models",
    "report",
    "finetune",
    "replay",
    "agents",
    "dialogue",
]


def pytest_configure():
    gc.set_threshold(100_000)  # as in a stage's own process


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


def pytest_collection_finish():
    gc.freeze()  # the libraries hold no garbage, and searching them takes a second each time


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        parse_yaml_once(patch)
        validate_tables_once(patch)
        patch.setattr("medrepro.study.check.unproven", lambda _: [])  # scripted models are on no hub; see `trials`
        yield


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = Study(tmp_path)
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", study.load_engine)
    few_draws(monkeypatch)
    monkeypatch.setitem(figures._SETTINGS, "pdf.fonttype", 3)  # embedding TrueType is half of a small report's time
    return study


@pytest.fixture
def real_engines(study, monkeypatch):
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", load_engine)


@pytest.fixture
def trials(real_engines, monkeypatch):
    """`check` tries the models. The only hub that it can reach is that of the fixture `hub`."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("medrepro.study.check.unproven", unproven)


@pytest.fixture
def real_vqa_rad():
    folder = Path(__file__).parents[2] / "shared/data/vqa-rad"
    if not folder.is_dir():
        pytest.skip("the VQA-RAD release is not beside the checkout")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Sends the hub client to a loopback server and an empty cache."""
    import huggingface_hub.constants

    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    with Hub() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        download = partial(
            huggingface_hub.snapshot_download, endpoint=server.url, cache_dir=tmp_path / "hub", token=False
        )
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.tiny_models import build  # imports torch

    folder = cache(lambda kind: build(kind, tmp_path_factory.mktemp(kind)))

    def model(kind, **more):
        fields = {"engine": "nli" if kind == "bert" else "transformers", "vision": kind != "llama"}
        fields |= {} if more.get("engine") == "vllm" else {"device": "cpu"}
        return Model(name=kind, id=kind, folder=str(folder(kind)), **fields | more)

    return model


@pytest.fixture
def pictures(tmp_path):
    for colour, size in {"red": (20, 20), "blue": (40, 18)}.items():
        Image.new("RGB", size, colour).save(tmp_path / f"{colour}.png")
    return [Picture(colour, tmp_path / f"{colour}.png") for colour in ("red", "blue")]


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(chromium, rendered, tmp_path):
    """The page of the module's `rendered` study alone, as if mailed. It must ask for nothing, and raise no error."""
    url = Path(shutil.copy(rendered.out / "index.html", tmp_path)).as_uri()
    page, requests, faults = chromium.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto(url)
    yield page
    page.close()
    assert {request.partition("#")[0] for request in requests if not request.startswith("data:")} == {url}
    assert faults == []
