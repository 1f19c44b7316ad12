"""F1 against what it costs."""

from pathlib import Path

from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from reports.factcheck.names import F1S, FLOOR_TITLES, strategy_titles, title_of
from reports.figures import COLOURS, GREY, drawing, key_beside
from reports.numbers import Numbers
from reports.page import Figure
from schemas.factcheck import FactcheckDesign
from schemas.results import FLOORS

_MARKERS = "s^vD<>ph"  # one per number of waits


def f1_against_cost(design: FactcheckDesign, numbers: Numbers, dataset: str, model: str, folder: Path) -> Figure | None:
    """Plot each strategy's F1 against its tokens per text, or its calls if a server counted no tokens."""
    titles, kinds = strategy_titles(design, model), design.steps.conditions
    if not (shown := [name for name in titles if numbers[model, dataset, name, "vc_f1"].value is not None]):
        return None
    unit = "tokens" if all(numbers[model, dataset, name, "tokens"].value for name in shown) else "calls"
    metrics = [metric for metric in F1S if any(numbers[model, dataset, n, metric].value is not None for n in shown)]
    order = list(dict.fromkeys(strategy for strategy, _ in kinds.values()))
    made = Figure(
        f"factcheck-cost-{dataset}+{model}",
        f"F1 with 95% intervals against {unit} per text; a dotted line is the floor: {model} on "
        f"{title_of(design, dataset)}.",
    )
    with drawing(folder / "figures" / made.name, 3 + 3.6 * len(metrics), 3.6) as figure:
        panels = figure.subplots(1, len(metrics), squeeze=False)[0]
        for axes, metric in zip(panels, metrics, strict=True):
            for name in shown:
                f1, cost = (numbers[model, dataset, name, what] for what in (metric, unit))
                if f1.value is None or cost.value is None:
                    continue
                strategy, waits = kinds[name]
                colour, forced = COLOURS[order.index(strategy)], strategy == "budget_forcing"
                marker = _MARKERS[sorted(design.steps.waits).index(waits) % len(_MARKERS)] if forced else "o"
                axes.vlines(cost.value, *f1.interval(100), color=colour, linewidth=1)
                axes.plot(cost.value, 100 * f1.value, marker, color=colour, markersize=5, label=titles[name])
            title, rule = F1S[metric]
            if (floor := numbers[FLOORS, dataset, rule, metric].value) is not None:
                axes.axhline(100 * floor, linestyle=":", color=GREY, linewidth=1)
                axes.text(0.99, floor, FLOOR_TITLES[rule], transform=axes.transAxes, color=GREY, size=8, ha="right")
            axes.set(xscale="log", xlabel=f"{unit.capitalize()} per text", ylim=(-2, 102))
            axes.set_title(f"{title[0].upper()}{title[1:]} (%)", fontsize=10, loc="left")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.tick_params(labelsize=8)
        key_beside(figure)
    return made
