"""A reference trace for each tested item: written by the reference model, which never sees the answer, or imported."""

from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from schemas.data import in_sample_order
from schemas.replies import Replies
from schemas.results import REFERENCES
from schemas.stagewise import Drafts, ReferenceSettings
from stages import paths
from stages.stagewise.cases import read_cases
from stages.stagewise.gold import import_gold
from stages.stagewise.tracing import Trace, trace_rows
from stages.stagewise.writing import Job, write_traces


def run(dataset: str) -> None:
    settings = ReferenceSettings.read(paths.settings("reference", dataset))
    out = paths.stagewise(dataset, REFERENCES, "reference")
    cases = read_cases(dataset)
    in_split = [item_id for item_id, case in cases.items() if case.split == settings.split]
    if not in_split:
        splits = ", ".join(sorted({case.split for case in cases.values()}))
        raise MedreproError(f"stagewise.split is '{settings.split}', and {dataset} has only: {splits}.")
    tested = in_sample_order(in_split, settings.seed)[: settings.limit]

    verdicts: dict[str, bool | None] = {}
    if settings.writer:
        jobs = [Job(cases[item_id], "reference") for item_id in tested]
        traces = write_traces(settings.writer, jobs, out / "replies.parquet")
    else:
        imported, verdicts = import_gold(paths.link("gold", dataset).resolve(), dataset, cases, settings.split)
        traces = {(item_id, "reference"): imported.get(item_id, Trace("absent")) for item_id in tested}
        write_table(Replies, [], out / "replies.parquet")
    rows = [row | {"imported_verdict": verdicts.get(str(row["item_id"]))} for row in trace_rows(traces)]
    write_table(Drafts, rows, out / "drafts.parquet")
