"""The verdicts on the papers' figures, in a report."""

from collections import Counter
from typing import Any

import polars as pl

from reports.claims import counted, listed
from reports.page import Amount, Cell, Grid, Section
from reports.published.papers import PAPERS
from schemas.comparison import OWN, REPEATED, VERDICTS

# How the reason for the verdict "not run" starts, and its plain words. Any other reason is that of an undefined number.
_NOT_RUN = {
    "this study has no such run": "this study did not run the paper's model on the paper's data set",
    "only ": "the figure combines several models or data sets, and this study ran only some of them",
    "medrepro does not": "medrepro does not compute that measure",
    "this study did not": "this study ran the model, but not the task or method behind the figure",
    "this study has no number": "compare.published names an id that this study lacks",
}


def comparison_in_words(comparison: pl.DataFrame, protocols: list[str]) -> str:
    """Say how many of these protocols' published figures could be compared, and with what result."""
    counts = Counter(comparison.filter(pl.col("protocol").is_in(protocols))["verdict"])
    if not (compared := counts["reproduced"] + counts["consistent"] + counts["differs"]):
        return f"It reproduces no published figure: of {counts.total():,} on record, none could be compared with it."
    words = {"reproduced": "reproduced to the last digit", "consistent": "consistent with ours", "differs": "different"}
    found = listed(f"{counts[verdict]:,} {said}" for verdict, said in words.items() if counts[verdict])
    return f"Of {counted(counts.total(), 'published figure')} on record, {compared:,} could be compared: {found}."


def _why_not(rows: pl.DataFrame) -> list[str]:
    """Count the figures that were not compared, each under one reason."""
    counts = Counter[str]()
    for verdict, reasons in rows.select("verdict", "reasons").iter_rows():
        if verdict == "not comparable":
            kinds = listed(sorted({reason.partition(":")[0] for reason in reasons}))
            counts[f"not comparable, as this study differs from the paper in its {kinds}"] += 1
        elif verdict == "not run":
            plain = (words for start, words in _NOT_RUN.items() if reasons[0].startswith(start))
            counts[f"not run, as {next(plain, 'our number is undefined')}"] += 1
    return [f"{counted(count, 'figure')}: {why}." for why, count in counts.most_common()]


def comparison_section(comparison: pl.DataFrame, protocols: list[str]) -> Section:
    """Tabulate the verdicts on these protocols' papers. All of the user's own figures are listed, run or not."""
    counts, grids = [], []
    verdicts = [name for name in VERDICTS if name != "reproduced" or name in comparison["verdict"]]
    for protocol in protocols:
        title, rows = (
            PAPERS[protocol].title if protocol != OWN else "compare.published",
            comparison.filter(protocol=protocol),
        )
        counts.append([Cell(title), *(Cell(str(len(rows.filter(verdict=verdict)))) for verdict in verdicts)])
        if made := [
            _row(row, _rivals(row, rows))
            for row in rows.iter_rows(named=True)
            if row["verdict"] != "not run" or protocol == OWN
        ]:
            header = ["Model", "Data set", "Figure", "Published", "Ours", "Verdict"]
            caption = f"{title}: the figures that this study ran, on the paper's scale."
            grids.append(Grid(caption, header, made, f"published-{protocol}"))
    text = (
        "A figure is consistent if it is within both sides' sampling error and the paper's rounding of ours. It is "
        "compared only where the items, references, judge and settings are the paper's. About one true figure in "
        "twenty may differ by chance."
    )
    rivals = [_rivals(row, comparison) for row in comparison.filter(pl.col("protocol").is_in(protocols)).to_dicts()]
    if total := sum(map(len, rivals)):
        passing = sum(map(sum, rivals))
        text += (
            f" How well does a verdict tell models apart? The papers print {total:,} figures of other models for the "
            f"same data and metrics, and {passing:,} of them ({passing / total:.0%}) would have been consistent too."
        )
        if not any(REPEATED in reasons for reasons in comparison["reasons"].to_list()):
            text += " With `repeats`, the tolerance is only that between runs on the same items."
    if "reproduced" in verdicts:
        text = f"A figure is reproduced if imported replies give it to its last printed digit. {text}"
    if OWN in protocols:
        text += " For the figures of compare.published, the study's author vouches that the set-up is the paper's."
    if not grids:
        text = "No published figure could be compared. That needs one of a paper's own models, on its own data set."
    summary = Grid("Published figures by verdict.", ["Paper", *map(str.capitalize, verdicts)], counts, "published")
    points = _why_not(comparison.filter(pl.col("protocol").is_in(protocols)))
    return Section("Against the papers", text, points=points, grids=[summary, *grids])


def _rivals(row: dict[str, Any], comparison: pl.DataFrame) -> list[bool]:
    """Say, of each other model's printed figure for the same data and metric, whether ours would have passed for it."""
    models = list(PAPERS[row["protocol"]].checkpoints) if row["protocol"] != OWN else []
    if row["verdict"] not in ("consistent", "differs") or row["tolerance"] is None or row["model"] not in models:
        return []
    alike = comparison.filter(
        pl.col("model").is_in(set(models) - {row["model"]}),
        protocol=row["protocol"],
        dataset=row["dataset"],
        metric=row["metric"],
    )
    return [abs(float(printed) - row["ours"]) <= row["tolerance"] for printed in alike["published"]]


def _row(row: dict[str, Any], rivals: list[bool]) -> list[Cell]:
    names = [Cell(row[column]) for column in ("model", "dataset", "metric")]
    source = row["source"] if row["protocol"] == OWN else "secondary source" if row["secondary"] else ""
    if row["ours"] is None:
        return [*names, Cell(row["published"], source), Cell(""), Cell(row["verdict"], "; ".join(row["reasons"]))]
    decimals = max(len(row["published"].partition(".")[2]), 1) + (row["ci_low"] is None)

    def shown(column: str) -> str:
        return f"{row[column]:z.{decimals}f}".replace("-", "−")

    interval = "" if row["ci_low"] is None else f"({shown('ci_low')} to {shown('ci_high')}) "
    number_id = row["ids"][0] if len(row["ids"]) == 1 else ""
    several = f", from {len(row['ids'])} numbers" if not number_id else ""
    amount = Amount(row["ours"], row["ci_low"], row["ci_high"], row["n"])
    exact = row["tolerance"] is None or row["verdict"] == "reproduced"
    reasons = [reason for reason in row["reasons"] if reason != REPEATED]
    allowed = "" if exact else f"allowed: ±{shown('tolerance')}{', from repeats' if REPEATED in row['reasons'] else ''}"
    why = "; ".join(reasons) or allowed + (
        f"; {sum(rivals)} of {len(rivals)} other models would pass" if rivals else ""
    )
    return [
        *names,
        Cell(row["published"], source),
        Cell(shown("ours"), f"{interval}n={row['n']}{several}", number_id=number_id, amount=amount),
        Cell(row["verdict"], why),
    ]
