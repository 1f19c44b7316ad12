"""A pack's numbers are derived again from its replies, and whatever is wrong with a pack is said."""

import hashlib
import re
import shutil
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED

import polars as pl
import pytest

from medrepro.calls.prompts import Prompts
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.hashing import digest
from medrepro.files.resources import PACKAGES
from medrepro.packs import archive, comparison, portable, rewording
from tests.packs import edited, holding, in_process, medrepro, members, packed, replayed, write_ward
from tests.scripted import number_of, plausible, text_of
from tests.shortcuts import few_draws
from tests.study import ROOT, Study, entry, release_rows, write_release
from tests.test_detection import Model, rows

JUDGE, TRACE = (f"runs/stagewise/rad/small/{stage}/replies.parquet" for stage in ("judge", "trace"))
FIRST = (pl.col("item_id") == "qid-0001") & pl.col("step").str.starts_with("baseline")


@pytest.fixture(autouse=True)
def as_when_packed(monkeypatch):
    few_draws(monkeypatch)


def script(call):
    """One trace's call fails, and the judge cannot be read on another."""
    request = call.request
    if request.role == "rep-v" and number_of(request) == 2:
        return OSError("down")
    if request.role == "judge" and number_of(request) == 3 and "<candidate>" in text_of(request):
        return "No idea."
    return plausible(call)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """Of a local model, a served judge and an unpinned reference, none of which can be reached afterwards."""
    folder = tmp_path_factory.mktemp("pack")
    study, weights = Study(folder), folder / "weights"
    write_release(study.source, release_rows(4))
    weights.mkdir()
    (weights / "model.safetensors").write_text("invented")
    study.params["models"] = {
        "small": {"engine": "transformers", "id": str(weights)},
        "big": {"engine": "transformers", "id": "example/big"},
        "examiner": {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/hush", "api_key_env": "HUSH"},
    }
    study.params["datasets"]["rad"]["path"] = str(study.source)
    study.params["max_failed"], study.script = 0.5, script
    with in_process() as patch:
        patch.chdir(study.folder)
        patch.setenv("HUSH", "hush")
        patch.setattr("medrepro.pipeline.calling.load_engine", study.load_engine)
        few_draws(patch)
        patch.setattr("medrepro.engines.pins.download", lambda *_: folder / ("c" * 40))
        study.run()
        for name in ("pack.zip", "again.zip"):
            packed(folder / name)
    for gone in (weights, study.source):
        shutil.rmtree(gone)
    return folder / "pack.zip"


def test_the_same_study_gives_the_same_bytes_and_names_no_machine(pack):
    assert pack.read_bytes() == pack.with_name("again.zip").read_bytes()
    assert [holding(pack, text) for text in (pack.parent.name, "hush", "HUSH", "127.0.0.1")] == [set()] * 4
    assert "pack.json" in holding(pack, "c" * 40)


def test_every_table_comes_out_as_it_was_and_failed_calls_as_failed(pack, tmp_path, capsys):
    assert replayed(pack, tmp_path) is None
    original = pack.with_name("my stüdy")
    tables = [path.relative_to(original) for path in original.glob("artifacts/**/*.parquet")]
    assert [name for name in tables if (tmp_path / name).read_bytes() != (original / name).read_bytes()] == []
    numbers = pl.read_parquet(tmp_path / "artifacts/metrics.parquet")
    assert f"{len(numbers)} of {len(numbers)} numbers match.\n" in capsys.readouterr().out
    assert numbers.filter(condition="rep-v", metric="accuracy", dataset="rad")["n", "n_failed"].rows() == [(3, 1)]
    assert numbers.filter(metric="h_v", dataset="rad")["n", "n_failed"].rows() == [(3, 1)]


def rewritten(change):
    return lambda table: table.with_columns(text=pl.when(FIRST).then(change).otherwise("text"))


def test_an_edited_verdict_changes_its_numbers(pack, tmp_path, capsys):
    flipped = pl.col("text").str.replace_many({": 0": ": 1", ": 1": ": 0"})
    file = edited(pack, tmp_path / "p.zip", {JUDGE: rewritten(flipped)})
    assert "of its numbers came out differently" in replayed(file, tmp_path / "out")
    found = re.search(
        r"differs: stagewise/small/rad/baseline/accuracy: value (\S+) packed, ([\d.]+)", capsys.readouterr().out
    )
    assert abs(float(found[1]) - float(found[2])) == 0.25


def test_an_edited_trace_is_caught_though_its_verdict_stands(pack, tmp_path, capsys):
    file = edited(pack, tmp_path / "p.zip", {TRACE: rewritten(pl.col("text") + " or not")})
    assert "answer other requests than the same code makes now" in replayed(file, tmp_path / "out")
    out = capsys.readouterr().out
    assert "reworded: stagewise/rad/small/judge/replies.parquet: 1 of" in out
    assert "differs" not in out


def as_released(file, target, **manifest):
    """As version 0.1.0 would have packed it, or a forger who knows that: the salt covers only params and numbers."""
    inside = members(file)
    salt = digest(inside["params.json"].decode(), hashlib.sha256(inside["metrics.parquet"]).hexdigest())
    return edited(file, target, {}, **{"code": "0" * 64, "salt": salt} | manifest)


@pytest.fixture(params=["same prompts", "other prompts"])
def prompts(request, monkeypatch):
    if request.param == "other prompts":
        fill = Prompts.__call__
        monkeypatch.setattr(Prompts, "__call__", lambda *some, **values: f"In other words: {fill(*some, **values)}")
        pieces = {*rewording.template_pieces(), "In other words:"}
        monkeypatch.setattr("medrepro.packs.recorded.template_pieces", lambda: pieces)
    return request.param


@pytest.mark.usefixtures("prompts")
@pytest.mark.parametrize(
    "change",
    [pl.col("text") + " or not", pl.col("text").str.replace("sound visual text", "visual text, sound")],
    ids=["answer", "stage"],
)
def test_an_edited_trace_fails_whatever_the_version(pack, tmp_path, change):
    file = as_released(edited(pack, tmp_path / "p.zip", {TRACE: rewritten(change)}), tmp_path / "q.zip")
    assert "of its requests quote other replies or items than it holds" in replayed(file, tmp_path / "out")


@pytest.mark.usefixtures("prompts")
def test_an_honest_pack_of_another_version_passes(pack, tmp_path):
    assert replayed(as_released(pack, tmp_path / "p.zip"), tmp_path / "out") is None


def test_an_edit_of_every_trace_fails_and_so_does_one_that_is_carried_into_the_judges_request(pack, tmp_path):
    every = {TRACE: lambda table: table.with_columns(pl.col("text") + " perhaps")}
    file = as_released(edited(pack, tmp_path / "p.zip", every), tmp_path / "q.zip")
    assert "quote other replies" in replayed(file, tmp_path / "out")

    quoted = pl.col("request").str.replace("</predicted_answer>", " or not</predicted_answer>")
    both = {
        TRACE: rewritten(pl.col("text") + " or not"),
        JUDGE: lambda table: table.with_columns(request=pl.when(FIRST).then(quoted).otherwise("request")),
    }
    file = as_released(edited(pack, tmp_path / "p.zip", both), tmp_path / "q.zip")
    assert "1 replies in stagewise/rad/small/judge/replies.parquet are not under" in replayed(file, tmp_path / "other")


@pytest.mark.parametrize(
    "changes",
    [
        {JUDGE: lambda table: table.with_columns(pl.col("text").str.replace("scripted", "a better reason"))},
        {"metrics.parquet": lambda table: table.head(-1)},
        {"metrics.parquet": lambda table: table.with_columns(judge=pl.lit("a panel of three"))},
    ],
    ids=["a reply that nothing quotes", "a number left out", "a column that is not derived"],
)
def test_an_edit_that_moves_no_number_fails(pack, tmp_path, changes):
    file = edited(pack, tmp_path / "p.zip", changes, code="0" * 64)
    assert "are not those that were packed" in replayed(file, tmp_path / "out")


def test_an_edit_fails_under_own_prompts_that_are_not_run(study, tmp_path):
    ours = (ROOT / "medrepro/judges/prompts/answer.j2").read_text()
    write_text(Path("prompts/judges/answer.j2"), f"Be strict. {ours.replace('the', 'a')}")
    study.run()
    honest = packed(tmp_path / "honest.zip")
    assert replayed(honest, tmp_path / "honest") is None
    file = edited(honest, tmp_path / "p.zip", {TRACE: rewritten(pl.col("text") + " or not")})
    assert "1 of its requests quote other" in replayed(as_released(file, tmp_path / "q.zip"), tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "turn"),
    [
        (lambda table: table.filter(~FIRST), 0),
        (rewritten(pl.lit("Ill formed, so it is asked for again.")), 1),
        (lambda table: table.with_columns(pl.col("request").str.replace('"attempt": 0', '"attempt": 1')), 0),
    ],
)
def test_a_missing_reply_stops_the_replay_whatever_max_failed_allows(pack, tmp_path, change, turn):
    with pytest.raises(
        MedreproError, match=rf"trace@rad-small .* no reply for item qid-0001 \(baseline, turn {turn}\)"
    ):
        replayed(edited(pack, tmp_path / "p.zip", {TRACE: change}), tmp_path / "out")
    assert not (tmp_path / "out/artifacts/metrics.parquet").exists()


