"""What both batch commands know of the study."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from medrepro.calls.types import Call, Failure
from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.redaction import withheld
from medrepro.provenance.stale import stale_stages
from medrepro.study.downloads import download_missing
from medrepro.study.faults import study_faults
from medrepro.study.gates import credentialed
from medrepro.study.install import require_pinned_version
from medrepro.study.pending import find_pending
from medrepro.study.protocols import read_params
from medrepro.study.refill import refill_store
from medrepro.study.settings import resolved_models, stage_settings
from schemas.params import Params


@dataclass(frozen=True)
class OpenStudy:
    params: Params
    served: dict[str, Model]
    settings: dict[Path, Config]

    def find_pending(
        self, names: Collection[str], failures: Mapping[str, Failure], collect: Callable[[Model, Call], None]
    ) -> list[str]:
        stale = stale_stages(self.params, self.settings)
        ingested = [name for name in self.params.datasets if f"ingest@{name}" not in stale]
        try:
            return find_pending(self.params, self.settings, ingested, names, failures, collect)
        except MedreproError as error:
            raise MedreproError(self.told(str(error))) from None

    def told(self, cause: str) -> str:
        """Return a cause that might quote a row, or in a study with credentialed data, where to read it."""
        return withheld(cause) if credentialed(self.params) else cause


def open_study() -> OpenStudy:
    """Read the study, and hold it to the same gates as a run."""
    require_pinned_version()
    params = read_params(paths.PARAMS)
    if (faults := study_faults(params)) or (download_missing(params) and (faults := study_faults(params))):
        raise MedreproError("\n".join(faults))
    refill_store(paths.RUNS)
    models = resolved_models(params)
    served = {name: model for name, model in models.items() if model.spec.served}
    return OpenStudy(params, served, stage_settings(params, models))
