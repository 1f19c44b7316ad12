"""`medrepro review import`: raters' files, into the study's files of labels and its params.yaml."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML

from medrepro.cli.review.draws import Draw, draws_behind, rate_of, reviewable, unlabelled
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.content import ContentError
from medrepro.files.records import read_records
from medrepro.files.text import warn_of
from medrepro.pipeline import paths
from medrepro.pipeline.labels import Label, label_in, read_labels, write_labels
from medrepro.provenance.loading import load
from medrepro.provenance.terminal import print_lines
from medrepro.study.gates import keep_from_git
from medrepro.study.protocols import read_params
from reports.claims import counted, listed
from schemas.params import Params
from stages.score import Name

Run = tuple[str, str, str]  # protocol, data set, model
_Given = tuple[str, Label, Draw | None]  # the number's id, a label, and the draw that it is of
_FORM_NAME = re.compile(r"review( \(\d+\))?")  # a browser numbers a second download


def import_labels(files: Sequence[Path], number_id: str | None) -> None:
    params, by_run, seen = read_params(paths.PARAMS), defaultdict[Run, list[_Given]](list), dict[object, str]()
    for file in files:
        counts = Counter[str]()
        for where, (number, label, draw) in _read(file, number_id, params):
            if seen.setdefault((number, label.item_id, label.rater), where) != where:
                first = seen[number, label.item_id, label.rater]
                raise MedreproError(f"{where}: {first} is a label of the same item by {label.rater} too. Keep one.")
            name = Name(*number.split("/"))
            by_run[name.protocol, name.dataset, name.model].append((number, label, draw))
            counts[label.rater] += 1
        if not counts:
            raise MedreproError(f"{file} holds no labels. Fill in its `label` column with yes, no or cannot tell.")
        print_lines([f"{file}: " + listed(f"{counted(count, 'label')} by {rater}" for rater, count in counts.items())])
    kept = {run: _file_of(params, run) for run in by_run}
    merged = {run: _merged(read_labels(kept[run]) if kept[run].is_file() else [], by_run[run]) for run in by_run}
    for run, labels in merged.items():
        terms = [params.datasets[name].terms for name in (run[1], params.trained_on.get(run[2], run[1]))]
        if any(each.access == "credentialed" for each in terms):
            keep_from_git(kept[run])
        write_labels(kept[run], labels)
        print(f"{kept[run]} now holds {counted(sum(bool(label.label) for label in labels), 'label')}.")
    _name_in_params({run: file for run, file in kept.items() if not _named(params, run)})
    print("Run `medrepro run` to correct the rates. It calls no model.")


def _read(file: Path, number_id: str | None, params: Params) -> Iterator[tuple[str, _Given]]:
    """Yield each label with its place. With `number_id`, the file is the user's own, and names items by their ids."""
    key = "item_id" if number_id else "case"
    table = read_records(file, [key, "label"], None, None, "save it as UTF-8")
    warn_of(table.notes)
    rate = rate_of(number_id, reviewable(load(), params.models)) if number_id else None
    draws = draws_behind({str(row.get(key)).strip().lower() for row in table.rows.values() if isinstance(row, dict)})
    for number, row in table.rows.items():
        where = f"{file}, row {number}"
        if isinstance(row, ContentError) or not {key, "label"} <= row.keys():
            raise MedreproError(
                f"{where}: {row.cause if isinstance(row, ContentError) else f'it needs {key} and label'}."
            )
        name, rater, comment = (str(row.get(column) or "").strip() for column in (key, "rater", "comment"))
        if not (label := label_in("" if row["label"] is None else str(row["label"]), where)):
            continue
        if not rater and _FORM_NAME.fullmatch(file.stem):  # another rater's copy would replace these labels
            raise MedreproError(f"{file} still has the form's name. Rename it after its rater, as in Ada{file.suffix}.")
        given = {"label": label, "rater": rater or file.stem, "comment": comment}
        if number_id and rate:
            if name not in rate.items:
                raise MedreproError(f"{where}: its item_id is not among those that {number_id} has a verdict for.")
            yield where, (number_id, replace(unlabelled(rate, name), **given), None)  # type: ignore[arg-type]
        elif found := draws.get(name.lower()):
            yield where, (found[0].number, replace(found[1], **given), found[0])  # type: ignore[arg-type]
        else:
            raise MedreproError(
                f"{where}: its case is of no form that was exported here. If the form came from another copy of this "
                "study, run the same `medrepro review export` here first."
            )


def _merged(earlier: list[Label], given: list[_Given]) -> list[Label]:
    """Add new labels to the earlier ones, of which a rater's own on the same item are replaced, and join the draws."""
    places = {(each.condition, each.metric, each.item_id): each for each in earlier if each.stratum}
    for draw in {id(draw): draw for _, _, draw in given if draw}.values():
        new = {(each.condition, each.metric, each.item_id): each for each in draw.labels.values()}
        # If the verdicts have changed since an earlier draw, an item's chance rests on both.
        same = all(places[name].stratum.endswith(each.stratum) for name, each in new.items() if name in places)
        same &= new.keys() <= places.keys() or not any(name[:2] == next(iter(new))[:2] for name in places)
        for name, each in new.items():
            old = places.get(name)
            stratum = (old.stratum if old else each.stratum) if same else f"{old.stratum if old else '-'}{each.stratum}"
            chance = max(each.chance, old.chance if old else "", key=lambda text: float(text or 0))
            places[name] = replace(each, stratum=stratum, chance=chance, drawn=each.drawn or bool(old and old.drawn))
    labels = {(each.condition, each.metric, each.item_id, each.rater): each for each in earlier if each.label}
    labels |= {(each.condition, each.metric, each.item_id, each.rater): each for _, each, _ in given}
    labelled = {name[:3] for name in labels}
    rows = [replace(each, rater="", label="", comment="") for name, each in places.items() if name not in labelled]
    for key, each in labels.items():
        place = places.get(key[:3], each)
        rows.append(replace(each, stratum=place.stratum, chance=place.chance, drawn=place.drawn))
    return rows


def _named(params: Params, run: Run) -> str | None:
    return params.reviews.get(run[0], {}).get(run[1], {}).get(run[2])


def _file_of(params: Params, run: Run) -> Path:
    """Return the file that params.yaml names, or a new name. A file that it no longer names is left alone."""
    if named := _named(params, run):
        return Path(named).expanduser()
    names = (Path("reviews", f"{'-'.join(run)}{f'-{n}' if n > 1 else ''}.csv") for n in range(1, 1000))
    return next(file for file in names if not file.exists())


def _name_in_params(files: dict[Run, Path]) -> None:
    """Rewrite the key `reviews` at the end of params.yaml, and leave every other line as it is."""
    if not files:
        return
    editor, text = YAML(), paths.PARAMS.read_text("utf-8-sig")
    document = editor.load(text)
    reviews, lines = document.get("reviews") or {}, text.splitlines()
    for (protocol, dataset, model), file in files.items():
        reviews.setdefault(protocol, {}).setdefault(dataset, {})[model] = file.as_posix()
    if "reviews" in document:
        start = document.lc.key("reviews")[0]
        later = [line for key in document if (line := document.lc.key(key)[0]) > start]
        del lines[start : min(later, default=len(lines))]
    editor.dump({"reviews": reviews}, written := io.StringIO())
    write_text(paths.PARAMS, "\n".join(lines).rstrip() + "\n\n" + written.getvalue())
