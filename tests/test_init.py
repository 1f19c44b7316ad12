"""The study that `medrepro init` writes, its pin, and how `medrepro run` keeps its dvc.yaml in line."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest
from dvc.exceptions import DvcException
from dvc.repo import Repo
from ruamel.yaml import YAML

from medrepro.cli import init, prompts, run, run_command, stage
from medrepro.errors import MedreproError
from medrepro.files import resources
from medrepro.study import check
from tests.packs import medrepro
from tests.study import ROOT

SMALL = {
    *("README.md", "params.yaml", "dvc.yaml", "medrepro-version.txt", "prompts/README.md"),
    *(".gitignore", ".gitattributes", ".dvcignore", ".dvc/config", ".dvc/.gitignore"),
}


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if path.parts[0] != ".git"}


def load(name):
    return YAML(typ="safe").load(Path(name))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The quick study, with only the blocks that it uses."""
    init.run(str(tmp_path / "my stüdy"), "--study", "quick")
    monkeypatch.chdir(tmp_path / "my stüdy")


def test_a_wheel_from_an_sdist_runs_a_study_without_git_and_holds_nothing_private(tmp_path):
    pytest.importorskip("hatchling")
    checkout, site, study = tmp_path / "checkout", tmp_path / "site", tmp_path / "my stüdy"
    parts = ("studies", "docs", "params.yaml", "pyproject.toml", "hatch_build.py", "LICENSE", "README.md")
    for name in (*resources.PACKAGES, *resources.STUDY_FILES, *parts):
        init.copy_in(name, checkout)
    for name in ("reports/out/private.html", ".dvc/cache/private", ".dvc/config.local", "stages/__pycache__/private"):
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).touch()

    def build(target, source):
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target], cwd=source, check=True)
        return next((source / "dist").iterdir())

    shutil.unpack_archive(build("sdist", checkout), tmp_path / "sdist")
    (source,) = (tmp_path / "sdist").iterdir()
    for made in ("reports/out", "reports/private"):  # as in a checkout that has run a study
        assert not (source / made).exists()
        shutil.copytree(checkout / "reports/out", source / made)
    with ZipFile(build("wheel", source)) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["medrepro"]
    assert not [
        name
        for name in files_in(site) | files_in(source / ".dvc")
        if name.endswith(("private", "private.html", ".local"))
    ]

    env = {"PATH": str(tmp_path), "PYTHONPATH": str(site), "DVC_SITE_CACHE_DIR": str(tmp_path / "dvc")}
    assert medrepro("init", study, cwd=tmp_path, installed=site, **env).returncode == 0
    assert files_in(study) == SMALL | set(resources.files_in("studies"))
    (study / "random.py").write_text("raise SystemExit('from the study')")
    done = medrepro("run", "check", cwd=study, installed=site, **env)
    assert done.returncode == 0, done.stderr
    assert (study / ".sources/code-stages").resolve().is_relative_to(site)
    (study / "random.py").unlink()
    assert medrepro("pack", "p.zip", cwd=study, **env).stderr == (  # the checkout has the same code as the wheel
        "error: The study is unfinished or out of date, from the stage ingest@dicom-sample on: not yet run. "
        "Run `dvc repro`, then pack it.\n"
    )


