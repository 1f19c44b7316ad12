"""Puts the other packages, the studies and the manual inside `medrepro` in a wheel. An editable install has no need."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from medrepro.files.resources import IN_WHEEL, STUDY_FILES, files_in, resource

        for part in ("reports", "schemas", "stages", "studies", "docs", "params.yaml", *STUDY_FILES):
            for name in files_in(part):
                build_data["force_include"][str(resource(name))] = f"{IN_WHEEL}/{name}"
