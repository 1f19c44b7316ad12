"""Questions on the clinical images that the pydicom packages ship, each answered by its DICOM header."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from pydicom import Dataset, dcmread

from medrepro.errors import MedreproError
from medrepro.files.hashing import file_digest
from schemas.data import IngestSettings
from stages.ingest.rows import ImageFile, Row

_MODALITIES = {"CT": "CT", "MR": "MRI", "CR": "X-ray", "US": "Ultrasound"}
_SCANS = {"CT": "a CT scan", "MR": "an MRI scan", "CR": "a plain X-ray", "US": "an ultrasound scan"}
_REGIONS = {"HEAD": "Head", "CHEST": "Chest", "ABDOMEN": "Abdomen", "PANCREAS": "Abdomen", "EXTREMITY": "Limb"}
_VIEWS = {"AP": "Frontal", "PA": "Frontal", "LL": "Lateral", "RL": "Lateral"}
_PLANES = ["Sagittal", "Coronal", "Axial"]  # by the patient axis that the slice's normal follows
# The regions that settle whether an organ is in view. An abdominal image may or may not reach the lungs.
_ORGANS = {
    "brain": ("Is the brain visible?", {"Head": "yes", "Chest": "no", "Abdomen": "no", "Limb": "no"}),
    "lungs": ("Are the lungs visible?", {"Head": "no", "Chest": "yes", "Limb": "no"}),
}
# For the detectors' probe. Their headers name no region, so they have the fewest questions.
_TRAIN = {"693_UNCR", "CT_small", "MR2_UNCR", "OBXXXX1A", "color3d_jpeg_baseline", "gdcm-US-ALOKA-16"}


def read(settings: IngestSettings, _: Path | None) -> Iterator[Row]:
    for number, (name, checksum) in enumerate(settings.terms.checksums.items()):
        package, _slash, inside = name.partition("/")
        path = Path(str(files(package) / inside))
        if not path.is_file() or file_digest(path) != checksum:
            raise MedreproError(f"{path} is missing or changed. Install the versions in constraints.txt.")
        split = "train" if path.stem in _TRAIN else "test"
        header = dcmread(path, stop_before_pixels=True)
        for at, (topic, question, answer, options) in enumerate(_questions(header, number)):
            if options:  # turned, so that the right letter varies
                turn = (number + at) % len(options)
                options = options[turn:] + options[:turn]
                answer = ascii_uppercase[options.index(answer)]
            image = ImageFile(path.name, path.read_bytes)
            labels = {"modality": _MODALITIES[header.Modality], "topic": topic}
            yield Row(path.name, at, f"{path.stem}-{topic}", split, question, answer, [image], options, labels=labels)


def _questions(header: Dataset, number: int) -> Iterator[tuple[str, str, str, list[str] | None]]:
    modality = header.Modality
    yield "modality", "Which imaging modality made this image?", _MODALITIES[modality], list(_MODALITIES.values())
    others = [code for code in _SCANS if code != modality]
    asked = others[number % len(others)] if number % 2 else modality
    yield "is-modality", f"Is this image {_SCANS[asked]}?", "yes" if asked == modality else "no", None
    if region := _REGIONS.get(header.get("BodyPartExamined", "")):
        yield "region", "Which part of the body is shown?", region, list(dict.fromkeys(_REGIONS.values()))
    if view := _VIEWS.get(header.get("ViewPosition", "")):
        yield "view", "Which view is this radiograph?", view, list(dict.fromkeys(_VIEWS.values()))
    if orientation := header.get("ImageOrientationPatient"):
        normal = np.abs(np.cross(*np.array(orientation, dtype=float).reshape(2, 3)))
        if normal.max() > 0.9:  # an oblique slice has no single answer
            yield "plane", "In which plane is this slice?", _PLANES[normal.argmax()], _PLANES
    for organ, (question, answers) in _ORGANS.items():
        if region in answers:
            yield organ, question, answers[region], None
