"""Read a DICOM file and decode its first frame."""

import io

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from medrepro.images.dicom_display import grey_levels, palette_levels
from medrepro.images.samples import Samples, check_size, to_bytes

_SYNTAX_BY_ENCODING: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_DECODER_PACKAGES = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "python-gdcm"),
    uid.JPEGExtended12Bit: "pylibjpeg pylibjpeg-libjpeg",
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg pylibjpeg-openjpeg"),
}


def decode_dicom(data: bytes) -> Image.Image:
    """The first frame as RGB, as a viewer shows it on opening."""
    dataset = _read(data)
    frame, photometric = _first_frame(dataset)
    if photometric in ("MONOCHROME1", "MONOCHROME2") and frame.ndim == 2:
        levels = grey_levels(frame, dataset)
    elif photometric == "PALETTE COLOR" and frame.ndim == 2:
        levels = palette_levels(frame, dataset)
    elif photometric == "RGB" and frame.shape[2:] == (3,):
        levels = frame / (2**dataset.BitsStored - 1)
    else:
        raise ValueError(f"{photometric} with {dataset.SamplesPerPixel} samples a pixel is not supported")
    return Image.fromarray(to_bytes(levels)).convert("RGB")


def _read(data: bytes) -> Dataset:
    if data.startswith(b"DICM") and data[128:132] != b"DICM":
        data = bytes(128) + data
    dataset = dcmread(io.BytesIO(data), force=True)
    if not any(dataset.get(keyword) for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ValueError("this DICOM file has no pixel data: it is truncated, or holds something other than an image")
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_BY_ENCODING[dataset.original_encoding]
    check_size(dataset.get("Columns") or 0, dataset.get("Rows") or 0)
    return dataset


def _first_frame(dataset: Dataset) -> tuple[Samples, str]:
    """The stored values, with YBR turned into RGB, and their photometric interpretation."""
    syntax = dataset.file_meta.TransferSyntaxUID
    decoder = get_decoder(syntax)
    advice = f"`pip install {_DECODER_PACKAGES[syntax]}`" if syntax in _DECODER_PACKAGES else "an uncompressed copy"
    if not decoder.is_available:
        raise ValueError(f"no decoder for '{syntax.name}' is installed; try {advice}")

    # Lossy decoders round differently. Pillow goes first, so that installing another changes no image.
    if "pillow" in decoder.available_plugins:
        try:
            if _pillow_gives_rgb(dataset):
                return decoder.as_array(dataset, index=0, decoding_plugin="pillow", raw=True)[0], "RGB"
            return _decode(dataset, "pillow")
        except (RuntimeError, OSError) as error:
            if len(decoder.available_plugins) == 1:
                raise ValueError(f"{error}. If the file is intact, try {advice}") from error
    return _decode(dataset, "")


def _decode(dataset: Dataset, plugin: str) -> tuple[Samples, str]:
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    frame, properties = decoder.as_array(dataset, index=0, decoding_plugin=plugin)
    return np.asarray(frame), str(properties["photometric_interpretation"])


def _pillow_gives_rgb(dataset: Dataset) -> bool:
    """Pillow itself converts a JPEG that an Adobe marker declares as YCbCr, and pydicom would convert it again."""
    if dataset.file_meta.TransferSyntaxUID not in uid.JPEGTransferSyntaxes or dataset.get("SamplesPerPixel") != 3:
        return False
    stream = get_frame(dataset.PixelData, 0, number_of_frames=as_pixel_options(dataset)["number_of_frames"])
    with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
        return image.info.get("adobe_transform") == 1
