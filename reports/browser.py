"""The data of the page's example browser. Rows enter a report here and nowhere else."""

import base64
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.images import load_image, pixel_digest
from reports.examples import LONGEST_TEXT, Example, Kind, Panel, RunTables, Shelf
from reports.part import Part
from reports.review import disagreements
from schemas.data import Manifest, read_items
from schemas.report import Scope

_PER_KIND, _FEWEST, _MOST = 200, 3, 25
_THUMBNAIL = (320, 320)


class Browser:
    """The examples of a report. Unless it is private, it opens no data set that may not be redistributed."""

    def __init__(self, data: Path, runs: Path, manifests: Iterable[Manifest], seed: int, *, private: bool) -> None:
        self._data, self._runs, self._seed, self.private = data, runs, seed, private
        self._allowed = {m.dataset for m in manifests if private or m.terms.redistributable}
        self._images: dict[Path, int] = {}
        self.withheld: list[str] = []
        self.content: dict[str, list[Any]] = {"kinds": [], "shelves": [], "examples": [], "images": []}

    def add(self, protocol: str, part: Part[Any], design: Scope, trained_on: Mapping[str, str]) -> None:
        """Add a protocol's examples. An adapter may repeat the data it was `trained_on`, so is withheld with it."""
        if not design.models:
            return
        shown = [dataset for dataset in design.datasets if dataset in self._allowed]
        self.withheld += [dataset for dataset in design.datasets if dataset not in (*shown, *self.withheld)]
        cap = min(_MOST, max(_FEWEST, _PER_KIND // max(1, len(shown) * len(design.models))))
        places: dict[Kind, int] = {}
        for dataset in shown:
            data = self._data / dataset
            items = read_items(data)
            for model in (name for name in design.models if trained_on.get(name, dataset) in self._allowed):
                folder, stored = self._runs / protocol / dataset / model, dict[int, int]()
                run = RunTables(folder=folder, data=data, items=items, seed=self._seed, cap=cap)
                for shelf in [*part.examples(run), *disagreements(run)]:
                    if shelf.kind not in places:
                        places[shelf.kind] = len(self.content["kinds"])
                        self.content["kinds"].append(vars(shelf.kind) | {"protocol": part.title, "cap": cap})
                    about = {"kind": places[shelf.kind], "model": model, "dataset": dataset, "total": shelf.total}
                    self.content["shelves"].append(about | {"examples": self._shelved(shelf, run, stored)})

    def _shelved(self, shelf: Shelf, run: RunTables, stored: dict[int, int]) -> list[tuple[int, int]]:
        """Store a shelf's examples and return their places. An example of two kinds is stored once."""
        for example, _ in shelf.examples:
            if id(example) not in stored:
                stored[id(example)] = len(self.content["examples"])
                self.content["examples"].append(self._example(example, run))
        return [(stored[id(example)], opens) for example, opens in shelf.examples]

    def _example(self, example: Example, run: RunTables) -> dict[str, Any]:
        def plain(panel: Panel) -> dict[str, Any]:
            return {
                "title": panel.title,
                "passages": [[p.label, _clipped(p.text), _clipped(p.note), p.tone] for p in panel.passages],
                "images": [self._image(path, run) for path in panel.images],
            }

        return {"item": plain(example.item), "panels": list(map(plain, example.panels))}

    def _image(self, path: Path, run: RunTables) -> int:
        if ".." in path.parts or not any(path.is_relative_to(home) for home in (run.data, run.folder.parent)):
            raise MedreproError(
                f"A table of {run.data.name} names an image outside its folders. Run `dvc repro --force`."
            )
        if (name := Path(path.name)) not in self._images:
            self._images[name] = len(self.content["images"])
            self.content["images"].append(_thumbnail(path))
        return self._images[name]


def _clipped(text: str) -> str:
    more = len(text) - LONGEST_TEXT
    return text if more <= 0 else f"{text[:LONGEST_TEXT]} [and {more:,} more characters]"


def _thumbnail(path: Path) -> str:
    """Encode an image as a small JPEG, after checking its pixels against the hash in its file name."""
    if not path.is_file() or pixel_digest(image := load_image(path)) != path.stem:
        raise MedreproError(f"{path} is missing, or is not the image that the models saw. Run `dvc checkout`.")
    image.thumbnail(_THUMBNAIL)
    image.save(file := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return base64.b64encode(file.getvalue()).decode()
