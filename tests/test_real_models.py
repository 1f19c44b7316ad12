"""The quick study's own models, at their shipped pins, through the real stages."""

import pytest
from ruamel.yaml import YAML

from medrepro.engines import load_engine
from medrepro.errors import MedreproError
from medrepro.files.hub import download
from tests.study import ROOT


def test_one_item_from_dicom_to_report(study, monkeypatch):
    study.params = YAML(typ="safe").load(ROOT / "params.yaml")
    for entry in study.params["models"].values():
        try:
            download(entry["id"], "model", None, ["config.json"])
        except MedreproError as error:
            pytest.skip(str(error))
    study.params |= {"detection": study.detection, "traps": study.traps}
    study.stagewise = study.params["stagewise"]
    study.stagewise["generation"] |= {"section_tokens": 8}
    # An imported reference, so that the item is kept whatever the model says.
    (study.folder / "gold.jsonl").write_text(
        '{"source_id": "RG1_UNCR-is-modality", "question": "Is this image a plain X-ray?", "answer": "yes",'
        '"gold_cot": {'
        '"visual_recognition": {"text": "The image shows a chest radiograph."},'
        '"knowledge_recall": {"text": "A radiograph is a projection, and CT is a slice."},'
        '"reasoning": {"text": "This is a projection, so an X-ray.", "answer": "Yes."}}}'
    )
    study.stagewise |= {"gold": {"dicom-sample": "gold.jsonl"}, "limit": None}
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", load_engine)
    study.run()

    (baseline,) = study.table("runs/stagewise/dicom-sample/smolvlm-256m/trace/traces").iter_rows(named=True)
    assert baseline["status"] == "ok"
    assert any(word in baseline["visual"].lower() for word in ("x-ray", "chest", "medical", "scan", "human"))
    for condition, metric in [("baseline", "accuracy"), ("rep-k", "h_v"), ("rep-v", "h_k"), ("rep-vk", "h_r")]:
        number = study.number(condition, metric, "smolvlm-256m", "dicom-sample")
        assert (number["n"], number["n_failed"]) == (1, 0)
    assert not study.table("runs/stagewise/dicom-sample/smolvlm-256m/judge/replies").is_empty()
    assert "is an NLI model" in study.report()[0]
