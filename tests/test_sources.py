"""The released data sets' readers, on invented files of their documented shapes."""

import hashlib
import io
import json
import stat
import zipfile
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import constants

from medrepro.errors import MedreproError
from medrepro.files.hub import DownloadError
from schemas.data import IngestSettings, Source
from stages.ingest import gut_vlm, pixels
from stages.ingest.rows import Row
from tests.hub import Files, running
from tests.ingesting import OUT, ingested, png, repin

pytestmark = pytest.mark.usefixtures("study")
UUID = "0a1b2c3d-0000-4000-8000-000000000000"


def shard(records):
    pl.DataFrame(records).write_parquet(file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


def picture(shade):
    return {"bytes": png(shade), "path": "x.png"} if shade else None


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return file.getvalue()


def on_disk(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return str(folder)


def on_hub(hub, monkeypatch, name, files, rows):
    source = repin(monkeypatch, name, rows=rows)
    hub.add(source.hub_id, "dataset", files, source.revision)
    return f"/datasets/{source.hub_id}/resolve/{source.revision}/"


def pathvqa_files():
    rows = [
        (1, "what?", "a"),
        (1, " What? ", "A"),
        (2, "what?", "b"),
        (3, "how?", "c"),
        (3, "how?", "d"),
        (4, "q", "e"),
    ]
    records = [{"image": picture(shade), "question": question, "answer": answer} for shade, question, answer in rows]
    return {
        "data/test-00000-of-00002-ab.parquet": shard(records[:4]),
        "data/test-00001-of-00002-cd.parquet": shard(records[4:]),
        "data/train-00000-of-00001.parquet": shard(records[:1]),
    }


def test_pathvqa_drops_recurring_questions_and_keeps_the_hub_rows(tmp_path, monkeypatch):
    decoded, decode = [], pixels.decode_image
    monkeypatch.setattr(pixels, "decode_image", lambda data, name: decoded.append(name) or decode(data, name))
    entry = {"source": "pathvqa", "path": on_disk(tmp_path / "copy", pathvqa_files())}
    data = ingested(entry)
    assert {name: (item["hub_row"], item["answer"], data.shades(name)) for name, item in data.items.items()} == {
        "test-00000": (0, "a", [1]),
        "test-00002": (2, "b", [2]),
        "test-00005": (5, "e", [4]),
        "train-00000": (0, "a", [1]),
    }
    assert (len(decoded), sorted(data.manifest.card.rejects.values())) == (3, [1, 2])
    assert "The test split holds 6 rows, and PathVQA has 6719." in data.manifest.card.notes
    sample = ingested(entry, limit=2)
    assert all(sample.shades(name) == [{"a": 1, "b": 2, "e": 4}[item["answer"]]] for name, item in sample.items.items())
    (tmp_path / "copy/data/test-00000-of-00002-ab.parquet").unlink()
    with pytest.raises(MedreproError, match="one of 2 shards, and there are 1"):
        ingested(entry)


def test_a_hub_download_outlasts_a_cut_and_fetches_again_only_what_failed_its_checksum(hub, monkeypatch):
    files = pathvqa_files()
    prefix = on_hub(hub, monkeypatch, "pathvqa", files, {"train": 1, "test": 6})
    cut, bad = list(files)[:2]
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1)
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.cuts[prefix + cut], sound = 1, hub.routes[prefix + bad]
    hub.routes[prefix + bad] = (files[bad][::-1], sound[1])
    with pytest.raises(DownloadError, match=f"{bad} of flaviagiammarino/path-vqa failed its checksum"):
        ingested({"source": "pathvqa"})
    assert (prefix + cut, len(files[cut]) // 2) in hub.sent
    hub.routes[prefix + bad] = sound
    hub.sent.clear()
    assert len(ingested({"source": "pathvqa"}).items) == 4
    assert hub.sent == [(prefix + bad, 0)]


def test_medframeqa_keeps_its_frames_in_order_and_its_reasoning_out(hub, monkeypatch):
    rows = [("v1", [2, 1]), ("v1", [3, 4, 5]), ("v2", [6, 7]), ("v3", [8, 0, 9])]
    records = [
        {"question_id": f"f{at}", "video_id": video, "question": "What changed?", "reasoning_chain": "zqxmark"}
        | {"options": list("uvwxyz"), "correct_answer": "F"}
        | {f"image_{n}": picture(shade) for n, shade in enumerate([*shades, 0, 0, 0][:5], start=1)}
        for at, (video, shades) in enumerate(rows)
    ]
    on_hub(hub, monkeypatch, "medframeqa", {"data/test-00000-of-00001.parquet": shard(records)}, {"test": 4})
    data = ingested({"source": "medframeqa", "max_rejected": 0.25})
    assert {name: data.shades(name) for name in data.items} == {"f0": [2, 1], "f1": [3, 4, 5], "f2": [6, 7]}
    assert list(data.rejects.values()) == ["a frame is missing between others"]
    assert (data.items["f0"]["options"], data.items["f0"]["answer"]) == (list("uvwxyz"), "F")
    assert data.items["f0"]["group"] == data.items["f1"]["group"] != data.items["f2"]["group"]
    assert "zqxmark" not in f"{data.items} {(OUT / 'manifest.json').read_text()}"


def test_a_benchmark_keeps_a_row_that_a_table_would_lose_and_notes_it(tmp_path):
    rows = [{"A": "x", "B": "y"}, {"A": "x", "B": "x"}, {"A": "x", "B": "nan"}, {"A": "#NAME?", "B": "y"}]
    shared = {"question": "Which?", "label": "A", "images": ["a.png"]}
    lines = "\n".join(json.dumps(shared | {"id": f"MM-{at}", "options": row}) for at, row in enumerate(rows))
    folder = on_disk(tmp_path / "copy", {"MM/test.jsonl": lines.encode(), "images/a.png": png(1)})
    data = ingested({"source": "medxpertqa", "path": folder})
    assert data.column("options") == [list(row.values()) for row in rows]
    placeholders, twice = data.manifest.card.notes[-2:]
    assert placeholders.startswith("In 2 of 4 items (MM/test.jsonl, row 2, 3), an option or the answer looks like")
    assert twice.startswith("In 1 of 4 items (MM/test.jsonl, row 1), the right option stands twice")


def medxpert_lines(*images):
    row = {"question": "Which?\nAnswer Choices: (A) x (B) None", "options": {"B": "None", "A": "x"}, "label": "B"}
    return "\n".join(json.dumps(row | {"id": f"MM-{names[0]}", "images": names}) for names in images).encode()


def test_medxpertqa_finds_images_in_its_archive_by_base_name(hub, monkeypatch):
    files = {
        "MM/dev.jsonl": medxpert_lines(["c.png"]),
        "MM/test.jsonl": medxpert_lines(["b.JPG", "a.jpeg"]),
        "Text/test.jsonl": b"{}",
        "images.zip": archive({"images/a.jpeg": png(1), "images/b.JPG": png(2), "images/more/c.png": png(3)}),
    }
    prefix = on_hub(hub, monkeypatch, "medxpertqa", files, {"dev": 1, "test": 1})
    sound = hub.routes[f"{prefix}MM/test.jsonl"]
    hub.routes[f"{prefix}MM/test.jsonl"] = (sound[0].replace(b'"label": "B"', b'"label": "A"'), sound[1])
    with pytest.raises(DownloadError, match=r"MM/test.jsonl of .* failed its checksum"):
        ingested({"source": "medxpertqa"})
    hub.routes[f"{prefix}MM/test.jsonl"] = sound
    data = ingested({"source": "medxpertqa"})
    assert [
        (item["split"], item["options"], item["answer"], data.shades(name)) for name, item in data.items.items()
    ] == [
        ("test", ["x", "None"], "B", [2, 1]),
        ("dev", ["x", "None"], "B", [3]),
    ]
    assert not [path for path in hub.asked if "Text" in path]


def test_no_member_of_an_archive_leads_outside_it(tmp_path):
    link = zipfile.ZipInfo("images/link.png")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    members = {"../up.png": png(1), "/root.png": png(1), link: "../x", "a/two.png": png(1), "b/two.png": png(2)}
    causes = {"up.png": "outside", "root.png": "outside", "link.png": "outside", "two.png": "different files"}
    causes |= {"../ok.png": "missing"}
    lines = medxpert_lines(*([name] for name in [*causes, "ok.png"]))
    folder = on_disk(tmp_path / "copy", {"MM/test.jsonl": lines, "images.zip": archive(members | {"ok.png": png(3)})})
    data = ingested({"source": "medxpertqa", "path": folder, "max_rejected": 1.0})
    assert [cause in data.rejects["test.jsonl", at] for at, cause in enumerate(causes.values())] == [True] * 5
    assert list(data.items) == ["MM-ok.png"]


def gut_vlm_files():
    answers = [{"question": "Which landmark? ", "answer": "N/A"}, {"question": "Any polyp?", "answer": "No"}]
    splits = {"train": [f"{UUID}_00000001.jpg"], "test": [f"{UUID}_00000002.jpg", "other.jpg"]}
    files = {gut_vlm.FILES[s]: json.dumps(dict.fromkeys(names, answers)).encode() for s, names in splits.items()}
    names = enumerate([*splits["train"], *splits["test"]], start=1)
    return files, {f"kvasir-dataset-v2/polyps/{name}": png(shade) for shade, name in names}


def test_gut_vlm_is_the_same_downloaded_or_unpacked(tmp_path, monkeypatch):
    annotations, images = gut_vlm_files()
    files = annotations | {"kvasir.zip": archive(images)}
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("MEDREPRO_CACHE", str(tmp_path / "cache"))
    with running(Files()) as server:
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in annotations.items()}
        urls = {name: f"{server.url}/{name}" for name in files}
        repin(monkeypatch, "gut-vlm", urls=urls, checksums=checksums, rows={"train": 2, "test": 4})
        for name, data in files.items():  # each is first served with one byte changed
            server.serve(f"/{name}", data.replace(b"N/A", b"N/a", 1).replace(b"IHDR", b"IHDr", 1))
            with pytest.raises(DownloadError, match=f"{name} failed its checksum"):
                ingested({"source": "gut-vlm"})
            server.serve(f"/{name}", data)
        data = ingested({"source": "gut-vlm"})
    assert ingested({"source": "gut-vlm"}).items == data.items  # with the server gone
    assert ingested({"source": "gut-vlm", "path": on_disk(tmp_path / "copy", annotations | images)}).items == data.items
    assert [(data.items[f"other-q0{n}"]["question"], data.items[f"other-q0{n}"]["answer"]) for n in (1, 2)] == [
        ("Which landmark?", "N/A"),
        ("Any polyp?", "no"),
    ]
    card = data.manifest.card
    assert (data.shades("other-q01"), card.test_images_in_train, card.test_groups_in_train) == ([3], 0, 1)


def test_the_real_gut_vlm_annotations():
    folder = Path(__file__).parents[2] / "shared/data/gut-vlm"
    if not folder.is_dir():
        pytest.skip("the Gut-VLM annotations are not beside the checkout")
    rows = list(gut_vlm.read(IngestSettings(source="gut-vlm", seed=0, local=True), folder))
    assert all(isinstance(row, Row) for row in rows)  # so no note says that a checksum or a count differs
    assert Counter(row.split for row in rows) == {"train": 17400, "test": 4392} == Source.named("gut-vlm").rows
    assert len({row.item_id for row in rows}) == len(rows)
    assert Counter(row.split for row in rows if row.answer == "N/A") == {"train": 3882, "test": 1134}
    videos = {row.case for row in rows if row.split == "train"}
    assert sum(row.case in videos for row in rows if row.split == "test") == 4 * 12
