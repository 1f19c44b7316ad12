"""`medrepro init --model --dataset`: one cell of a study, with all that it needs and nothing more."""

import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from medrepro.cli import init
from medrepro.errors import MedreproError
from medrepro.study.protocols import models_in_use, protocols_of, read_params, steps_of
from schemas.params import cross_faults
from stages.compare.comparability import compare_faults
from tests.study import ROOT


def cell(folder, study, *options):
    init.run(str(folder), "--study", study, *options)
    params = read_params(folder / "params.yaml")
    own = [fault for each in protocols_of(params).values() for fault in each.faults(each.block_in(params), params)]
    assert [*cross_faults(params), *compare_faults(params), *own] == []
    assert set(params.models) == {*models_in_use(params), *params.bases.values()}
    return params


def test_one_cell_of_clinhallu_trains_nothing_and_ingests_one_data_set(tmp_path):
    params = cell(tmp_path, "clinhallu", "--model", "qwen3-vl-8b", "--dataset", "vqa-rad")
    assert [step.name.partition("@")[0] for step in steps_of(params)] == [
        "reference",
        "filter",
        "trace",
        "intervene",
        "judge",
    ]
    assert (list(params.datasets), list(params.models)) == (["vqa-rad"], ["qwen3-vl-8b", "judge"])
    whole = read_params(ROOT / "studies/clinhallu.yaml")
    assert (params.models["judge"], params.downloads) == (whole.models["judge"], whole.downloads)
    assert params.stagewise.generation == whole.stagewise.generation
    assert "hf download Alibaba-DAMO-Academy/ClinHallu" in (tmp_path / "params.yaml").read_text()


def test_an_adapter_brings_its_base_its_training_data_and_their_writer(tmp_path):
    params = cell(tmp_path, "clinhallu", "--model", "vkr-pathvqa", "--dataset", "vqa-rad")
    assert set(params.models) == {"vkr-pathvqa", "qwen3.5-9b", "judge", "qwen3.5-plus"}
    assert (set(params.datasets), list(params.stagewise.gold)) == ({"vqa-rad", "pathvqa"}, ["vqa-rad"])


@pytest.mark.parametrize("file", sorted((ROOT / "studies").glob("*.yaml")), ids=lambda file: file.stem)
def test_every_shipped_study_can_be_cut_to_a_model_or_a_data_set(tmp_path, file):
    block = next(block for block in read_params(file).blocks.values() if block.models)
    params = cell(tmp_path / "model", file.stem, "--model", block.models[0])
    assert {name for each in params.blocks.values() for name in each.models} == {block.models[0]}
    params = cell(tmp_path / "data", file.stem, "--dataset", block.datasets[-1])
    assert {name for each in params.blocks.values() for name in each.datasets} == {block.datasets[-1]}


def test_an_unknown_name_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(MedreproError, match=r"--model: unknown name 'qwen3-vl8b', did you mean 'qwen3-vl-8b'"):
        init.run(str(tmp_path / "new"), "--study", "clinhallu", "--model", "qwen3-vl8b")
    assert not (tmp_path / "new").exists()


def test_the_versions_for_vllm_fit_what_medrepro_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints-vllm.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    for wanted in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["vllm"]]):
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier
