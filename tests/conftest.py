from functools import partial
from pathlib import Path
from threading import Thread

import pytest

from tests.hub import Hub
from tests.study import Study


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = Study(tmp_path)
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr("stages.calling.load_engine", study.load_engine)
    return study


@pytest.fixture
def real_vqa_rad():
    folder = Path(__file__).parents[2] / "shared/data/vqa-rad"
    if not folder.is_dir():
        pytest.skip("the VQA-RAD release is not beside the checkout")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Sends the hub client to a loopback server and an empty cache."""
    import huggingface_hub

    with Hub() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        download = partial(
            huggingface_hub.snapshot_download, endpoint=server.url, cache_dir=tmp_path / "hub", token=False
        )
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        yield server
        server.shutdown()