def with_params(change):
    return {"changes": {"params.json": change}}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"changes": {}, "format_version": 3, "new": 1}, "format version 3, and this medrepro reads 2"),
        ({"changes": {TRACE: b"x"}, "listed": False}, "does not have the hash"),
        ({"changes": {TRACE: None}, "listed": False}, "replies.parquet' is missing"),
        ({"changes": {"pack.json": b"[1"}}, "pack.json cannot be read"),
        ({"changes": {"params.json": b"[1"}}, "cannot be used"),
        ({"changes": {"runs/a/b": b""}, "listed": False}, "does not belong"),
        *(
            ({"changes": {name: b"x"}}, "does not belong")
            for name in ("runs/../../../x", "../x", "data/a/..\\x", "stages/score.py", "dvc.yaml")
        ),
        ({"changes": {"data/rad/zeros": bytes(2**25)}, "method": ZIP_DEFLATED}, "200 times its own size"),
        ({"changes": {}, "method": ZIP_BZIP2}, "another method"),
        ({"changes": {}, "models": {}}, "name different data sets or models"),
        (with_params(lambda p: p["datasets"].update({"../x": {"source": "table"}})), "rename '../x'"),
        (with_params(lambda p: p["datasets"]["rad"].update(source="../../params")), "unknown name"),
        (with_params(lambda p: p["stagewise"].update(gold={"rad": __file__})), "stagewise.gold.rad is missing"),
        (
            {"changes": {"data/rad/items.parquet": lambda table: table.with_columns(images=pl.lit([__file__]))}},
            "names an image that is not in it",
        ),
        (
            {"changes": {"data/rad/items.parquet": lambda table: table.with_columns(group=pl.lit("g"))}},
            "another data set",
        ),
    ],
)
def test_a_bad_pack_is_refused_in_one_line_and_leaves_nothing(pack, tmp_path, edit, message):
    file = edited(pack, tmp_path / "p.zip", **edit)
    with pytest.raises(MedreproError, match=re.escape(message)) as refusal:
        replayed(file, tmp_path / "out")
    assert "\n" not in str(refusal.value)
    assert {path.name for path in tmp_path.rglob("*")} - {"out"} == {"p.zip"}


