"""Turn DICOM stored values into display levels (PS3.3 C.11 and C.7.6.3.1.5).

pydicom's own functions are not used for grey images: they scale a window to the stored range, skip functional
groups, and wrap the index of a table that has 8-bit entries.
"""

import math
from collections.abc import Callable

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut

from medrepro.images.samples import Levels, Mask, Samples, require_finite, stretch, white_level


def _linear_exact(values: Samples, centre: float, width: float) -> Levels:
    return (values - centre) / width + 0.5


def _linear(values: Samples, centre: float, width: float) -> Levels:
    if width < 1:  # LINEAR is undefined here; such windows come with fractional values
        return _linear_exact(values, centre, width)
    if width == 1:
        return np.heaviside(values - (centre - 0.5), 0)
    return _linear_exact(values, centre - 0.5, width - 1)


def _sigmoid(values: Samples, centre: float, width: float) -> Levels:
    return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)  # the standard's logistic curve, without overflow


_WINDOWS: dict[str, Callable[[Samples, float, float], Levels]] = {
    "LINEAR": _linear,
    "LINEAR_EXACT": _linear_exact,
    "SIGMOID": _sigmoid,
}


def grey_levels(stored: Samples, dataset: Dataset) -> Levels:
    """Apply the modality transform, then the VOI transform, then the polarity."""
    if dataset.get("PresentationLUTSequence"):
        raise ValueError("a Presentation LUT table is not supported; export the image from a viewer")
    require_finite(stored)
    padding = _padding(stored, dataset)
    values = _modality_values(stored, dataset)
    levels = _voi_levels(values, dataset)
    if levels is None:
        levels = _default_levels(stored, values, padding, dataset)
    # MONOCHROME1 and INVERSE state the same fact, so both together still mean one inversion.
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        levels = 1 - levels
    return np.where(padding, 0, levels)


def palette_levels(stored: Samples, dataset: Dataset) -> Levels:
    """Look each value up in the red, green and blue tables."""
    descriptor = dataset.RedPaletteColorLookupTableDescriptor
    count, first, bits = descriptor
    if "RedPaletteColorLookupTableData" in dataset:
        channels = [dataset[f"{colour}PaletteColorLookupTableData"].value for colour in ("Red", "Green", "Blue")]
        table = np.stack([_table(channel, descriptor, dataset) for channel in channels], axis=-1)
    elif bits == 8 and not 0 < count <= 256:
        raise ValueError("a segmented palette of more than 256 8-bit entries is not supported")
    else:
        table = apply_color_lut(first + np.arange(count or 2**16), dataset)[:, :3]
    return _look_up(stored, table / white_level(table, bits), first)


def _frame_settings(dataset: Dataset, keyword: str) -> Dataset:
    """Where the first frame's settings lie: in its own functional group, the shared one, or at the top level."""
    for groups in (dataset.get("PerFrameFunctionalGroupsSequence"), dataset.get("SharedFunctionalGroupsSequence")):
        if groups and groups[0].get(keyword):
            settings: Dataset = groups[0].get(keyword)[0]
            return settings
    return dataset


def _number(dataset: Dataset, keyword: str) -> float | None:
    """An element's first value, or None if it is absent or empty."""
    if keyword not in dataset or dataset[keyword].is_empty:
        return None
    element = dataset[keyword]
    text = str(element.value[0] if element.VM > 1 else element.value)
    try:
        number = float(text.replace(",", "."))  # some devices write the decimal comma of their locale
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"its {keyword} is {text}, which is no finite number")
    return number


def _modality_values(stored: Samples, dataset: Dataset) -> Samples:
    settings = _frame_settings(dataset, "PixelValueTransformationSequence")
    if settings.get("ModalityLUTSequence"):
        item = settings.ModalityLUTSequence[0]
        table = _table(item.LUTData, item.LUTDescriptor, dataset)
        return _look_up(stored, table.astype(np.float64), _first_input(item, stored))
    slope, intercept = _number(settings, "RescaleSlope"), _number(settings, "RescaleIntercept")
    if slope == 0:
        raise ValueError("its RescaleSlope is 0, which would blank the image")
    return stored.astype(np.float64) * (slope or 1) + (intercept or 0)


def _voi_levels(values: Samples, dataset: Dataset) -> Levels | None:
    """Levels by the first VOI table, else by the first window; None if the file has neither."""
    settings = _frame_settings(dataset, "FrameVOILUTSequence")
    if settings.get("VOILUTSequence"):
        item = settings.VOILUTSequence[0]
        table = _table(item.LUTData, item.LUTDescriptor, dataset)
        return _look_up(values, table / white_level(table, item.LUTDescriptor[2]), _first_input(item, values))
    centre, width = _number(settings, "WindowCenter"), _number(settings, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = settings.get("VOILUTFunction") or "LINEAR"
    if function not in _WINDOWS:
        raise ValueError(f"its VOILUTFunction {function} is none of {', '.join(_WINDOWS)}")
    return _WINDOWS[function](values, centre, width)


def _default_levels(stored: Samples, values: Samples, padding: Mask, dataset: Dataset) -> Levels:
    """Without a window, plain 8-bit data is ready for display, and anything else is stretched."""
    if stored.dtype.kind == "f":
        return stretch(values, ~padding, (0, 1))
    span = 1 << int(dataset.BitsStored)
    low = -span // 2 if dataset.PixelRepresentation else 0
    if low == 0 and span <= 256 and np.array_equal(stored, values):
        return values / (span - 1)
    return stretch(values, ~padding, (low, low + span - 1))


def _padding(stored: Samples, dataset: Dataset) -> Mask:
    """The pixels outside the scanned area."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(stored.dtype.name, "")
    limits = [dataset.get(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit")]
    limits = [limit for limit in limits if limit is not None]
    if not limits:
        return np.full(stored.shape, False)
    if stored.dtype.kind == "i":
        limits = [_signed(limit) for limit in limits]
    padding: Mask = (stored >= min(limits)) & (stored <= max(limits))
    # True padding lies beyond the image's own values. Blanking a value among them would put holes in tissue.
    among_values = (stored < min(limits)).any() and (stored > max(limits)).any()
    return np.full(stored.shape, False) if among_values else padding


def _signed(word: int) -> int:
    """Many writers store a negative number under the unsigned value representation."""
    return word - 2**16 if word >= 2**15 else word


def _first_input(item: Dataset, inputs: Samples) -> int:
    first = int(item.LUTDescriptor[1])
    return _signed(first) if (inputs < 0).any() else first


def _table(data: bytes | list[int] | int, descriptor: list[int], dataset: Dataset) -> Samples:
    """A table's entries. Those of 8 bits come packed in some files, and one to a word in others."""
    count = descriptor[0] % 2**16 or 2**16
    if isinstance(data, bytes):
        words = np.frombuffer(data, "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2")
    else:
        words = np.atleast_1d(data).astype(np.uint16)
    entries = words.astype("<u2").view(np.uint8) if descriptor[2] == 8 and len(words) < count else words
    if len(entries) < count:
        raise ValueError(f"a lookup table declares {count} entries but holds {len(entries)}")
    return entries[:count]


def _look_up(inputs: Samples, table: Levels, first: int) -> Levels:
    """Inputs beyond either end of the table take the entry at that end."""
    index = np.clip(np.rint(inputs.astype(np.float64)) - first, 0, len(table) - 1)
    entries: Levels = table[index.astype(np.intp)]
    return entries
