"""A reference trace for each tested item: written by the reference model, which never sees the answer, or imported."""

from collections.abc import Mapping
from pathlib import Path

from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case, read_cases, split_of
from schemas.replies import Replies
from schemas.results import REFERENCES
from schemas.stagewise import Drafts, ReferenceSettings, Wordings
from stages.stagewise.gold import Gold, import_gold
from stages.stagewise.tracing import Trace, trace_rows
from stages.stagewise.writing import Job, write_traces


def run(dataset: str) -> None:
    settings = ReferenceSettings.read(paths.settings("reference", dataset))
    out = paths.stagewise(dataset, REFERENCES, "reference")
    cases = read_cases(dataset)
    in_split = split_of(cases, settings.split, settings.seed, key="stagewise.split", dataset=dataset)
    tested = [case.item_id for case in in_split[: settings.limit]]
    write_references(settings, dataset, cases, tested, paths.link("gold", dataset), out, key="stagewise")


def write_references(
    settings: ReferenceSettings,
    dataset: str,
    cases: Mapping[str, Case],
    ids: list[str],
    gold: Path,
    out: Path,
    key: str,
) -> None:
    """Generate or import the references of `ids`. `key` is the block of params.yaml that asks for them."""
    imported: dict[str, Gold] = {}
    if settings.writer:
        jobs = [Job(cases[item_id], "reference") for item_id in ids]
        traces = write_traces(settings.writer, jobs, out / "replies.parquet")
    else:
        imported = import_gold(gold.resolve(), dataset, cases, settings.split, key)
        traces = {(i, "reference"): imported[i].trace if i in imported else Trace("absent") for i in ids}
        write_table(Replies, [], out / "replies.parquet")
    verdicts = {item_id: each.verdict for item_id, each in imported.items()}
    rows = [row | {"imported_verdict": verdicts.get(str(row["item_id"]))} for row in trace_rows(traces)]
    write_table(Drafts, rows, out / "drafts.parquet")
    write_table(Wordings, (imported[i].wording for i in ids if i in imported), out / "wordings.parquet")
