"""The page and the workbook in which a clinician labels a sample. Neither names the model or holds a verdict."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from medrepro.files.atomic import replacing, write_text
from medrepro.files.hashing import digest
from medrepro.files.resources import resource
from medrepro.images import load_image
from schemas.review import CANNOT_TELL, NO, YES

_PAGE_SIDE, _SHEET_SIDE, _SHOWN_SIDE, _QUALITY = 2048, 1024, 300, 92
_LONGEST_CELL = 32_767


@dataclass(frozen=True, kw_only=True)
class Form:
    case: str  # an id that tells nothing of the item
    ask: str
    texts: Mapping[str, str]  # by heading: the question, the reference and the reply
    images: Sequence[Path]


def _jpeg(path: Path, side: int) -> io.BytesIO:
    (image := load_image(path)).thumbnail((side, side))
    image.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file


def write_page(forms: Sequence[Form], file: Path, *, private: bool) -> None:
    folder, paths = resource("reports/templates"), list(dict.fromkeys(path for form in forms for path in form.images))
    content = {
        "id": digest([form.case for form in forms])[:16],
        "cases": [
            vars(f) | {"texts": list(f.texts.items()), "images": list(map(paths.index, f.images))} for f in forms
        ],
        "images": [base64.b64encode(_jpeg(path, _PAGE_SIDE).getvalue()).decode() for path in paths],
    }
    script = (folder / "review.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = Environment(loader=FileSystemLoader(folder), autoescape=True, undefined=StrictUndefined).get_template(
        "review.html.j2"
    )
    write_text(file, page.render(content=content, script=script, script_hash=script_hash, private=private))


def write_workbook(forms: Sequence[Form], file: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.drawing.image import Image
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.worksheets[0]
    widths = {
        "case": 15,
        "question": 36,
        "reference": 36,
        "the model's text": 48,
        "ask": 28,
        "label": 12,
        "comment": 28,
    }
    sheet.append([*widths, "images"])
    for number, form in enumerate(forms, start=2):
        for column, text in enumerate([form.case, *form.texts.values(), form.ask], start=1):
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub(" ", text)[:_LONGEST_CELL])
            cell.data_type, cell.alignment = "s", Alignment(wrap_text=True, vertical="top")  # never a formula
        for column, path in enumerate(form.images, start=len(widths) + 1):
            image = Image(_jpeg(path, _SHEET_SIDE))
            scale = _SHOWN_SIDE / max(image.width, image.height)
            image.width, image.height = round(image.width * scale), round(image.height * scale)
            sheet.add_image(image, f"{get_column_letter(column)}{number}")
            sheet.column_dimensions[get_column_letter(column)].width = _SHOWN_SIDE / 7 + 2  # in characters
            sheet.row_dimensions[number].height = _SHOWN_SIDE * 0.75 + 6  # in points
    for column, width in enumerate(widths.values(), start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width
        sheet.cell(1, column).font = Font(bold=True)
    choices = DataValidation(
        type="list", formula1=f'"{YES},{NO},{CANNOT_TELL}"', allow_blank=True, showErrorMessage=True
    )
    choices.add(f"F2:F{len(forms) + 1}")
    sheet.add_data_validation(choices)
    sheet.freeze_panes = "A2"
    with replacing(file) as scratch:
        book.save(scratch)
