"""The chapter on contrasts: each headline number's paired difference, in sentences, a table and a forest plot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from medrepro.stats.paired import ALPHA
from reports.claims import could_miss, counted, listed
from reports.figures import forest
from reports.headlines import Results
from reports.numbers import Number, dataset_title
from reports.page import Cell, Chapter, Figure, Grid, Section, Sentence
from schemas.results import AVERAGE, HOLM, P_VALUE, Contrast

TITLE = "Contrasts"
_MOST_FINDINGS, _ROWS_OF_A_PLOT = 4, 30  # for each contrast and protocol
_FAMILY = "one metric and condition, over all contrasts and data sets; the means of data sets are a family of their own"


@dataclass(frozen=True, kw_only=True)
class _Row:
    dataset: str
    what: Cell
    sides: list[Number]
    difference: Number
    p: Number
    holm: Number
    family: int

    @property
    def shown(self) -> bool:
        return self.holm.value is not None and self.holm.value < ALPHA


def contrast_chapter(contrasts: Mapping[str, Contrast], results: Sequence[Results], folder: Path) -> Chapter:
    findings, sections = list[Sentence](), []
    for name, contrast in contrasts.items():
        grids, figures = [], []
        for each in results:
            if not (rows := list(_rows(name, contrast, each))):
                continue
            findings += _findings(contrast, each.title, rows)
            caption = f"{each.title}: {contrast.a} minus {contrast.b}."
            grids.append(_grid(f"{caption} In percent, and the difference in points.", name, contrast, each, rows))
            for start in range(0, len(rows), _ROWS_OF_A_PLOT):
                some = rows[start : start + _ROWS_OF_A_PLOT]
                figure = f"contrast-{name}-{each.protocol}-{1 + start // _ROWS_OF_A_PLOT}"
                figures.append(Figure(figure, f"{caption} A mark is filled if Holm's p is below {ALPHA}."))
                marks = {f"{row.dataset}: {row.what.text}": (row.difference, row.shown) for row in some}
                forest(marks, f"{contrast.a} minus {contrast.b}, in points", folder / "figures" / figure)
        text = f"On the items that failed for neither. numbers.csv has every number that they share, under {name}."
        sections.append(Section(f"Contrast: {name}", text, grids=grids, figures=figures))
    methods = (
        f"We contrasted {listed(f'{each.a} with {each.b}' for each in contrasts.values())}, on the items that failed "
        "for neither. Intervals of the paired differences weight each cluster alike in both models. P-values are "
        "two-sided, from a permutation test that swaps the two models within clusters (McNemar's exact test, for an "
        "accuracy with one item per cluster); for AUCs and other rankings, they are from the bootstrap. Holm's "
        f"correction was applied within each family: {_FAMILY}."
    )
    caveats = [f"Holm's correction covers {_FAMILY}. It does not cover looking at several metrics."]
    return Chapter(TITLE, findings, caveats, sections, methods)


def _rows(name: str, contrast: Contrast, results: Results) -> Iterator[_Row]:
    numbers = results.contrasts
    tested = (number.id.split("/") for number in numbers.by_id.values() if number.value is not None)
    families = Counter((dataset == AVERAGE, condition, metric) for _, _, dataset, condition, metric in tested)
    for dataset, condition, metric in results.headlines_of(name, numbers):
        yield _Row(
            dataset=dataset,
            what=results.label(condition, metric),
            sides=[results.numbers[model, dataset, condition, metric] for model in (contrast.a, contrast.b)],
            difference=numbers[name, dataset, condition, metric],
            p=numbers[name, dataset, condition, metric + P_VALUE],
            holm=numbers[name, dataset, condition, metric + HOLM],
            family=families[dataset == AVERAGE, condition, metric + HOLM],
        )


def _findings(contrast: Contrast, protocol: str, rows: list[_Row]) -> Iterator[Sentence]:
    """Speak of the first rows, in an order that does not depend on the results, and count the rest."""
    rows = [row for row in rows if row.difference.value is not None]
    for row in rows[:_MOST_FINDINGS]:
        gap, where = row.difference, "over the data sets" if row.dataset == AVERAGE else f"on {row.dataset}"
        verdict = f"So it is {'higher' if (gap.value or 0) > 0 else 'lower'} for {contrast.a}."
        if not row.shown:
            verdict = f"No difference is shown, and {could_miss(gap.interval(1), gap.style)}."
        yield [
            *(f"{protocol} {where}, {row.what.text}: {contrast.a} minus {contrast.b} is ", gap.inline()),
            ", with p = ",
            *(row.holm.inline(), f" by Holm's correction for {counted(row.family, 'test')}. {verdict}"),
        ]
    if rest := rows[_MOST_FINDINGS:]:
        shown = sum(row.shown for row in rest) or "none"
        yield [f"The table has {counted(len(rest), 'more headline number')}, and shows a difference in {shown}."]


def _grid(caption: str, name: str, contrast: Contrast, results: Results, rows: list[_Row]) -> Grid:
    header = ["Data set", "Number", contrast.a, contrast.b, "Difference", "p", "p, by Holm"]
    cells = [
        [
            *(Cell("Mean" if row.dataset == AVERAGE else dataset_title(row.dataset)), row.what),
            *(number.cell() for number in [*row.sides, row.difference, row.p, row.holm]),
        ]
        for row in rows
    ]
    return Grid(caption, header, cells, f"contrast-{name}-{results.protocol}")
