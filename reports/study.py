"""The part of a report that says what the study ran on."""

from reports.cards import card_caveats, card_grids
from reports.imported import files_of, import_caveats
from reports.page import Cell, Grid, Section
from reports.provenance import variation
from schemas.data import Manifest
from schemas.report import RenderSettings


def study_caveats(settings: RenderSettings, manifests: list[Manifest]) -> list[str]:
    unpinned = [
        f"{name} is not pinned. It ran at commit {model.revision}: put that under its `revision` in params.yaml."
        if model.revision
        else f"{name} is served, and has no `version`. If the model behind that name changes, old replies stand in."
        for name, model in settings.models.items()
        if not model.pinned
    ]
    rejected = [
        f"{manifest.dataset}: {manifest.rejects} of {manifest.source_rows} source rows were rejected, and are in no "
        "number. Its data card counts the causes, and its rejects.parquet lists the rows."
        for manifest in manifests
        if manifest.rejects
    ]
    return unpinned + import_caveats(settings.models) + rejected + card_caveats(manifests)


def _data_row(m: Manifest) -> list[Cell]:
    version = m.terms.revision or ("checksums" if m.terms.checksums else "built in")
    return [
        Cell(m.dataset, m.terms.title),
        Cell(m.terms.licence, f"access: {m.terms.access}; {'' if m.terms.redistributable else 'not '}redistributable"),
        Cell("local copy" if m.local else version[:12]),
        Cell(str(m.source_rows), f"{m.unsampled} outside the sample" if m.unsampled else ""),
        Cell(str(sum(m.items.values())), ", ".join(f"{count} {split}" for split, count in m.items.items())),
        Cell(str(m.rejects)),
        Cell(m.content_hash[:12]),
    ]


def study_section(settings: RenderSettings, manifests: list[Manifest]) -> Section:
    data, models = list(map(_data_row, manifests)), []
    for name, model in settings.models.items():
        known = {"commit": model.revision, "sha256": model.sha256, "version": model.version}
        pins = [f"{kind} {pin if kind == 'version' else pin[:12]}" for kind, pin in known.items() if pin]
        pins += [f"local {kind}, hashed in its replies" for kind in ("folder", "adapter") if getattr(model, kind)]
        pins += [f"imported from {files_of(model, 12)}"] if model.is_imported else []
        pins += filter(None, [variation(model)])
        precision = Cell(model.precision, model.quantization or "")
        models.append([Cell(name, model.id), Cell(model.engine), precision, Cell(", ".join(pins))])
    grids = [
        Grid("Data", ["Data set", "Licence", "Version", "Source rows", "Items", "Rejects", "Content hash"], data),
        *card_grids(manifests),
        Grid("Models", ["Model", "Engine", "Precision", "Pin"], models),
    ]
    citations = {
        f"{m.dataset if m.source == 'table' else m.terms.title}: {m.terms.citation} {m.terms.note}".strip(): None
        for m in manifests
        if m.terms.citation
    }
    grids = [grid for grid in grids if grid.rows]
    return Section("Data and models", f"Seed {settings.seed}.", points=list(citations), grids=grids)
