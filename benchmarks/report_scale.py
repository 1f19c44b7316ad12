"""How long `score` and `render` take, and how much memory, on a synthetic stage-wise study of the paper's size."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image
from tabulate import tabulate

from medrepro.files.hashing import digest
from medrepro.files.tables import write_table
from medrepro.images import pixel_digest, save_png
from medrepro.pipeline import paths
from medrepro.pipeline.evidence import Number, Observation, write_evidence
from medrepro.study.protocols import parse_params
from medrepro.study.settings import resolved_models, stage_settings
from schemas.data import Items, Manifest, Source
from schemas.results import REFERENCES
from schemas.stagewise import Traces
from stages.stagewise.measures import ISOLATED_IN, measures
from stages.stagewise.rulings import Ruling, write_verdicts
from stages.stagewise.tracing import Trace, trace_rows

ITEMS = {"first": 451, "second": 3000, "third": 2000, "fourth": 1580}  # 7,031 in all
MODELS = [f"model-{number:02}" for number in range(1, 12)]
RUNS = ["rep-v", "rep-k", "rep-vk"]
JUDGE = "judge (judge)"
PICTURES = 150  # per data set: more than the examples draw. Clusters have two questions each, whatever they show.
WORDS = ["the", "left", "lower", "lobe", "shows", "an", "opacity", "with", "no", "effusion", "which", "suggests"]


def clusters_of(dataset: str, scale: float) -> dict[str, str]:
    return {f"{dataset}-{at // 2}-{at % 2}": f"{dataset}-{at // 2}" for at in range(round(ITEMS[dataset] * scale))}


def write_data(dataset: str, ids: list[str], random: Random) -> None:
    folder, names = paths.DATA / dataset, []
    (folder / "images").mkdir(parents=True)
    for _ in range(PICTURES):
        noise = np.frombuffer(random.randbytes(24 * 24 * 3), dtype=np.uint8).reshape(24, 24, 3)
        image = Image.fromarray(noise).resize((768, 768), Image.Resampling.BICUBIC)
        names.append(f"images/{pixel_digest(image)}.png")
        save_png(image, folder / names[-1])
    same = {"split": "test", "hub_row": None, "options": None, "answer": "yes", "kind": "yes_no"}
    rows = (
        same
        | {"item_id": i, "question": f"Is finding {i} present?", "images": [names[at // 2 % PICTURES]], "group": i[:-2]}
        for at, i in enumerate(ids)
    )
    write_table(Items, rows, folder / "items.parquet")
    Manifest(
        dataset=dataset,
        source="table",
        terms=Source.named("table").model_copy(update={"redistributable": True}),
        local=True,
        content_hash=digest(dataset),
        source_rows=len(ids),
        items={"test": len(ids)},
        unsampled=0,
        rejects=0,
        images=PICTURES,
    ).write(folder / "manifest.json")


def invented_trace(random: Random) -> Trace:
    """About 1,200 characters."""
    visual, knowledge, reasoning = (" ".join(random.choices(WORDS, k=70)) for _ in range(3))
    return Trace(
        "ok",
        visual=visual,
        knowledge=knowledge,
        reasoning=reasoning,
        answer="yes",
        reply_keys=[random.randbytes(32).hex()],
    )


def write_runs(dataset: str, scale: float) -> None:
    """The first model's. Each other model has the same rows, moved round to other items."""
    model = MODELS[0]
    clusters, random = clusters_of(dataset, scale), Random(f"{dataset}/{model}")
    traces = {(i, run): invented_trace(random) for i in clusters for run in ("baseline", *RUNS)}
    rulings, skill = {}, 0.55
    for (i, run), trace in traces.items():
        right = random.random() < skill + 0.15 * (run != "baseline")
        verdict = Ruling("ok", right, "an invented verdict", [*trace.reply_keys, random.randbytes(32).hex()])
        rulings[i, run, "answer"] = verdict
        for stage in (stage for stage, where in ISOLATED_IN.items() if where == run):
            rulings[i, run, stage] = replace(verdict, label=random.random() > skill + 0.2 * (stage != "visual"))
    for stage, runs in {"trace": ["baseline"], "intervene": RUNS}.items():
        rows = trace_rows({key: trace for key, trace in traces.items() if key[1] in runs})
        write_table(Traces, rows, paths.stagewise(dataset, model, stage) / "traces.parquet")
    write_verdicts(rulings, paths.stagewise(dataset, model, "judge") / "verdicts.parquet")
    write_evidence(measures(RUNS, traces, rulings), clusters, JUDGE, paths.stagewise(dataset, model, "judge"))
    ids, home = list(clusters), paths.stagewise(dataset, model, "judge").parent
    for file in sorted(home.rglob("*.parquet")):
        table, about = pl.read_parquet(file), {"medrepro": pl.read_parquet_metadata(file)["medrepro"]}
        order = [name for name in ("condition", "metric") if "metric" in table] + ["item_id"]
        for shift, other in enumerate(MODELS[1:], start=1):
            moved = table.with_columns(pl.col("item_id").replace(ids, ids[2 * shift :] + ids[: 2 * shift]))
            if "cluster" in table:
                moved = moved.with_columns(cluster=pl.col("item_id").str.head(-2), model=pl.lit(other))
            target = home.with_name(other) / file.relative_to(home)
            moved.sort(order, maintain_order=True).write_parquet(
                target, metadata=about, row_group_size=5000, mkdir=True
            )


