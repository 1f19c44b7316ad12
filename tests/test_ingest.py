import io
import json
from collections import Counter

import polars as pl
import pytest
from PIL import Image

from medrepro import load_image
from medrepro.errors import MedreproError
from schemas.data import Source
from stages.ingest.rows import Row, image_in
from stages.stagewise import reference
from tests.study import IMAGES, QUESTIONS, release_rows, write_release


def manifest(study, name="rad"):
    return json.loads((study.folder / f"artifacts/data/{name}/manifest.json").read_text())


def test_dicom_sample_takes_its_truth_from_the_headers(study):
    study.params["datasets"]["rad"] = {"source": "dicom-sample"}
    study.ingest()
    items = study.table("data/rad/items")
    truth = {i: o["ABCD".index(a)] if o else a for i, o, a in items.select("item_id", "options", "answer").iter_rows()}
    assert Counter(answer for name, answer in truth.items() if name.endswith("-modality") and "-is-" not in name) == {
        "CT": 4,
        "MRI": 2,
        "X-ray": 2,
        "Ultrasound": 5,
    }
    assert [truth[f"RG1_UNCR-{topic}"] for topic in ("region", "view")] == ["Chest", "Frontal"]
    assert truth["693_UNCR-plane"] == "Axial"
    assert "MR2_UNCR-plane" not in truth  # oblique
    assert [
        truth[f"{name}-{organ}"] for name in ("RG1_UNCR", "J2K_pixelrep_mismatch") for organ in ("brain", "lungs")
    ] == [*("no", "yes", "yes", "no")]
    assert items.group_by("split").agg(pl.col("group").n_unique()).sort("split").rows() == [("test", 7), ("train", 6)]
    asked = items.filter(pl.col("item_id").str.contains("-is-"))
    for name, question, answer in asked.select("item_id", "question", "answer").iter_rows():
        assert (truth[name.replace("-is-", "-")].lower() in question.lower()) == (answer == "yes")
    assert set(items["answer"]) == {"A", "B", "C", "D", "yes", "no"}
    assert items["group"].n_unique() == manifest(study)["images"] == 13


def test_the_real_release(study, real_vqa_rad):
    study.params["datasets"]["rad"]["path"] = str(real_vqa_rad)
    study.ingest()
    items = study.table("data/rad/items")
    test = items.filter(split="test")
    assert (len(items), len(test), test["group"].n_unique(), manifest(study)["rejects"]) == (2248, 451, 203, 0)
    assert Counter(test.filter(kind="yes_no")["answer"]) == {"yes": 118, "no": 133}
    known = {0: 10, 1: 12, 2: 35, 13: 36, 32: 555, 107: 913}  # hub row: qid
    assert {row: int(test.filter(hub_row=row)["item_id"].item()[4:]) for row in known} == known


def test_dirt_stays_text_and_pixels_are_kept(study):
    rows = release_rows(4)
    for row, changes in zip(rows, [{"qid": "0"}, {"answer": 4.0}, {"answer": "None"}, {"answer": "YES "}], strict=True):
        row |= changes
    write_release(study.source, rows)
    Image.effect_noise((16, 16), 50).convert("CMYK").save(study.source / IMAGES / "0.png", "JPEG")
    study.ingest()
    items = study.table("data/rad/items")
    assert items.select("answer", "kind").rows() == [
        ("yes", "yes_no"),
        ("4", "open"),
        ("None", "open"),
        ("yes", "yes_no"),
    ]
    stored = load_image(study.folder / "artifacts/data/rad" / items["images"][0][0])
    assert stored.tobytes() == load_image(study.source / IMAGES / "0.png").tobytes()


