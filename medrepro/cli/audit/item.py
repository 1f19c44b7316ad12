"""One item on its way to a number: its row in the data set, its calls, and what each stage made of them."""

import json
from difflib import get_close_matches
from typing import Any

import polars as pl

from medrepro.cli.audit.chain import Chain, Record, reply_keys
from medrepro.errors import MedreproError
from medrepro.provenance.numbers import run_of
from medrepro.provenance.tables import reading, scan
from schemas.replies import Replies
from schemas.results import Evidence

_BULKY = (pl.Binary, pl.List(pl.Float64))  # hidden states, and values per token


def item_record(chain: Chain, item: str) -> Record:
    evidence = {file: rows.filter("counted", item_id=item) for file, rows in chain.again.evidence.items()}
    evidence = {file: rows for file, rows in evidence.items() if len(rows)}
    if not evidence:
        raise MedreproError(f"The item {item!r} is not among this number's. {_hint(chain, item)}")
    keys = {key for rows in evidence.values() for key in reply_keys(rows)}
    # Data sets may share an id, so a mean's other runs are left out, and so is an adapter's training.
    upstream = chain.lock.upstream(filter(None, map(chain.lock.writer, evidence)))
    training = chain.lock.upstream(stage for stage in upstream if stage.name.startswith("finetune@"))
    stages = {stage.name for stage in upstream if stage not in training}
    stages |= {f"ingest@{run_of(file).dataset}" for file in evidence}

    calls, rows = [], []
    for file, table in chain.tables.items():
        if table["stage"] not in stages or table.get("table") == Evidence.__name__:
            continue
        place = {"stage": table["stage"], "path": file}
        for row in _rows(file, item):
            if table.get("table") == Replies.__name__:
                parsed = {name: json.loads(row[name]) for name in ("model", "request")}
                calls.append(place | {"behind": row["key"] in keys} | row | parsed)
            else:
                own = row.get("reply_keys") or ([row["key"]] if "key" in row else [])
                rows.append(place | {"behind": keys.issuperset(own), "table": table.get("table"), "row": row})
    columns = ["condition", "metric", "part", "cluster", "status", "truth", "value", "reply_keys"]
    return {
        "item_id": item,
        "evidence": [{"path": file} | row for file, own in evidence.items() for row in own.select(columns).to_dicts()],
        "calls": calls,
        "rows": rows,
    }


def _rows(file: str, item: str) -> list[dict[str, Any]]:
    with reading(file):
        schema = scan(file).collect_schema()
        if "item_id" not in schema:
            return []
        columns = [name for name, dtype in schema.items() if dtype not in _BULKY and name != "item_id"]
        return scan(file).filter(item_id=item).select(columns).collect().to_dicts()


def _hint(chain: Chain, item: str) -> str:
    ids = sorted({i for rows in chain.again.evidence.values() for i in rows.filter("counted")["item_id"]})
    if not ids:
        return "It counts no item."
    near = get_close_matches(item, ids, n=1, cutoff=0)[0]
    return f"The nearest is {near!r}; {next(iter(chain.again.evidence))} lists them."