def write_dataset(dataset: str, scale: float) -> None:
    clusters, random = clusters_of(dataset, scale), Random(dataset)
    write_data(dataset, list(clusters), random)
    out, kept = paths.stagewise(dataset, REFERENCES, "filter"), dict.fromkeys(clusters, Observation("ok", 1))
    write_table(Traces, trace_rows({(i, "reference"): invented_trace(random) for i in clusters}), out / "kept.parquet")
    funnel = [Number("funnel", step, kept) for step in ("generated", "well_formed", "correct", "kept")]
    write_evidence(funnel, clusters, JUDGE, out)


def write_study(folder: Path, scale: float) -> None:
    """Other processes write the tables, which keeps their memory out of the peaks."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), os.chdir, (folder,)) as pool:
        jobs = [pool.submit(write_dataset, dataset, scale) for dataset in ITEMS]
        for job in jobs + [
            pool.submit(write_runs, dataset, scale) for dataset in sorted(ITEMS, key=ITEMS.__getitem__)[::-1]
        ]:
            job.result()
    entry = {"engine": "transformers", "revision": "a" * 40}
    study = {"models": MODELS, "datasets": list(ITEMS), "reference": "judge", "judge": "judge"}
    entries = {name: entry | {"id": name} for name in [*MODELS, "judge"]}
    params = parse_params(
        {"datasets": {name: {"source": "vqa-rad"} for name in ITEMS}, "models": entries, "stagewise": study}
    )
    for path, settings in stage_settings(params, resolved_models(params)).items():
        settings.write(folder / path)


def timed(stage: str, folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock and on the processor, and peak memory in MB, of the stage's own process."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-m", "medrepro", "stage", stage], cwd=folder, env=environment) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{stage} failed")
    peak = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, peak


def measure(scale: float, folder: Path) -> list[list[object]]:
    folder.mkdir(parents=True)
    write_study(folder, scale)
    items = round(scale * sum(ITEMS.values()))
    score, _, render = (timed(stage, folder) for stage in ("score", "compare", "render"))
    both = score[0] + render[0], score[1] + render[1], max(score[2], render[2])
    page = (folder / paths.REPORT / "index.html").stat().st_size / 1e6
    return [[items, "score", *score], [items, "render", *render, page], [items, "both", *both]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=float, nargs="+", default=[1, 10], help="multiples of the paper's 7,031 items")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the studies and their reports")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        home = (arguments.keep or Path(scratch)).resolve()
        lines = [line for scale in arguments.scales for line in measure(scale, home / f"{scale:g}x")]
    print(tabulate(lines, ["Items", "Stage", "Seconds", "CPU seconds", "Peak MB", "Page MB"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