def test_replies_are_not_credited_to_another_model(pack, tmp_path):
    file = edited(pack, tmp_path / "p.zip", **with_params(lambda p: p["models"]["examiner"].update(version="2")))
    with pytest.raises(MedreproError, match="are not those of examiner"):
        replayed(file, tmp_path / "out")


def test_limits_a_cut_file_and_a_folder_in_use(pack, tmp_path, monkeypatch):
    (tmp_path / "cut.zip").write_bytes(pack.read_bytes()[:-100])
    with pytest.raises(MedreproError, match="cut short"):
        replayed(tmp_path / "cut.zip", tmp_path / "out")
    with pytest.raises(MedreproError, match="new or empty"):
        replayed(pack, tmp_path)
    for limit, message in {"MAX_BYTES": "GiB", "MAX_MEMBERS": "more than 5 files"}.items():
        monkeypatch.setattr(archive, limit, 5)
        with pytest.raises(MedreproError, match=message):
            replayed(pack, tmp_path / "out")


def test_the_probe_is_trained_again_and_no_verdict_serves_another_pair(study, tmp_path, monkeypatch):
    write_release(study.source, rows())
    study.params["models"]["nli"] = entry("nli", engine="nli")
    probe = {"width": 8, "heads": 2, "rate": 0.02, "epochs": 2, "folds": 2}
    study.only("detection", judge="examiner", nli="nli", generation={"samples": 2}, probe=probe)
    study.detection["detectors"], study.script = ["vase", "rextrust"], Model()
    study.run()
    file, weights = packed(tmp_path / "p.zip"), "artifacts/runs/detection/rad/small/detect/probe.safetensors"
    assert not [name for name in members(file) if "probe" in name]
    monkeypatch.setattr("medrepro.detectors.distortion.distort", lambda *_: pytest.fail("an image was distorted"))
    assert replayed(file, tmp_path / "out") is None
    assert (tmp_path / "out" / weights).read_bytes() == (study.folder / weights).read_bytes()

    another = pl.when(turn=1).then(pl.col("request").str.replace("finding", "sign")).otherwise("request")
    change = {"runs/detection/rad/small/detect/replies.parquet": lambda table: table.with_columns(request=another)}
    with pytest.raises(MedreproError, match=r"no reply for item .* \(vase, turn 1\)"):
        replayed(edited(file, tmp_path / "q.zip", change), tmp_path / "other")


