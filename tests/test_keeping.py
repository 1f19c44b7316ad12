"""A finished adapter is not trained again where it has no checkpoint, as in a clone."""

import shutil
from pathlib import Path

import pytest

from medrepro.files.hashing import md5
from medrepro.pipeline import paths
from medrepro.study.locked import LockedFiles, hash_of
from medrepro.tuning.keeping import keep_adapter, restore_adapter
from stages.stagewise.tuning import filter, finetune, reference
from tests.test_finetune import with_adapter

RECIPE = "4f" * 32
# An adapter's files as medrepro 0.1.0 laid them out.
RELEASED = {
    "adapter/adapter_config.json": b'{\n "r": 8\n}\n',
    "adapter/adapter_model.safetensors": b"some weights",
    "adapter/training.json": b'{\n  "recipe": "%b",\n  "runtimes": [\n    "cpu float32"\n  ]\n}\n' % RECIPE.encode(),
    "runs/loss.csv": b"step,epoch,loss,rate,tokens\n1,1,2.5,0.0001,7\n",
}
PLACES = Path("adapter"), Path("runs/loss.csv"), Path("checkpoints")


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in RELEASED.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)


def test_the_stage_gives_the_same_bytes_with_no_step_until_its_recipe_changes(study, tiny, capsys):
    with_adapter(study)
    study.params["models"]["small"] = {"engine": "transformers", "id": tiny("llama").folder, "vision": False}
    study.adapter |= {"variant": "answer", "epochs": 1}
    study.stagewise["trace_format_for"] = {"tuned": "sections"}
    folder, loss = paths.adapter("tuned"), paths.loss("rad", "tuned")

    def run():
        study.ingest()
        keep_adapter(folder, loss, paths.CHECKPOINTS)
        shutil.rmtree(folder, ignore_errors=True)  # as DVC does
        loss.unlink(missing_ok=True)
        for stage in (reference, filter, finetune):
            stage.run("rad", "tuned")
        return {file: file.read_bytes() for file in [*folder.iterdir(), loss]}, capsys.readouterr().err

    trained, _ = run()
    shutil.rmtree(paths.STORE.parent)
    files, said = run()
    assert files == trained
    assert "finetune (tuned): 0 new steps, 1 from a checkpoint" in said
    study.adapter["epochs"] = 2
    assert "finetune (tuned): 2 new steps" in run()[1]


@pytest.mark.usefixtures("released")
def test_an_adapter_of_the_last_release_comes_back_whole_and_only_for_its_recipe():
    keep_adapter(*PLACES)
    for folder in ("adapter", "runs"):
        shutil.rmtree(folder)
    assert not restore_adapter("0" * 64, *PLACES)
    assert restore_adapter(RECIPE, *PLACES)
    assert {name: Path(name).read_bytes() for name in RELEASED} == RELEASED


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("missing", RELEASED)
def test_an_unfinished_adapter_is_not_kept(missing):
    Path(missing).unlink()
    keep_adapter(*PLACES)
    assert not Path("checkpoints").exists()


@pytest.mark.usefixtures("released")
def test_an_adapter_that_has_a_checkpoint_is_not_kept_twice():
    Path("checkpoints").mkdir()
    Path(f"checkpoints/{RECIPE}.safetensors").touch()
    keep_adapter(*PLACES)
    assert len(list(Path("checkpoints").iterdir())) == 1


@pytest.mark.usefixtures("released")
def test_a_damaged_copy_is_not_restored(capsys):
    keep_adapter(*PLACES)
    (kept,) = Path("checkpoints").iterdir()
    kept.write_bytes(kept.read_bytes().replace(b"some weights", b"some weighty"))
    assert not restore_adapter(RECIPE, *PLACES)
    assert "is damaged" in capsys.readouterr().err


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("edit", [None, "adapter/adapter_model.safetensors", "runs/loss.csv"])
def test_an_adapter_is_kept_only_as_the_lock_has_it(edit):
    hashes = {name: md5(content) for name, content in RELEASED.items()}
    outs = {"runs/loss.csv": hashes.pop("runs/loss.csv"), "adapter": hash_of("adapter", hashes)}
    listed = ", ".join(f"{{path: {path}, md5: {value}}}" for path, value in outs.items())
    paths.LOCK.write_text(f"stages: {{finetune: {{outs: [{listed}]}}}}")
    paths.PIPELINE.touch()
    if edit:
        Path(edit).write_text("edited")
    keep_adapter(*PLACES, LockedFiles().is_intact)
    assert restore_adapter(RECIPE, *PLACES) == (edit is None)
