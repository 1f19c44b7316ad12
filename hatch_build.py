"""Puts the template that `medrepro init` writes out into the wheel. An editable install reads it from the checkout."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TemplateHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from medrepro import template

        for name, source in template.files().items():
            build_data["force_include"][str(source)] = f"{template.IN_WHEEL}/{name.as_posix()}"
