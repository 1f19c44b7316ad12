"""The baseline: the model's own trace on each kept item."""

from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import read_cases
from schemas.stagewise import Traces, WriterSettings
from stages.stagewise.tracing import kept_references, trace_rows
from stages.stagewise.writing import Job, write_traces


def run(dataset: str, model: str) -> None:
    settings = WriterSettings.read(paths.settings("trace", model))
    out = paths.stagewise(dataset, model, "trace")
    cases = read_cases(dataset)
    jobs = [Job(cases[item_id], "baseline") for item_id in kept_references(dataset)]
    write_table(Traces, trace_rows(write_traces(settings, jobs, out / "replies.parquet")), out / "traces.parquet")
