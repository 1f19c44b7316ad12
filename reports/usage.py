"""The calls that a study's records hold: how many, their tokens and cost, and those that a provider refused."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from medrepro.engines.entry import Model, Price, amount
from medrepro.engines.served_errors import REFUSED
from medrepro.files.tables import read_columns
from reports.claims import counted
from reports.page import Cell, Grid, Section
from schemas.replies import Replies

_COLUMNS = ["key", "model", "text", "error", "prompt_tokens", "reply_tokens"]
_TELLING = {"engine", "version", "server", "extra_body", "reasoning_tokens", "quantization", "processor", "context"}


def read_usage(runs: Path, models: Mapping[str, Model]) -> pl.DataFrame:
    """Count by model. Each distinct call counts once, and imported replies are in no count."""
    kinds = {"key": pl.String, "name": pl.String, "prompt_tokens": pl.Int64, "reply_tokens": pl.Int64}
    records = [pl.DataFrame(schema=kinds | {"answered": pl.Boolean, "refused": pl.Boolean})]
    for file in sorted(runs.rglob("*replies.parquet")):
        record = read_columns(Replies, file, _COLUMNS)
        names = {each: _name_of(each, models, file.relative_to(runs).parts[2]) for each in record["model"].unique()}
        records.append(
            record.select(
                "key",
                pl.col("model").replace(names).alias("name"),
                "prompt_tokens",
                "reply_tokens",
                answered=pl.col("text").is_not_null(),
                refused=pl.col("text").is_null() & pl.col("error").str.starts_with(REFUSED),
            )
        )
    calls = pl.concat(records).sort("answered", descending=True, maintain_order=True).unique("key", keep="first")
    uncounted = pl.col("answered") & (pl.col("prompt_tokens").is_null() | pl.col("reply_tokens").is_null())
    return (
        calls.group_by("name")
        .agg(
            pl.col("answered", "refused", "prompt_tokens", "reply_tokens").sum(),
            failed=(~pl.col("answered")).sum(),
            uncounted=uncounted.sum(),
        )
        .sort("name")
    )


def _name_of(identity: str, models: Mapping[str, Model], tested: str) -> str:
    """Find the entry that a record's replies are of. Of entries that share their replies, the tested one is taken."""
    pins = json.loads(identity)

    def stated(model: Model) -> dict[str, object]:
        return model.model_dump(include=_TELLING, exclude_defaults=True) | {"id": "local" if model.folder else model.id}

    fitting = [
        name
        for name, model in models.items()
        if ("adapter" in pins) == bool(model.adapter) and stated(model).items() <= pins.items()
    ]
    return max(fitting, key=lambda name: (len(stated(models[name])), name == tested), default=str(pins["id"]))


def usage_in_words(usage: pl.DataFrame) -> str:
    if not (calls := usage["answered"].sum()):
        return ""
    return (
        f"The study made {calls:,} calls, with {usage['prompt_tokens'].sum():,} tokens in and "
        f"{usage['reply_tokens'].sum():,} out, as far as they were counted."
    )


def refusal_caveats(usage: pl.DataFrame) -> Iterator[str]:
    for name, refused in usage.filter(pl.col("refused") > 0).select("name", "refused").iter_rows():
        yield (
            f"The provider of {name} refused {counted(refused, 'call')} for their content. Those items are left out of "
            "its numbers, and may be unlike the others."
        )


def usage_sections(usage: pl.DataFrame, prices: Mapping[str, Price]) -> list[Section]:
    rows = []
    for each in usage.iter_rows(named=True):
        price = prices.get(each["name"])
        cost = amount(price.of(each["prompt_tokens"], each["reply_tokens"])) if price else ""
        uncounted = f"{counted(each['uncounted'], 'call')} uncounted"
        rows.append(
            [
                Cell(each["name"]),
                Cell(f"{each['answered']:,}"),
                Cell(f"{each['failed']:,}", f"{each['refused']:,} refused" if each["refused"] else ""),
                Cell(f"{each['prompt_tokens']:,}", uncounted if each["uncounted"] else ""),
                Cell(f"{each['reply_tokens']:,}"),
                *(
                    [Cell(cost, f"at {price.input:g} and {price.output:g} a million" if price else "")]
                    if prices
                    else []
                ),
            ]
        )
    header = ["Model", "Replies", "Failed calls", "Tokens in", "Tokens out", *(["Cost"] if prices else [])]
    text = "These are the calls behind this report, each counted once."
    if prices:
        text += (
            " The cost is that of their tokens at the prices in params.yaml. Calls of earlier runs may have cost more."
        )
    return [Section("Calls and tokens", text, grids=[Grid("Calls by model.", header, rows, "usage")])] if rows else []
