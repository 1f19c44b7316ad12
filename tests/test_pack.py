"""What a pack holds of data that may not be redistributed, and what its replay asks for."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.packs import sealing
from schemas.data import Manifest
from tests.medvh_tree import build_tree
from tests.packs import edited, holding, members, packed, replayed, write_ward
from tests.scripted import text_of
from tests.study import release_rows, write_release

MARK = "zqxmark"
LICENCE = "physionet-credentialed-1.5.0"


def refused(message, *arguments):
    with pytest.raises(MedreproError, match=re.escape(message)):
        replayed(*arguments)


@pytest.fixture
def echoing(study):
    study.script = lambda call: text_of(call.request)
    return study


def test_a_table_stays_out_and_only_the_same_rows_open_its_replies(echoing, tmp_path, capsys):
    ward, out = write_ward(tmp_path / "ward", MARK), tmp_path / "out"
    echoing.params["datasets"] = {"rad": {"source": "table", "path": str(ward)}}
    echoing.only("traps", tasks=["fcj"])
    echoing.run()
    file = packed(tmp_path / "p.zip")
    assert set(members(file)) == {
        *("pack.json", "params.json", "metrics.parquet", "ro-crate-metadata.json"),
        "runs/traps/rad/small/traps/replies.parquet.sealed",
    }
    assert holding(file, MARK) == set()
    assert holding(file, Manifest.read(Path("artifacts/data/rad/manifest.json")).content_hash) == {"pack.json"}
    assert file.read_bytes() == packed(tmp_path / "again.zip").read_bytes()
    assert "private" not in capsys.readouterr().out

    pointed = edited(file, tmp_path / "q.zip", {"params.json": lambda p: p["datasets"]["rad"].update(path=str(ward))})
    refused("with --data rad=PATH", pointed, out)
    other = f"rad={write_ward(tmp_path / 'other')}"
    refused("Your copy of rad has the content hash", file, out, "--data", other)
    assert replayed(file, out, "--data", f"rad={ward}") is None

    private = packed(tmp_path / "private.zip", "--private")
    assert "This is a private copy: rad" in capsys.readouterr().out
    assert holding(private, MARK) >= {"data/rad/items.parquet", "runs/traps/rad/small/traps/replies.parquet"}
    assert json.loads(members(private)["pack.json"])["private"]
    refused("no use for a path as datasets.rad.path", private, tmp_path / "new", "--data", other)


def test_a_seal_holds_against_other_rows_and_moved_or_lost_pieces(study, tmp_path, monkeypatch):
    monkeypatch.setattr(sealing, "_PIECE", 4)
    study.params["datasets"]["few"] = study.params["datasets"]["rad"] | {"limit": 9}
    study.ingest()
    seal, other = (sealing.Seal([Path("artifacts/data", name)], "ab" * 32) for name in ("rad", "few"))
    file = tmp_path / "file"
    file.write_bytes(b"twelve bytes")
    one, two, three = seal.sealed(file, "name")

    def opened(by, name, *pieces):
        file.write_bytes(b"".join(pieces))
        return b"".join(by.opened(file, name))

    assert opened(seal, "name", one, two, three) == b"twelve bytes"
    for attempt in [
        (other, "name", one, two, three),
        (seal, "other", one, two, three),
        (seal, "name", two, one, three),
        (seal, "name", one, two),
    ]:
        with pytest.raises(MedreproError, match="does not open"):
            opened(*attempt)


def test_credentialed_replies_leave_only_when_asked_and_a_labeller_never(echoing, tmp_path, capsys):
    tree, out = build_tree(tmp_path / "medvh", "github", marker=MARK), tmp_path / "out"
    labeller, positives = tmp_path / "mine.py", tmp_path / "positives.csv"
    labeller.write_text("def label(report):\n    return ['Edema']\n")
    positives.write_text("src_img,labels\n" + "".join(f"{MARK}report-{number},Edema\n" for number in range(4)))
    write_release(echoing.source, release_rows(2))
    echoing.params["datasets"]["m"], echoing.params["row_remote"] = tree.entry | {"tasks": ["report"]}, "private"
    own = {"labeller": str(labeller), "positives": {"m": str(positives)}}
    echoing.only("traps", datasets=["rad", "m"], tasks=["fcj", "report"], **own)
    echoing.run()
    mine = ["--path", f"traps.labeller={labeller}"]

    file = packed(tmp_path / "withheld.zip")
    assert not [name for name in members(file) if "/m/" in name]
    assert "unchecked, as it holds no replies for m" in replayed(file, tmp_path / "partly", *mine)
    assert "differs" not in capsys.readouterr().out

    sealed = packed(tmp_path / "sealed.zip", "--seal-credentialed")
    assert "files/m/positives-m/positives.csv.sealed" in members(sealed)
    for text in (MARK, "def label", tmp_path.name, f'"accept": "{LICENCE}'):
        assert holding(file, text) == holding(sealed, text) == set()
    mine += ["--data", f"m={tree.entry['path']}"]
    refused("--path datasets.m.image_roots.SLAKE=PATH", sealed, out, *mine)
    for source, root in tree.entry["image_roots"].items():
        mine += ["--path", f"datasets.m.image_roots.{source}={root}"]
    refused(f"To replay this pack, read its data's terms and add --accept {LICENCE}", sealed, out, *mine)
    mine += ["--accept", LICENCE]
    refused("with --path traps.labeller=PATH", sealed, out, *mine[2:])
    (tmp_path / "another.py").write_text("raise SystemExit('it ran')")
    refused("not the file that the study had", sealed, out, *mine[2:], "--path", "traps.labeller=../another.py")
    assert replayed(sealed, out, *mine) is None


def test_the_dicom_sample_is_rebuilt_unasked(echoing, tmp_path):
    echoing.params["datasets"] = {"rad": {"source": "dicom-sample", "limit": 1}}
    echoing.only("traps", tasks=["fcj"])
    echoing.run()
    file = packed(tmp_path / "p.zip")
    assert not [name for name in members(file) if name.startswith("data/")]
    assert replayed(file, tmp_path / "out") is None


def test_no_other_file_is_overwritten(study):
    study.save()
    with pytest.raises(MedreproError, match="is in the way"):
        packed("params.yaml")


@pytest.mark.parametrize("name", ["mine.pack", "out/a [1].zip", "#!*"])
def test_git_takes_no_private_pack_whatever_its_name(echoing, tmp_path, name):
    echoing.params["datasets"] = {"rad": {"source": "table", "path": str(write_ward(tmp_path / "ward"))}}
    echoing.only("traps", tasks=["fcj"])
    echoing.run()
    subprocess.run(["git", "init", "--quiet"], check=True)
    packed(Path(name), "--private")
    packed(Path("public.pack"))
    subprocess.run(["git", "add", "--all"], check=True)
    added = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")
    assert (Path(name).is_file(), name in added, "public.pack" in added) == (True, False, True)
    with pytest.raises(MedreproError, match=r"git tracks public\.pack"):
        packed(Path("public.pack"), "--private")
