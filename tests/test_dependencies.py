"""dvc.yaml must list the code that a stage runs, or an edit would leave a stale number; and no other code."""

import subprocess
import sys
from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML

from tests.study import ROOT

PACKAGES = ("medrepro", "reports", "schemas", "stages")
STAGES = {name: stage.get("do", stage) for name, stage in YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"].items()}
INERT = {"medrepro.errors"}  # an exception class, which shapes no output
DATA_OF = {
    "stages/stagewise/writing.py": "stages/stagewise/prompts/writing",
    "stages/stagewise/filter.py": "stages/stagewise/prompts/filter",
    "stages/stagewise/judge.py": "stages/stagewise/prompts/criteria",
    "stages/detection/sample.py": "stages/detection/prompts",
    "stages/traps/ask.py": "stages/traps/prompts",
    "stages/factcheck/asking.py": "stages/factcheck/prompts",
    "stages/dialogue/conversation.py": "stages/dialogue/prompts",
    "stages/agents/loop.py": "stages/agents/prompts",
    "stages/ingest/__init__.py": "stages/ingest/sources",
    "reports/formats/rendering.py": "reports/templates",
}


@pytest.fixture(scope="module")
def graph():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None, exclude_type_checking_imports=True)
    for wiring in ROOT.glob("stages/*/wiring.py"):  # found, and not named in an import
        graph.add_import(importer="medrepro.study.protocols", imported=f"stages.{wiring.parent.name}.wiring")
    return graph


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_its_own_code(graph, name):
    module = "stages." + STAGES[name]["cmd"].partition("-m stages ")[2].split()[0]
    modules, todo = set(), [module]
    while todo:
        modules.add(current := todo.pop())
        todo += graph.find_modules_directly_imported_by(current) - modules - INERT
    paths = [Path(*module.split(".")) for module in modules]
    needed = {path / "__init__.py" if (ROOT / path).is_dir() else path.with_suffix(".py") for path in paths}
    needed |= {Path(data) for code, data in DATA_OF.items() if Path(code) in needed}
    listed = [Path(dep) for dep in STAGES[name]["deps"] if dep.startswith(PACKAGES)]
    assert {path for path in needed if not any(path.is_relative_to(dep) for dep in listed)} == set()
    assert [dep for dep in listed if not any(path.is_relative_to(dep) for path in needed)] == []


@pytest.mark.parametrize("name", sorted(set(STAGES) - {"check", "score", "compare", "render"}))
def test_rows_go_to_the_row_remote(name):
    assert [options for out in STAGES[name]["outs"] for options in out.values()] == [{"remote": "${row_remote}"}]


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_that_asks_a_tested_model_waits_for_its_adapter(name):
    deps = STAGES[name]["deps"]
    assert ".sources/model-${item.model}" not in deps or "artifacts/adapters/${item.model}" in deps


def test_the_public_functions_and_the_stages_import_without_torch():
    code = (
        "import sys, medrepro, stages.check, stages.stagewise.judge, stages.stagewise.trace;"
        "print(medrepro.read_choice('B', {'A': 'x', 'B': 'y'}), medrepro.read_yes_no('No.'), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "B no False\n"
