"""Read a DICOM file and decode its first frame."""

import io
import zlib

import numpy as np
from PIL import Image, ImageFile, JpegImagePlugin, UnidentifiedImageError
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import convert_color_space
from pydicom.pixels.utils import as_pixel_options

from medrepro.files.content import MAX_IMAGE_BYTES, require_size
from medrepro.images.dicom_display import grey_levels, palette_levels
from medrepro.images.samples import Samples, check_size, to_bytes, white_level

_SYNTAX_BY_ENCODING: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_SYCC = b"colr\x01\0\0\0\0\0\x12"  # the box by which a JP2 file declares luma and chroma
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
        levels = frame / white_level(frame, dataset.BitsStored)
    else:
        raise ValueError(f"{photometric} with {dataset.SamplesPerPixel} samples a pixel is not supported")
    return Image.fromarray(to_bytes(levels)).convert("RGB")


def _read(data: bytes) -> Dataset:
    if data.startswith(b"DICM") and data[128:132] != b"DICM":
        data = bytes(128) + data
    _check_inflated_size(data)
    dataset = dcmread(io.BytesIO(data), force=True)
    if not any(dataset.get(keyword) for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ValueError("this DICOM file has no pixel data: it is truncated, or holds something other than an image")
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_BY_ENCODING[dataset.original_encoding]
    check_size(dataset.get("Columns") or 0, dataset.get("Rows") or 0)
    return dataset


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated file whole, before it reads how many pixels there are."""
    if uid.DeflatedExplicitVRLittleEndian.encode() not in data:
        return
    read_preamble(file := io.BytesIO(data), force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (chunk := file.read(1 << 14)):
            size += len(inflater.decompress(chunk))
            require_size("its inflated size", size, MAX_IMAGE_BYTES)


def _first_frame(dataset: Dataset) -> tuple[Samples, str]:
    """The stored values, with YBR turned into RGB, and their photometric interpretation."""
    syntax = dataset.file_meta.TransferSyntaxUID
    decoder = get_decoder(syntax)
    if syntax.is_compressed and dataset.SamplesPerPixel == 3:
        dataset.PlanarConfiguration = 0  # the compression sets the layout, whatever the header says (PS3.5 8.2)
        if syntax in uid.JPEG2000TransferSyntaxes and _has_colour_transform(_first_stream(dataset)):
            dataset.PhotometricInterpretation = "RGB"  # the decoder undoes it, and pydicom would convert again
    # Lossy decoders round differently. Pillow takes all it can, so that installing another changes no image.
    if "pillow" in decoder.available_plugins and dataset.BitsStored <= _pillow_depth(dataset):
        with _open_stream(dataset) as stream:
            if isinstance(stream, JpegImagePlugin.JpegImageFile) and stream.mode == "RGB":
                return _jpeg_colours(stream, dataset.PhotometricInterpretation), "RGB"
        is_rgb = _SYCC in _first_stream(dataset)[:256]  # Pillow converts it, and pydicom would convert again
        frame, properties = decoder.as_array(dataset, index=0, decoding_plugin="pillow", raw=is_rgb)
        return frame, "RGB" if is_rgb else str(properties["photometric_interpretation"])
    unable = {"pillow", "gdcm"} if syntax == uid.JPEGExtended12Bit else {"pillow"}
    if syntax in _DECODER_PACKAGES and set(decoder.available_plugins) <= unable:
        raise ImportError(
            f"no installed decoder reads {dataset.BitsStored}-bit '{syntax.name}'; "
            f"run `pip install {_DECODER_PACKAGES[syntax]}`"
        )
    frame, properties = decoder.as_array(dataset, index=0)
    return frame, str(properties["photometric_interpretation"])


def _jpeg_colours(stream: JpegImagePlugin.JpegImageFile, declared: str) -> Samples:
    """Decode a colour JPEG to RGB. Headers often name the wrong colour space, so what the stream shows goes first."""
    adobe = stream.info.get("adobe_transform")
    if adobe == 1:
        return np.asarray(stream)
    stream.tile = [stream.tile[0]._replace(args=("RGB", "RGB"))]  # the components as they are stored
    stored = np.asarray(stream)
    if bytes(layer[0] for layer in stream.layer).upper() == b"RGB":
        return stored
    subsampled = len({layer[1:3] for layer in stream.layer}) > 1  # only chroma is kept at a lower resolution
    if declared in ("YBR_FULL", "YBR_FULL_422") or (adobe is None and (subsampled or "jfif" in stream.info)):
        return convert_color_space(stored, "YBR_FULL", "RGB")
    if declared != "RGB":
        raise ValueError(f"{declared} in a colour JPEG is not supported")
    return stored


def _has_colour_transform(jpeg_2000: bytes) -> bool:
    """Read the flag for a multiple component transform in the stream's COD segment (ISO 15444-1 A.6.1)."""
    return jpeg_2000.partition(b"\xff\x52\x00")[2][5:6] == b"\x01"


def _pillow_depth(dataset: Dataset) -> int:
    """The most bits a sample that Pillow decodes faithfully in this kind of image."""
    is_jpeg_2000 = dataset.file_meta.TransferSyntaxUID in uid.JPEG2000TransferSyntaxes
    return 16 if is_jpeg_2000 and dataset.SamplesPerPixel == 1 else 8


def _first_stream(dataset: Dataset) -> bytes:
    return get_frame(dataset.PixelData, 0, number_of_frames=as_pixel_options(dataset)["number_of_frames"])


def _open_stream(dataset: Dataset) -> ImageFile.ImageFile:
    """The first compressed frame, not yet decoded. Were its size not the header's, its rows would be scrambled."""
    try:
        stream = Image.open(io.BytesIO(_first_stream(dataset)), formats=["JPEG", "JPEG2000"])
    except UnidentifiedImageError as error:
        raise ValueError("its compressed pixel data is damaged") from error
    if stream.size != (dataset.Columns, dataset.Rows):
        raise ValueError(
            f"its header says {dataset.Columns} x {dataset.Rows} pixels, but it holds {stream.width} x {stream.height}"
        )
    if (components := len(stream.getbands())) != dataset.SamplesPerPixel:
        raise ValueError(f"its header says {dataset.SamplesPerPixel} samples a pixel, but it holds {components}")
    return stream
