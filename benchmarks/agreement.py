"""How far the models of a finished study gave the same text. Name one model once per engine, at temperature 0.

benchmarks/engines.yaml is such a study, and says how to run it.
"""

import polars as pl

from benchmarks.workloads import parser
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.study.protocols import read_params
from schemas.stagewise import Traces


def main() -> None:
    args = parser(__doc__, items=0).parse_args()

    def traces(model: str) -> pl.DataFrame:
        files = [
            args.study / paths.stagewise(args.dataset, model, s) / "traces.parquet" for s in ("trace", "intervene")
        ]
        return pl.concat(read_table(Traces, file) for file in files).drop("reply_keys")

    first, *others = read_params(args.study / paths.PARAMS).blocks["stagewise"].models
    expected = traces(first)
    for model in others:
        whole, answers = (
            len(expected.join(traces(model), on=["item_id", "condition", *columns]))
            for columns in (["visual", "knowledge", "reasoning", "answer"], ["answer"])
        )
        print(f"{model} against {first}, of {len(expected)} traces: {answers} same answers, {whole} same word for word")


if __name__ == "__main__":
    main()
