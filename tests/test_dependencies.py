"""A stage must depend on the code that it runs, or an edit would leave a stale number; and on no other code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from medrepro.files.resources import PACKAGES, files_in
from medrepro.study.dvc_file import outdated
from medrepro.study.fingerprints import fingerprints
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from tests.study import ROOT

STAGES = {name: stage.get("do", stage) for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()}
SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "version": "1"}


def code_of(file):
    """Map each stage's settings to the installed files that it depends on."""
    params = read_params(Path(file))
    found = fingerprints(params, stage_settings(params, resolved_models(params, offline=True)))
    return {path.stem: set(fingerprint.installed) for path, fingerprint in found.items()}


def depending_on(file, code):
    return {stage for stage, files in code.items() if file in files}


@pytest.fixture(scope="module")
def tour():
    return code_of(ROOT / "studies/tour.yaml")


def test_the_pipeline_of_the_repository_is_the_one_that_its_params_and_the_tours_give(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert outdated(read_params(Path("params.yaml"))) == outdated(read_params(Path("studies/tour.yaml"))) == []


def test_a_stage_depends_on_every_module_that_importing_it_loads(tour):
    """Python's own account of the imports, against the one that is read from the source."""
    modules = {"detect": "detection.detect", "dialogue-smollm2-135m": "dialogue.talk", "score": "score"}
    for stage, module in modules.items():
        code = f"import json, sys, stages.{module}; print(json.dumps([m.__file__ for n, m in sys.modules.items() if n.split('.')[0] in {PACKAGES}]))"  # noqa: E501
        loaded = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))
        assert {str(Path(file).relative_to(ROOT)) for file in loaded} - tour[stage] == {"medrepro/errors.py"}


def test_every_template_and_sample_is_a_dependency_of_some_stage(tour):
    used = set().union(*tour.values(), *code_of(ROOT / "studies/mirage.yaml").values())
    data = {name for package in PACKAGES for name in files_in(package) if not name.endswith(".py")}
    of_commands = {"medrepro/py.typed", "medrepro/cli/study_readme.md", "medrepro/provenance/copied.md5"}
    assert {name for name in data - used if "/sources/" not in name} == of_commands
    assert depending_on("stages/ingest/sources/text-sample.yaml", tour) == {"ingest-text-sample"}
    sources = [ROOT / name for package in PACKAGES for name in files_in(package) if name.endswith(".py")]
    assert {file.name for file in sources if "__file__" in file.read_text()} == {"resources.py", "cluster.py"}


def test_a_protocols_files_are_dependencies_of_its_own_stages_alone(tour):
    assert depending_on("schemas/dialogue.py", tour) == {"dialogue-smollm2-135m", "render"}
    assert depending_on("schemas/dialogue.py", code_of(ROOT / "params.yaml")) == set()
    assert depending_on("stages/stagewise/prompts/criteria/visual.j2", tour) == {"judge"}
    assert depending_on("medrepro/tuning/training.py", tour) == {"finetune-smolvlm-256m-vkr"}
    assert depending_on("stages/ingest/dicom_sample.py", tour) == {"ingest-dicom-sample"}
    for prefix in ("medrepro/cli/", "medrepro/study/", "medrepro/provenance/", "medrepro/packs/"):
        assert not [file for files in tour.values() for file in files if file.startswith(prefix)]


def test_a_stage_depends_on_the_engines_of_its_own_models_alone(study):
    study.params["models"]["examiner"] = SERVED
    study.save()
    code = code_of("params.yaml")
    assert depending_on("medrepro/engines/served.py", code) == {"filter", "judge"}
    assert depending_on("medrepro/engines/chat.py", code) == {"reference-rad", "trace-small", "intervene-small"}
    assert depending_on("medrepro/engines/vllm_engine.py", code) == set()


@pytest.mark.parametrize("name", sorted(set(STAGES) - {"check", "score", "compare", "render"}))
def test_rows_go_to_the_row_remote(name):
    assert [options for out in STAGES[name]["outs"] for options in out.values()] == [{"remote": "${row_remote}"}]


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_that_asks_a_tested_model_waits_for_its_adapter(name):
    deps = STAGES[name]["deps"]
    assert ".sources/model-${item.model}" not in deps or "artifacts/adapters/${item.model}" in deps


def test_the_public_functions_and_the_stages_import_without_torch():
    code = (
        "import sys, medrepro, medrepro.study.check, stages.stagewise.judge, stages.stagewise.trace;"
        "print(medrepro.read_choice('B', {'A': 'x', 'B': 'y'}), medrepro.read_yes_no('No.'), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "B no False\n"