def test_every_row_is_an_item_or_a_reject_with_its_reason(study):
    rows = release_rows(10)
    del rows[0]["answer"]
    rows[1]["phrase_type"] = "tset_para"
    rows[2]["image_name"] = "../../outside.png"
    rows[3]["qid"] = rows[4]["qid"]
    rows[5] = "a string"
    (study.source / QUESTIONS).write_text(json.dumps(rows))
    (study.source / IMAGES / "6.png").write_text("not an image")
    Image.new("L", (2, 2)).save(study.source.parent / "outside.png")
    with pytest.raises(
        MedreproError, match=r"(?s)7 of 10 rows were rejected.*row 0: no text under answer.*max_rejected"
    ):
        study.ingest()
    study.params["datasets"]["rad"]["max_rejected"] = 0.7
    study.run()
    reasons = dict(study.table("data/rad/rejects").select("source_row", "reason").iter_rows())
    for row, word in enumerate(
        ["answer", "phrase_type", "outside the", "2 rows have", "2 rows have", "no text", "6.png"]
    ):
        assert word in reasons[row]
    assert not [reason for reason in reasons.values() if str(study.source) in reason]
    assert len(study.table("data/rad/items")) == 3
    assert "7 of 10 source rows were rejected" in study.report()[0]


def test_a_limit_samples_each_split_and_nests(study):
    write_release(study.source, [r | {"phrase_type": "para"} if r["qid"] % 2 else r for r in release_rows(60)])
    samples = {}
    for seed, limit in [(0, 5), (0, 12), (1, 5)]:
        study.params["seed"], study.params["datasets"]["rad"]["limit"] = seed, limit
        study.ingest()
        samples[seed, limit] = set(study.table("data/rad/items")["item_id"])
        assert manifest(study)["items"] == {"test": limit, "train": limit}
        assert manifest(study)["unsampled"] == 60 - 2 * limit
    assert samples[0, 5] < samples[0, 12]
    assert samples[0, 5] != samples[1, 5]


def test_several_images_reach_the_model_in_order(study, monkeypatch):
    def read(_, folder):
        yield Row(
            "f", 0, "a", "test", "Is finding 1 new?", "yes", [image_in(folder, f"{IMAGES}/{n}.png") for n in (7, 2, 5)]
        )

    monkeypatch.setattr("stages.ingest.vqa_rad.read", read)
    study.ingest()
    reference.run("rad")
    assert [load_image(picture.path).getpixel((0, 0))[0] for picture in study.calls[0].request.pictures] == [7, 2, 5]


@pytest.mark.parametrize(
    ("content", "message"), [("[{", "not valid JSON: .* line 1"), ("{}", "must hold an array"), (None, "holds neither")]
)
def test_a_wrong_folder_is_named(study, content, message):
    (study.source / QUESTIONS).write_text(content) if content else (study.source / QUESTIONS).unlink()
    with pytest.raises(MedreproError, match=message):
        study.ingest()


def shard(rows):
    images = []
    for shade in range(3):
        images.append(io.BytesIO())
        Image.new("L", (4, 4), shade).save(images[-1], "PNG")
    records = [
        {"image": {"bytes": images[n % 3].getvalue(), "path": "x"}, "question": f"q{n}?", "answer": "no"} for n in rows
    ]
    pl.DataFrame(records).write_parquet(file := io.BytesIO())
    return file.getvalue()


def serve_vqa_rad(study, hub, last_test_row=451):
    source = Source.named("vqa-rad")
    shards = {
        "data/test-00001-of-00002.parquet": shard(range(200, last_test_row)),
        "data/test-00000-of-00002.parquet": shard(range(200)),
        "data/train-00000-of-00001.parquet": shard(range(1793)),
    }
    hub.add(source.hub_id, "dataset", shards, source.revision)
    del study.params["datasets"]["rad"]["path"]
    return source


def test_the_hub_copy_is_read_at_its_pin_all_shards_in_name_order_and_then_offline(study, hub):
    source = serve_vqa_rad(study, hub)
    study.ingest()
    test = study.table("data/rad/items").filter(split="test")
    assert test.select("hub_row", "question").rows() == [(row, f"q{row}?") for row in range(451)]
    assert (manifest(study)["source_rows"], manifest(study)["images"]) == (2244, 3)
    assert all(source.revision in path for path in hub.asked)
    hub.asked.clear()
    study.ingest()
    assert not hub.asked


def test_a_short_hub_copy_is_refused(study, hub):
    serve_vqa_rad(study, hub, last_test_row=450)
    with pytest.raises(MedreproError, match="holds 450 rows, and VQA-RAD has 451"):
        study.ingest()


def test_a_failed_download_says_what_to_do(study, hub):
    del study.params["datasets"]["rad"]["path"]
    with pytest.raises(MedreproError, match=r"Cannot download the dataset flaviagiammarino/vqa-rad.*local copy"):
        study.ingest()