def test_only_the_probes_numbers_may_drift():
    def table(**numbers):
        counts = {"ci_low": 0.1, "ci_high": 0.9, "n_failed": 0, "n_unreadable": 0, "n_clusters": 5}
        return pl.DataFrame(
            [{"id": i, "condition": i[:-1], "value": value, "n": n, **counts} for i, (value, n) in numbers.items()]
        )

    names = ["vase1", "vase2", "vase3", "vase4", "rextrust1", "rextrust2", "rextrust3"]
    derived = table(
        vase1=(0.5 + 1e-12, 9),
        vase2=(0.505, 9),
        vase3=(None, 9),
        rextrust1=(0.505, 9),
        rextrust2=(0.52, 9),
        rextrust3=(0.5, 8),
    )
    found = comparison.compare(table(**dict.fromkeys(names, (0.5, 9))), derived)
    assert (found.equal, list(found.close)) == (1, ["rextrust1"])
    assert list(found.different) == ["vase2", "vase3", "vase4", "rextrust2", "rextrust3"]


def test_a_protocol_that_is_newer_than_the_pack_runs_nothing(pack, tmp_path):
    file = edited(pack, tmp_path / "p.zip", {"params.json": lambda params: params.pop("traps")})
    assert portable.unpacked_params(members(file)["params.json"]).traps.datasets == []


def test_a_pack_of_version_1_replays_with_every_prompt_changed_and_nothing_from_the_current_folder(tmp_path):
    installed, here = tmp_path / "installed", tmp_path / "hére"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, installed / name, ignore=shutil.ignore_patterns("out", "private"))
    for prompt in [*installed.glob("stages/**/*.j2"), *installed.glob("medrepro/**/*.j2")]:
        prompt.write_text(f"In other words: {prompt.read_text()}")
    for name in ("stages/__init__.py", "medrepro/__init__.py", "polars.py", "dvc.yaml", "params.yaml"):
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text("raise SystemExit('from the current folder')")
    write_ward(here / "mine")
    words = ["replay", ROOT / "tests/data/pack-1.zip", "out", "--data", "ward=mine/ward.csv"]
    done = medrepro(*words, cwd=here, installed=installed, PYTHONPATH=".")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("79 of 79 numbers match.")
    reworded = set(re.findall(r"reworded: \w+/\w+/\w+/(\w+)", done.stdout))
    assert reworded >= {"reference", "filter", "trace", "intervene", "judge", "sample", "label", "traps"}
    assert "ward" in (here / "out/reports/out/index.html").read_text()
