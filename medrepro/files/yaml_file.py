"""YAML files that DVC reads too."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from medrepro.errors import MedreproError


def read_yaml(path: Path) -> Any:
    try:
        return YAML(typ="safe").load(path)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # the full message would quote the line, secrets and all
        where = f" at line {mark.line + 1}" if mark else ""
        raise MedreproError(
            f"{path} is not valid YAML{where}. Indent with spaces, put one after each ':', and give each key once."
        ) from error
