"""The command line, and the study that `medrepro init` writes from a wheel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from ruamel.yaml import YAML

from medrepro import cli, template
from tests.packs import medrepro
from tests.study import ROOT


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_wheel_from_an_sdist_gives_every_file_that_a_stage_needs_and_nothing_private(tmp_path):
    pytest.importorskip("hatchling")
    checkout, site, study = tmp_path / "checkout", tmp_path / "site", tmp_path / "my stüdy"
    template.write_study(checkout)
    expected = files_in(checkout)
    for name in ("pyproject.toml", "hatch_build.py", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    for name in ("reports/out/private.html", ".dvc/cache/private", ".dvc/config.local", "stages/__pycache__/private"):
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).touch()

    def build(target, source):
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target], cwd=source, check=True)
        return next((source / "dist").iterdir())

    shutil.unpack_archive(build("sdist", checkout), tmp_path / "sdist")
    (source,) = (tmp_path / "sdist").iterdir()
    assert not [name for name in files_in(source) if name.endswith(("private", "private.html", ".local"))]
    for made in ("reports/out", "reports/private"):  # as in a checkout that has run a study
        shutil.copytree(checkout / "reports/out", source / made)
    with ZipFile(build("wheel", source)) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["medrepro"]

    assert medrepro("init", study, cwd=tmp_path, installed=site).returncode == 0
    assert files_in(study) == expected
    stages = [stage.get("do", stage) for stage in YAML(typ="safe").load(study / "dvc.yaml")["stages"].values()]
    for dep in {dep for stage in stages for dep in stage["deps"] if not dep.startswith(("artifacts/", ".sources/"))}:
        assert (study / dep).exists()
        assert files_in(study / dep) == {name for name in files_in(ROOT / dep) if "__pycache__" not in name}
    assert "is in the way" in medrepro("init", study, cwd=tmp_path, installed=site).stderr


def test_a_new_study_runs_without_git_and_is_not_packed_before_it_is_finished(tmp_path):
    study = tmp_path / "my stüdy"
    template.write_study(study)
    env = {"PATH": str(Path(sys.executable).parent), "DVC_SITE_CACHE_DIR": str(tmp_path / "site")}
    command = [sys.executable, "-m", "dvc", "repro", "check"]
    done = subprocess.run(command, cwd=study, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert medrepro("pack", "p.zip", cwd=study, **env).stderr == (
        "error: The study is unfinished or out of date, from the stage ingest@dicom-sample on: not yet run. "
        "Run `dvc repro`, then pack it.\n"
    )
    assert not (study / "p.zip").exists()


@pytest.mark.parametrize(
    ("words", "module"),
    [(["audit", "a/b", "--json", "--help"], "commands.audit"), (["verify"], "commands.verify"), (["plan"], "plan")],
)
def test_arguments_are_handed_on_unparsed(monkeypatch, words, module):
    started = []
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "argv", ["medrepro", *words])
    monkeypatch.setattr(os, "execv", lambda _, command: started.append(command[1:]))
    cli.main()
    assert started == [["-m", "stages", module, *words[1:]]]