def test_a_plain_study_has_the_six_blocks_and_takes_every_shipped_study_as_it_is(tmp_path, monkeypatch, capsys):
    init.run(str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert Path("params.yaml").read_bytes() == (ROOT / "params.yaml").read_bytes()
    capsys.readouterr()
    for name in ("tour", "clinhallu", "finetune", "gut-vlm", "medbench", "medec", "medfact", "medvh", "vqa-rad"):
        shutil.copy(f"studies/{name}.yaml", "params.yaml")
        run.prepare()
    assert capsys.readouterr().out == ""
    with pytest.raises(MedreproError, match="is in the way"):
        init.run(str(tmp_path))


def test_a_named_study_has_its_own_blocks_stages_and_record_alone(tmp_path):
    init.run(str(tmp_path / "medec"), "--study", "medec")
    assert files_in(tmp_path / "medec") == SMALL
    assert "stagewise" not in load(tmp_path / "medec/params.yaml")
    stages = load(tmp_path / "medec/dvc.yaml")["stages"]
    assert list(stages) == ["check", "ingest", "gather", "factcheck", "score", "compare", "render"]
    init.run(str(tmp_path / "rad"), "--study", "vqa-rad")
    assert (tmp_path / "rad/studies/recorded/vqa-rad/numbers.jsonl").is_file()
    with pytest.raises(MedreproError, match="did you mean 'medec'"):
        init.run(str(tmp_path / "other"), "--study", "medecc")


@pytest.mark.usefixtures("here")
def test_check_refuses_a_block_that_dvc_yaml_lacks_until_run_adds_it():
    params = load("params.yaml") | {"dialogue": {"models": ["smolvlm-256m"], "datasets": ["cases"]}}
    params["datasets"]["cases"] = {"source": "case-sample"}
    YAML().dump(params, Path("params.yaml"))
    with pytest.raises(MedreproError, match=r"dvc.yaml is not in line .* in dialogue. Run `medrepro run`"):
        check.run()
    run.prepare()
    check.run()


@pytest.mark.usefixtures("here")
def test_dvc_never_takes_the_default_remote_for_rows_that_params_sends_elsewhere():
    def remote(**changes):
        YAML().dump(params | changes, Path("params.yaml"))
        with Repo() as repo:
            return next(out.remote for out in repo.index.outs if out.def_path == "artifacts/data/dicom-sample")

    params = {key: value for key, value in load("params.yaml").items() if key != "row_remote"}
    for changes, expected in (({}, ""), ({"row_remote": "private"}, "private")):
        with pytest.raises(DvcException, match="row_remote"):
            remote(**changes)
        run.prepare()
        assert remote(**changes) == expected
    params["datasets"]["ward"] = {"source": "medvh"}
    YAML().dump(params, Path("params.yaml"))
    with pytest.raises(MedreproError, match="row_remote: is empty"):
        run.prepare()
    assert remote(row_remote="private") == "private"


@pytest.mark.usefixtures("here")
def test_run_keeps_what_the_user_added_to_dvc_yaml():
    pipeline, mine = load("dvc.yaml"), {"cmd": "python mine.py", "deps": ["artifacts/metrics.parquet"]}
    pipeline["stages"]["mine"], pipeline["stages"]["ingest"]["do"]["frozen"] = mine, True
    YAML().dump(pipeline | {"plots": ["mine.csv"]}, Path("dvc.yaml"))
    params = {key: value for key, value in load("params.yaml").items() if key not in ("traps", "row_remote")}
    YAML().dump(params, Path("params.yaml"))
    run.prepare()
    now = load("dvc.yaml")
    assert (now["stages"]["mine"], now["stages"]["ingest"]["do"]["frozen"], now["plots"]) == (mine, True, ["mine.csv"])
    assert now["stages"]["ingest"]["do"]["outs"] == [{"artifacts/data/${key}": {"remote": "${row_remote}"}}]
    assert not {"pose", "traps"} & now["stages"].keys()


@pytest.mark.usefixtures("here")
def test_a_study_under_another_version_says_so_before_any_stage_runs(capsys):
    assert Path("medrepro-version.txt").read_text() == f"{version('medrepro')}\n"
    Path("medrepro-version.txt").write_text("0.1.5\r\n")
    for words in (["run"], ["plan"], ["stage", "check"], ["stage", "score"]):
        with pytest.raises(MedreproError, match=f"pinned to medrepro 0.1.5, and {version('medrepro')} is installed"):
            run_command(*words)
    with pytest.raises(SystemExit):
        run_command("--version")
    assert capsys.readouterr().out.endswith(f"medrepro {version('medrepro')}\n")


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("copied", [False, True])
def test_no_stage_runs_on_the_fingerprints_of_another_install_or_a_copy(tmp_path, copied):
    check.run()
    (link := Path(".sources/code-stages")).unlink()
    link.mkdir() if copied else link.symlink_to(tmp_path)
    with pytest.raises(MedreproError, match="Another install"):
        stage.run("ingest", "dicom-sample")
    assert not Path(link).exists()  # an output of `check`, which DVC now runs again


@pytest.mark.usefixtures("here")
def test_a_prompt_is_copied_into_the_study_once(capsys):
    prompts.run("prompts/judges/answer.j2")
    assert Path("prompts/judges/answer.j2").read_bytes() == (ROOT / "medrepro/judges/prompts/answer.j2").read_bytes()
    prompts.run()
    assert "prompts/judges/answer.j2  (overridden)\n" in capsys.readouterr().out
    with pytest.raises(MedreproError, match="is there already"):
        prompts.run("prompts/judges/answer.j2")
