"""`medrepro review export`: what a sample can tell, and the forms in which to label it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from medrepro.cli.review.draws import Draw, draw, rate_of, reviewable
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.hashing import digest
from medrepro.pipeline import paths
from medrepro.pipeline.review import Rate
from medrepro.provenance.loading import load
from medrepro.stats.corrected import corrected_rate
from medrepro.study.gates import keep_from_git
from medrepro.study.protocols import read_params
from reports.claims import counted, listed
from reports.review_forms import Form, write_page, write_workbook
from schemas.data import read_items
from schemas.params import Params
from stages.score import Name

_KAPPAS = (0.4, 0.6, 0.8)
_MOST = 2000  # items in one form, which holds their images


def export_forms(ids: Sequence[str], size: int, folder: Path | None, *, private: bool) -> None:
    """Write the forms into `folder`. With none, only say what they could tell."""
    study, params = load(), read_params(paths.PARAMS)
    known = reviewable(study, params.models)
    if not ids and len(known) != 1:
        choice = "".join(f"\n  {number_id}" for number_id in known)
        raise MedreproError(f"Name the rates to check, from these:{choice}" if known else "No rate here has a judge.")
    rates = {number_id: rate_of(number_id, known) for number_id in ids or known}
    draws = [draw(number_id, rate, size, params.seed) for number_id, rate in rates.items()]
    if not 0 < (total := sum(len(each.cases) for each in draws)) <= _MOST:
        raise MedreproError(f"That is {total:,} items to label, and a form takes from 1 to {_MOST:,}.")
    for each in draws:
        print(_forecast(each, rates[each.number]))
    if folder is None:
        return
    if (restricted := _restricted(params, rates)) and not private:
        raise MedreproError(
            f"The forms would hold rows of {listed(restricted)}, which may not be redistributed. Add --private, and "
            "give them only to people whom its terms allow."
        )
    forms = [form for each in draws for form in _forms(each, rates[each.number])]
    forms.sort(key=lambda form: digest(form.case))  # no order by verdict or model, and any start of it is random
    page, workbook = folder / "review.html", folder / "review.xlsx"
    if not folder.exists():
        write_text(folder / ".gitignore", "*\n")
    for file in (page, workbook) if restricted else ():
        keep_from_git(file)
    write_page(forms, page, private=bool(restricted))
    write_workbook(forms, workbook)
    for each in draws:
        each.save()
    print(f"Give each rater {page}, or else {workbook}. Then run: medrepro review import FILE...")


def _restricted(params: Params, ids: Iterable[str]) -> list[str]:
    names = [Name(*number_id.split("/")) for number_id in ids]
    quoted = {each for name in names for each in (name.dataset, params.trained_on.get(name.model, name.dataset))}
    terms = {name: params.datasets[name].terms for name in sorted(quoted)}
    return [name for name, each in terms.items() if not each.redistributable or each.access == "credentialed"]


def _forms(sample: Draw, rate: Rate) -> list[Form]:
    data = paths.DATA / Name(*sample.number.split("/")).dataset
    items = read_items(data)
    images = dict(items.select("item_id", "images").iter_rows()) if "images" in items.columns else {}
    return [
        Form(
            case=case,
            ask=rate.kind.ask,
            texts={"Question": item.question, rate.kind.reference: item.reference, "The model's text": item.reply},
            images=[data / name for name in images.get(item_id, [])],
        )
        for case, item_id in sample.cases.items()
        for item in [rate.items[item_id]]
    ]


def _forecast(sample: Draw, rate: Rate) -> str:
    """Give the interval that the labels would buy if the judge erred equally often each way."""
    ids, drawn = [label.item_id for label in sample.labels.values()], set(sample.cases.values())
    if not ids:
        return f"{sample.number}: no reply is readable, so there is nothing to label."
    verdicts, chosen = np.array([rate.items[i].verdict for i in ids]), np.array([i in drawn for i in ids])
    judged, widths = verdicts.mean(), []
    for kappa in _KAPPAS:
        labels = np.full(len(ids), np.nan)
        for verdict in (False, True):
            rows = np.flatnonzero(chosen & (verdicts == verdict))
            labels[rows] = np.arange(len(rows)) < round(len(rows) * (kappa * verdict + (1 - kappa) * judged))
        _, low, high = corrected_rate(verdicts, labels, [rate.items[i].cluster for i in ids])
        widths.append(f"±{50 * (high - low) * len(ids) / len(rate.items):.1f} at kappa {kappa}")
    return (
        f"{sample.number}: {counted(len(drawn), 'label')} of {len(ids):,} judged items, {sum(chosen & verdicts)} of "
        f"them where the judge said yes.\n  The corrected rate's 95% interval, in points: about {listed(widths)}."
    )
