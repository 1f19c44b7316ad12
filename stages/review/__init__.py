"""People's labels of a run's judged rates, as evidence: corrected rates, the judge's errors and raters' agreement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from statistics import fmean

from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.evidence import Number, Observation, Observations, write_evidence
from medrepro.pipeline.labels import Label, changed_text, read_labels
from medrepro.pipeline.review import JudgedItem, judged_rates
from schemas import review
from schemas.results import SETTLED
from schemas.review import CANNOT_TELL, NO, YES, Reviewed, ReviewSettings


def run(protocol: str, dataset: str, model: str) -> None:
    stage = review.FOLDER.format(protocol=protocol)
    settings, out = ReviewSettings.read(paths.settings(stage)), paths.run_folder(protocol, dataset, model, stage)
    file = paths.link(stage, dataset, model).resolve()
    labels = read_labels(file)
    wanted = {(label.condition, label.metric) for label in labels}
    rates = {(r.condition, r.metric): r for r in judged_rates(settings, protocol, dataset, model, wanted)}
    if lacking := sorted(wanted - rates.keys()):
        raise MedreproError(f"{file} has labels of {'/'.join(lacking[0])}, which is no judged rate of this run.")
    labels = [label for label in labels if label.item_id not in rates[label.condition, label.metric].failed]
    given = [(label, rates[label.condition, label.metric].items.get(label.item_id)) for label in labels if label.label]
    if changed := [label for label, item in given if item is None or label.text_id not in ("", item.text_id)]:
        raise MedreproError(changed_text(file, changed))

    numbers, rows = list[Number](), []
    for name, rate in rates.items():
        numbers += _numbers(*name, rate.items, [label for label in labels if (label.condition, label.metric) == name])
    for label, item in given:
        seen = {"ask": rates[label.condition, label.metric].kind.ask, **vars(item), **vars(label)}
        rows.append({column: seen[column] for column in Reviewed.to_schema().columns})
    write_table(Reviewed, rows, out / review.FILE)
    clusters = {item_id: item.cluster for rate in rates.values() for item_id, item in rate.items.items()}
    write_evidence(numbers, clusters, ", ".join(dict.fromkeys(rate.judge for rate in rates.values())), out)


def _numbers(condition: str, metric: str, items: Mapping[str, JudgedItem], labels: list[Label]) -> Iterator[Number]:
    said, strata = defaultdict[str, dict[str, bool]](dict), {label.item_id: label.stratum for label in labels}
    for label in labels:
        if label.label not in ("", CANNOT_TELL) and not items[label.item_id].settled:
            said[label.item_id][label.rater] = label.label == YES
    drawn = {label.item_id for label in labels if label.drawn and label.item_id in items}
    agreed = {item_id: _majority(votes) for item_id, votes in said.items()}

    def seen(item_id: str, value: float, truth: float | None = None) -> Observation:
        item = items[item_id]
        return Observation("unreadable" if item.settled else "ok", value, item.reply_keys, truth)

    parts = defaultdict[str, dict[str, Observation]](dict)
    for item_id, item in items.items():
        part = SETTLED if item.settled else f"stratum {strata.get(item_id)}"
        parts[part][item_id] = seen(item_id, item.verdict, agreed.get(item_id) if item_id in drawn else None)
    why = None
    if not drawn & agreed.keys():
        why = "none of its labels is of a random draw"
    elif undrawn := sum(not (item.settled or strata.get(item_id)) for item_id, item in items.items()):
        why = f"{undrawn} of its items came after the draw, so had no chance to be labelled"
    elif verdict := _unchecked(own for part, own in parts.items() if part != SETTLED):
        why = f"no label stands for most of the items where the judge said {verdict}"
    for suffix, estimator in ({review.CORRECTED: "corrected"} | review.OF_THE_JUDGE).items():
        if why and estimator == "weighted_kappa":  # on the labelled items, as they come
            plain = {i: seen(i, items[i].verdict, truth) for i, truth in agreed.items() if truth != 0.5}
            yield Number(condition, metric + suffix, plain, estimator="kappa")
        else:
            yield Number(condition, metric + suffix, estimator=estimator, parts=parts, undefined=why)
    yield Number(condition, metric + review.UNDECIDED, {i: seen(i, i not in agreed) for i in drawn}, judged=False)

    pairs = defaultdict[str, dict[str, Observation]](dict)
    for item_id, votes in said.items():
        for one, other in combinations(sorted(votes), 2):
            pairs[f"{one} and {other}"][item_id] = seen(item_id, votes[other], votes[one])
    if pairs:
        alike = {part: {i: seen(i, o.value == o.truth) for i, o in own.items()} for part, own in pairs.items()}
        yield Number(condition, metric + review.RATER_AGREEMENT, judged=False, parts=alike)
        yield Number(condition, metric + review.RATER_KAPPA, estimator="kappa", judged=False, parts=pairs)


def _unchecked(strata: Iterable[Observations]) -> str | None:
    """Name a verdict that the estimate would mostly take on trust, as its items lie in strata with no label of it."""
    balance = Counter[str]()
    for stratum in strata:
        checked = {seen.value for seen in stratum.values() if seen.truth is not None}
        for seen in stratum.values():
            balance[YES if seen.value else NO] += 1 if seen.value in checked else -1
    return next((verdict for verdict, lead in sorted(balance.items()) if lead < 0), None)


def _majority(votes: Mapping[str, bool]) -> float:
    share = fmean(votes.values())
    return 0.5 if share == 0.5 else float(share > 0.5)
