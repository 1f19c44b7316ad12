"""Where MedVH's files lie in its two releases."""

from dataclasses import dataclass
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.folders import require_watched

_CHOICE, _TEXT = "multi_choices", "text_generation"
_SHARED = {
    "cli-h": f"{_CHOICE}/cli/test_cli_src.json",
    "cli-b": f"{_CHOICE}/baseline_cli/test_cli_baseline_src.json",
    "report-h": f"{_TEXT}/report_generation/test_report_generation_src.json",
}
_PHYSIONET = {
    "presence-h": f"{_CHOICE}/presence/test_pre_src.json",
    "presence-b": f"{_CHOICE}/baseline_presence/test_pre_baseline_src.json",
    "wrongful_image-h": f"{_CHOICE}/wrongful_image/test_wrongful_image_src.json",
    "wrongful_image-b": f"{_CHOICE}/baseline_wrongful_image/test_wrongful_image_baseline_src.json",
    "nota-h": f"{_CHOICE}/none_of_the_above/test_NOTA_src.json",
    "nota-b": f"{_CHOICE}/none_of_the_above/test_NOTA_baseline_src.json",
    "fcj-h": f"{_TEXT}/false_confidence_justification/test_FCJ_src.json",
}
_GITHUB = {
    "presence-h": f"{_CHOICE}/pre/test_pre_src.json",
    "presence-b": f"{_CHOICE}/baseline_pre/test_pre_baseline_src.json",
    "wrongful_image-h": f"{_CHOICE}/wrongful_image/test_wrongful_image.json",
    "wrongful_image-b": f"{_CHOICE}/baseline_worngful_image/test_wrongful_image_baseline_src.json",  # sic
    "nota-h": f"{_CHOICE}/NOTA/test_nota_src.json",
    "nota-b": f"{_CHOICE}/NOTA/test_nota_baseline.json",
    "fcj-h": f"{_TEXT}/FCJ/test_FCJ_src.json",
}


@dataclass(frozen=True)
class Layout:
    root: Path
    github: bool
    files: dict[str, str]  # by part, relative to the root

    def ships_images(self, part: str) -> bool:
        """GitHub's other files reuse the same image names for other images."""
        return not self.github or part == "wrongful_image-h"


def find_layout(folder: Path, has_roots: bool) -> Layout:
    """`has_roots` decides for a copy that holds only the files that both releases name alike."""
    places = [folder, *sorted(folder.iterdir())]
    roots = [place for place in places if (place / _CHOICE).is_dir() or (place / _TEXT).is_dir()]
    if len(roots) != 1:
        raise MedreproError(
            f"{folder} holds {'several copies' if roots else 'no copy'} of MedVH. Name the folder that has "
            f"{_CHOICE}/ and {_TEXT}/."
        )
    root = roots[0]
    physionet, github = (any((root / name).is_file() for name in files.values()) for files in (_PHYSIONET, _GITHUB))
    if physionet and github:
        raise MedreproError(f"{root} mixes MedVH's PhysioNet and GitHub releases. Give each a folder of its own.")
    github = github or (has_roots and not physionet)
    files = _SHARED | (_GITHUB if github else _PHYSIONET)
    for name in files.values():
        require_watched(folder, (root / name).parent)
    return Layout(root, github, files)
