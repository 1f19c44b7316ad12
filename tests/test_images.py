"""Images reach models as a viewer shows them, or are refused by name. Expected values come from the formats' rules."""

import hashlib
import io
import math
import struct
import subprocess
import sys
import zlib
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile
from pydicom import Dataset, FileMetaDataset, dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import get_decoder

from medrepro.errors import MedreproError
from medrepro.images import decode_image, load_image, pixel_digest, save_png

NOISE = np.random.default_rng(0).integers(0, 256, (32, 48, 3), dtype=np.uint8)
WHITE = [255, 255, 255]


def shown(data):
    image = decode_image(data, "scan")
    assert (image.mode, image.info) == ("RGB", {})
    return np.asarray(image)


def colours(data):
    return shown(data).reshape(-1, 3).tolist()


def greys(data):
    pixels = shown(data)
    assert (pixels == pixels[..., :1]).all()
    return pixels[..., 0].ravel().tolist()


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def png(row, width, depth, colour_type, transparent=b"", height=1):
    """Pillow cannot write most of these depths."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, *([b"tRNS" + transparent] if transparent else [])]
    chunks += [b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def words(*values, order=">"):
    return struct.pack(f"{order}{len(values)}H", *values)


def tiff(pixels, dtype, photometric=1, deflate=False, tags=None):
    """A TIFF of one row, in the byte order of `dtype`."""
    order, row = dtype[0], np.array(pixels, dtype)
    strip = zlib.compress(row.tobytes()) if deflate else row.tobytes()
    strip += bytes(len(strip) % 2)
    fields = {256: len(row), 257: 1, 258: row.itemsize * 8, 259: 8 if deflate else 1, 262: photometric, 273: 8}
    fields |= {277: row[0].size, 278: 1, 279: len(strip), 339: "uif".index(dtype[1]) + 1, **(tags or {})}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in sorted(fields.items()))
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    return header + strip + words(len(fields), order=order) + entries + bytes(4)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def lut(entries, first, bits):
    table = Dataset()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    table.add_new("LUTData", "OW", words(*entries, order="<"))
    return [table]


def dicom(pixels, dtype="<i2", syntax=uid.ExplicitVRLittleEndian, **elements):
    """A DICOM file of one row, unless `elements` say otherwise."""
    row = np.array(pixels, dtype)
    dataset = item(SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="1.2.3", Rows=1, Columns=len(row))
    dataset.update({"SamplesPerPixel": row[0].size, "BitsAllocated": row.itemsize * 8})
    dataset.update({"PhotometricInterpretation": "RGB" if row.ndim == 2 else "MONOCHROME2", "PlanarConfiguration": 0})
    if row.dtype.kind == "f":
        dataset.FloatPixelData = row.tobytes()
    else:
        dataset.update({"BitsStored": row.itemsize * 8, "PixelRepresentation": int(row.dtype.kind == "i")})
        dataset.PixelData = row.tobytes()
    dataset.update(elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    return written(dataset)


def written(dataset):
    buffer = io.BytesIO()
    dcmwrite(buffer, dataset, enforce_file_format=True)
    return buffer.getvalue()


def compressed(stream, syntax=uid.JPEGBaseline8Bit, **elements):
    elements = {"Rows": 32, "Columns": 48, "PhotometricInterpretation": "YBR_FULL", **elements}
    return dicom([[0, 0, 0]], "u1", syntax, PixelData=encapsulate([stream]), **elements)


def palette(pixels, dtype, descriptor, tables, prefix="", **elements):
    for colour, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        elements[f"{colour}PaletteColorLookupTableDescriptor"] = descriptor
        elements[f"{prefix}{colour}PaletteColorLookupTableData"] = table
    return dicom(pixels, dtype, PhotometricInterpretation="PALETTE COLOR", **elements)


def sample(name):
    folders = (files("data_store") / "data", files("pydicom") / "data" / "test_files")
    return next(path for folder in folders if (path := Path(str(folder), f"{name}.dcm")).exists())


# Formats that Pillow decodes


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP"])
def test_8_bit_colour_is_unchanged_whatever_the_extension(kind, tmp_path):
    (tmp_path / "scan.dcm").write_bytes(saved(NOISE, kind, lossless=True))
    assert np.array_equal(load_image(tmp_path / "scan.dcm"), NOISE)


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        *[(order + "u2", [1000, 1600, 4000]) for order in "<>"],
        *[(order + kind, [-1000, -400, 2000]) for order in "<>" for kind in ("i2", "i4")],
        *[(order + "f4", [-0.1, 0.1, 0.9]) for order in "<>"],
        ("<u4", [0, 800_000_000, 4_000_000_000]),
        ("<i1", [-50, -30, 50]),
    ],
)
def test_deep_grey_is_stretched(dtype, values, deflate):
    assert greys(tiff(values, dtype, deflate=deflate)) == [0, 51, 255]


RASTER_GREYS = {
    "8-bit is not stretched": (tiff([10, 20], "<u1"), [10, 20]),
    "1-bit": (png(b"\x40", 2, 1, 0), [0, 255]),
    "16-bit PNG": (png(words(1000, 1600, 4000), 3, 16, 0), [0, 51, 255]),
    "grey stored as 16-bit colour": (png(words(*[1000] * 3, *[1600] * 3, *[4000] * 3), 3, 16, 2), [0, 51, 255]),
    "not finite": (tiff([math.nan, 1, 2, 6, math.inf, -math.inf], "<f4"), [0, 0, 51, 255, 255, 0]),
    "constant": (tiff([13107, 13107], "<u2"), [51, 51]),
    "WhiteIsZero 8-bit": (tiff([0, 51], "<u1", 0), [255, 204]),
    "WhiteIsZero 16-bit": (tiff([0, 200, 1000], "<u2", 0), [255, 204, 0]),
    "WhiteIsZero float": (tiff([0, 2, 10, math.nan], "<f4", 0, deflate=True), [255, 204, 0, 0]),
    "LA": (png(bytes([0, 0, 0, 51, 9, 255]), 3, 8, 4), [255, 204, 9]),
    "LA 16-bit": (png(words(9000, 0, 0, 13107, 20, 65535, 100, 65535), 4, 16, 4), [255, 204, 51, 255]),
    "tRNS 2-bit": (png(bytes([0b00011000]), 3, 2, 0, words(1)), [0, 255, 170]),
    "tRNS 8-bit": (png(bytes([7, 8]), 2, 8, 0, words(7)), [255, 8]),
    "tRNS 16-bit": (png(words(0, 1000, 1600, 4000), 4, 16, 0, words(0)), [255, 0, 51, 255]),
}


@pytest.mark.parametrize(("data", "expected"), RASTER_GREYS.values(), ids=RASTER_GREYS)
def test_raster_grey(data, expected):
    assert greys(data) == expected


RASTER_COLOURS = {
    "16-bit": (png(words(65535, 13107, 0), 1, 16, 2), [[255, 51, 0]]),
    "12 bits in 16": (png(words(4095, 819, 0), 1, 16, 2), [[255, 51, 0]]),
    "12 bits in 16, with alpha": (png(words(4095, 819, 0, 65535, 0, 0, 0, 0), 2, 16, 6), [[255, 51, 0], WHITE]),
    "12 bits in a little-endian TIFF": (tiff([[4095, 819, 0]], "<u2", 2), [[255, 51, 0]]),
    "12 bits in a big-endian TIFF": (tiff([[4095, 819, 0]], ">u2", 2), [[255, 51, 0]]),
    "12 bits in a deflated TIFF": (tiff([[4095, 819, 0]], ">u2", 2, deflate=True), [[255, 51, 0]]),
    "CMYK": (tiff([[255, 0, 0, 0], [0, 0, 0, 255]], "<u1", 5), [[0, 255, 255], [0, 0, 0]]),
    "RGBA": (png(bytes([255, 0, 0, 51, 1, 2, 3, 0]), 2, 8, 6), [[255, 204, 204], WHITE]),
    "tRNS": (png(bytes([1, 2, 3, 1, 2, 4]), 2, 8, 2, words(1, 2, 3)), [WHITE, [1, 2, 4]]),
    "tRNS 16-bit": (png(words(1, 2, 3, 65535, 2, 3), 2, 16, 2, words(1, 2, 3)), [WHITE, [255, 0, 0]]),
}


@pytest.mark.parametrize(("data", "expected"), RASTER_COLOURS.values(), ids=RASTER_COLOURS)
def test_raster_colour(data, expected):
    assert colours(data) == expected


@pytest.mark.parametrize(("kind", "transparency"), [("PNG", 0), ("PNG", b"\0\xff"), ("GIF", 0)])
def test_transparent_palette(kind, transparency):
    image = Image.frombytes("P", (2, 1), b"\0\1")
    image.putpalette([9, 9, 9, 200, 10, 20])
    assert colours(saved(image, kind, transparency=transparency)) == [WHITE, [200, 10, 20]]


def test_colour_profile_is_applied_and_a_damaged_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red = Image.new("RGB", (1, 1), "red")
    assert colours(saved(red, "PNG", icc_profile=red_is_blue)) == [[0, 0, 255]]
    assert colours(saved(red, "PNG", icc_profile=b"damaged")) == [[255, 0, 0]]


UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("orientation", UPRIGHT)
def test_orientation_is_applied_once(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    deep = NOISE[..., 0].astype(np.uint16) * 16
    for kind, pixels in [("JPEG", NOISE), ("PNG", NOISE), ("PNG", deep), ("TIFF", NOISE), ("TIFF", deep)]:
        for compression in ("raw", "tiff_lzw"):
            turned = shown(saved(pixels, kind, exif=exif, compression=compression))
            assert np.array_equal(turned, UPRIGHT[orientation](shown(saved(pixels, kind))))
    row = [[4095, 819, 0], [0, 0, 4095]]
    turned = shown(tiff(row, "<u2", 2, tags={274: orientation}))
    assert np.array_equal(turned, UPRIGHT[orientation](np.array([[[255, 51, 0], [0, 0, 255]]])))


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "MPO"])
def test_first_frame_is_taken(kind):
    first, second = Image.new("RGB", (1, 1), "white"), Image.new("RGB", (1, 1))
    assert colours(saved(first, kind, save_all=True, append_images=[second])) == [WHITE]


# DICOM

WINDOW = {"WindowCenter": 40.5, "WindowWidth": 101}  # by PS3.3 C.11.2.1.2.1, black up to -10 and white from 90
RESCALE = {"RescaleSlope": 2, "RescaleIntercept": -1000}
SHARED = [item(FrameVOILUTSequence=[item(**WINDOW)], PixelValueTransformationSequence=[item(**RESCALE)])]
PER_FRAME = [item(FrameVOILUTSequence=[item(WindowCenter=centre, WindowWidth=101)]) for centre in (20.5, 900)]
NEGATIVE = {"PhotometricInterpretation": "MONOCHROME1"}

DICOM_GREYS = {
    "window": (dicom([-500, -10, 10, 90, 500], **WINDOW), [0, 0, 51, 255, 255]),
    "window wider than the data": (dicom([10, 30], **WINDOW), [51, 102]),
    "window of a constant image": (dicom([10, 10], **WINDOW), [51, 51]),
    "first of two windows": (dicom([10], WindowCenter=[40.5, 0], WindowWidth=[101, 9]), [51]),
    "width 1": (dicom([4, 5], WindowCenter=5, WindowWidth=1), [0, 255]),
    "width 0": (dicom([0, 2, 10], WindowCenter=0, WindowWidth=0), [0, 51, 255]),
    "empty window and rescale": (dicom([0, 2, 10], **dict.fromkeys(WINDOW | RESCALE)), [0, 51, 255]),
    "LINEAR_EXACT": (dicom([0, 2, 10], WindowCenter=5, WindowWidth=10, VOILUTFunction="LINEAR_EXACT"), [0, 51, 255]),
    "SIGMOID": (
        dicom([-30000, 15, 90], WindowCenter=40, WindowWidth=100, VOILUTFunction="SIGMOID"),
        [0, round(255 / (1 + math.exp(1))), round(255 / (1 + math.exp(-2)))],
    ),
    "rescale, then window": (dicom([505, 515], "<u2", **RESCALE, **WINDOW), [51, 102]),
    "negative slope": (dicom([0, 2, 10], RescaleSlope=-1, RescaleIntercept=0), [255, 204, 0]),
    "shared groups": (dicom([505], SharedFunctionalGroupsSequence=SHARED), [51]),
    "first frame's groups": (
        dicom(
            [505, 0],
            Columns=1,
            NumberOfFrames=2,
            SharedFunctionalGroupsSequence=SHARED,
            PerFrameFunctionalGroupsSequence=PER_FRAME,
        ),
        [102],
    ),
    "modality LUT": (dicom([-9, -1, 9], ModalityLUTSequence=lut([10, 30, 90], -2, 16), **WINDOW), [51, 102, 255]),
    "VOI LUT outranks window": (dicom([0, 6, 99], VOILUTSequence=lut([0, 819, 1638], 5, 12), **WINDOW), [0, 51, 102]),
    "VOI LUT of 300 bytes": (dicom([1, 299], VOILUTSequence=lut([7] * 299 + [200], 0, 8)), [7, 200]),
    "VOI LUT with 12 bits in 16": (dicom([0, 1], VOILUTSequence=lut([819, 4095], 0, 16)), [51, 255]),
    "VOI LUT from an unsigned -2": (dicom([-2, -1], VOILUTSequence=lut([13107, 65535], 65534, 16)), [51, 255]),
    "no window": (dicom([-30000, -18000, 30000]), [0, 51, 255]),
    "no window, 8-bit": (dicom([10, 20], "u1"), [10, 20]),
    "no window, constant": (dicom([819, 819], "<u2", BitsStored=12), [51, 51]),
    "signed 12 bits": (dicom([0xF9C, 0xFC4, 100], BitsStored=12), [0, 51, 255]),
    "big-endian": (dicom([-100, -60, 100], ">i2", uid.ExplicitVRBigEndian), [0, 51, 255]),
    "deflated": (dicom([-100, -60, 100], syntax=uid.DeflatedExplicitVRLittleEndian), [0, 51, 255]),
    "float": (dicom([math.nan, 0.1, 0.2, 0.6], "<f4"), [0, 0, 51, 255]),
    "padding": (dicom([-2000, 0, 2, 10], PixelPaddingValue=-2000), [0, 0, 51, 255]),
    "padding range": (dicom([-9, -5, 0, 2, 10], PixelPaddingValue=-9, PixelPaddingRangeLimit=-5), [0, 0, 0, 51, 255]),
    "padding stays black": (dicom([-2000, 0, 2, 10], PixelPaddingValue=-2000, **NEGATIVE), [0, 255, 204, 0]),
    "padding among the values": (dicom([-2, 0, 8], PixelPaddingValue=0), [0, 51, 255]),
    "MONOCHROME1": (dicom([10, 30], **WINDOW, **NEGATIVE), [204, 153]),
    "INVERSE": (dicom([10, 30], **WINDOW, PresentationLUTShape="INVERSE"), [204, 153]),
    "MONOCHROME1 and INVERSE": (dicom([10, 30], **WINDOW, **NEGATIVE, PresentationLUTShape="INVERSE"), [204, 153]),
}


@pytest.mark.parametrize(("data", "expected"), DICOM_GREYS.values(), ids=DICOM_GREYS)
def test_dicom_grey(data, expected):
    assert greys(data) == expected


TWO_COLOURS = [[255, 51, 0], [0, 0, 255]]
TABLES = [(0xFF00, 0), (0x3300, 0), (0, 0xFFFF)]
DICOM_COLOURS = {
    "RGB": (dicom(TWO_COLOURS, "u1"), TWO_COLOURS),
    "planar": (dicom([[255, 0, 51], [0, 0, 255]], "u1", PlanarConfiguration=1), TWO_COLOURS),
    "12-bit": (dicom([[819, 0, 0]], "<u2", BitsStored=12), [[51, 0, 0]]),
    "12 bits declared as 16": (dicom([[4095, 819, 0]], "<u2"), [[255, 51, 0]]),
    # R = Y + 1.402 (Cr - 128), G = Y - 0.714 (Cr - 128)
    "YBR": (dicom([[100, 128, 178]] * 2, "u1", PhotometricInterpretation="YBR_FULL"), [[170, 64, 100]] * 2),
    "8-bit palette": (palette([0, 9], "u1", [2, 5, 8], [b"\xff\0", b"\x33\0", b"\0\xff"]), TWO_COLOURS),
    "16-bit palette": (
        palette([300, 301], "<u2", [2, 300, 16], [words(*table, order="<") for table in TABLES]),
        [[254, 51, 0], [0, 0, 255]],
    ),
    "big-endian palette": (
        palette([0, 1], ">u2", [2, 0, 16], [words(*table) for table in TABLES], syntax=uid.ExplicitVRBigEndian),
        [[254, 51, 0], [0, 0, 255]],
    ),
    # One discrete entry of 0, then a line of five entries up to 65535.
    "segmented palette": (
        palette([1, 5], "u1", [6, 0, 16], [words(0, 1, 0, 1, 5, 65535, order="<")] * 3, "Segmented"),
        [[51, 51, 51], WHITE],
    ),
}


@pytest.mark.parametrize(("data", "expected"), DICOM_COLOURS.values(), ids=DICOM_COLOURS)
def test_dicom_colour(data, expected):
    assert colours(data) == expected


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_dicom_without_preamble_or_file_meta(syntax):
    data = dicom([10, 30], syntax=syntax, **WINDOW)
    body = 144 + int.from_bytes(data[140:144], "little")
    assert [greys(data[start:]) for start in (128, 132, body)] == [[51, 102]] * 3


def test_rle_dicom():
    dataset = dcmread(io.BytesIO(dicom([-100, -60, 100])))
    dataset.compress(uid.RLELossless)
    assert greys(written(dataset)) == [0, 51, 255]


@pytest.mark.parametrize("marker", [b"", b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1"], ids=["plain", "Adobe"])
def test_jpeg_dicom_is_converted_from_ybr_once(marker):
    stream = saved(Image.new("RGB", (48, 32), (200, 60, 30)), "JPEG", quality=95)
    assert shown(compressed(stream[:2] + marker + stream[2:]))[0, 0].tolist() == pytest.approx([200, 60, 30], abs=2)


HALVES = Image.fromarray(np.repeat(np.array([[[200, 60, 30], [20, 90, 220]]], np.uint8), 24, 1).repeat(32, 0))


def without_app0(jpeg):
    return jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]


STREAMS = {  # each with the colour spaces that a header may claim for it
    "JFIF": (saved(HALVES, "JPEG", quality=95), ["YBR_FULL_422", "RGB"]),
    "subsampled": (without_app0(saved(HALVES, "JPEG", quality=95, subsampling=1)), ["YBR_FULL_422", "RGB"]),
    "unmarked": (without_app0(saved(HALVES, "JPEG", quality=95, subsampling=0)), ["YBR_FULL"]),
    "RGB": (saved(HALVES, "JPEG", quality=95, keep_rgb=True), ["RGB", "YBR_FULL"]),
    "RGB by its ids": (without_app0(saved(HALVES, "JPEG", quality=95, keep_rgb=True)), ["RGB", "YBR_FULL"]),
    "2000": (saved(HALVES, "JPEG2000", no_jp2=True), ["RGB"]),
    "2000 of YBR": (saved(HALVES.convert("YCbCr"), "JPEG2000", no_jp2=True), ["YBR_FULL"]),
    "2000 transformed": (saved(HALVES, "JPEG2000", no_jp2=True, mct=1), ["YBR_RCT", "RGB", "YBR_FULL"]),
    "2000 in sYCC": (saved(HALVES.convert("YCbCr"), "JPEG2000"), ["YBR_FULL", "RGB"]),
}


@pytest.mark.parametrize("name", STREAMS)
def test_compressed_colour_follows_the_stream_where_the_header_contradicts_it(name):
    stream, claims = STREAMS[name]
    syntax = uid.JPEG2000Lossless if name.startswith("2000") else uid.JPEGBaseline8Bit
    for claim in claims:
        for planar in (0, 1):
            pixels = shown(compressed(stream, syntax, PhotometricInterpretation=claim, PlanarConfiguration=planar))
            assert [*pixels[5, 5], *pixels[25, 40]] == pytest.approx([200, 60, 30, 20, 90, 220], abs=3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_a_decimal_comma_is_a_point(syntax):
    numbers = {"RescaleSlope": "2.00", "RescaleIntercept": "-1000.0", "WindowCenter": ["40.5", "7.5"]}
    data = dicom([505, 515], "<u2", syntax, WindowWidth=101, **numbers)
    for number in (b"2.00", b"-1000.0", b"40.5\\7.5"):
        data = data.replace(number, number.replace(b".", b","))
    assert greys(data) == [51, 102]
    with pytest.raises(MedreproError, match="WindowCenter is 4,,5"):
        shown(data.replace(b"40,5", b"4,,5"))


@pytest.mark.parametrize(
    "name",
    [
        *("693_UNCR", "J2K_pixelrep_mismatch", "explicit_VR-UN", "CT_small", "MR2_UNCR", "RG1_UNCR", "RG3_UNCR"),
        *("MR-SIEMENS-DICOM-WithOverlays", "US1_UNCR", "OBXXXX1A", "color-px", "color3d_jpeg_baseline"),
        "gdcm-US-ALOKA-16",
    ],
)
def test_clinical_samples_load(name):
    header = dcmread(sample(name), stop_before_pixels=True)
    image = load_image(sample(name))
    assert image.size == (header.Columns, header.Rows)
    assert np.asarray(image).std() > 10


@pytest.mark.parametrize(
    ("name", "twin"),
    [("693_UNCR", "693_J2KR"), ("US1_UNCR", "US1_J2KR"), ("color-px", "color-pl"), ("OBXXXX1A", "OBXXXX1A_expb")],
)
def test_lossless_encodings_agree(name, twin):
    assert pixel_digest(load_image(sample(name))) == pixel_digest(load_image(sample(twin)))


def test_pydicom_is_imported_only_for_dicom():
    code = "import sys, medrepro.images; sys.exit('pydicom' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])


# Refusals

JPEG = saved(NOISE, "JPEG")
REFUSED = {
    "empty": (b"", "empty"),
    "text": (b"<html>Not found</html>", "not a JPEG"),
    "PostScript": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not a JPEG"),
    "truncated JPEG": (JPEG[:-200], "truncated"),
    "truncated PNG": (saved(NOISE, "PNG")[:-200], "truncated"),
    "truncated TIFF": (saved(NOISE, "TIFF")[:-200], "truncated"),
    "truncated DICOM": (dicom(range(100))[:-20], "less than expected"),
    "truncated compressed DICOM": (compressed(JPEG)[:-200], "truncated"),
    "truncated JPEG in DICOM": (compressed(JPEG[:-200]), "truncated"),
    "no JPEG in DICOM": (compressed(b"junk"), "damaged"),
    "rows and columns swapped": (compressed(JPEG, Rows=48, Columns=32), "holds 48 x 32"),
    "grey JPEG called colour": (compressed(saved(NOISE[..., 0], "JPEG")), "3 samples a pixel, but it holds 1"),
    "no pixels": (written(dcmread(io.BytesIO(dicom([1])), stop_before_pixels=True)), "no pixel data"),
    "video": (compressed(b"junk", uid.MPEG2MPML), "MPEG2"),
    "huge PNG": (png(b"", 10_000, 8, 0, height=10_000), "decompression bomb"),
    "huge DICOM": (dicom([1], Rows=60_000, Columns=60_000), "decompression bomb"),
    "all NaN": (tiff([math.nan], "<f4"), "finite"),
    "all NaN DICOM": (dicom([math.nan], "<f4", **WINDOW), "finite"),
    "16-bit CMYK": (tiff([[1, 2, 3, 4]], "<u2", 5), "CMYK"),
    "16-bit planes": (tiff([[1, 2, 3]], "<u2", 2, tags={284: 2}), "separate planes"),
    "slope 0": (dicom([1], RescaleSlope=0, RescaleIntercept=0), "RescaleSlope"),
    "unknown window function": (dicom([1], **WINDOW, VOILUTFunction="LOG"), "LOG"),
    "presentation table": (dicom([1], PresentationLUTSequence=lut([0, 1], 0, 16)), "Presentation LUT"),
    "unknown colours": (dicom([[1, 2, 3]] * 2, "u1", PhotometricInterpretation="HSV"), "HSV"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("data", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_file_and_cause(data, cause, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    with pytest.raises(MedreproError, match=f"ward/7.img: .*{cause}"):
        decode_image(data, "ward/7.img")
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_missing_file_and_folder_are_named(tmp_path):
    for path in (tmp_path / "absent.png", tmp_path):
        with pytest.raises(MedreproError, match=path.name):
            load_image(path)


@pytest.mark.skipif(get_decoder(uid.JPEGLSLossless).is_available, reason="a JPEG-LS decoder is installed")
def test_missing_decoder_says_what_to_install():
    with pytest.raises(MedreproError, match="pip install pyjpegls"):
        decode_image(compressed(b"junk", uid.JPEGLSLossless), "scan")


# Digests and saving


def test_digest_covers_size_and_pixels():
    assert pixel_digest(Image.new("RGB", (2, 1), (1, 2, 3))) == hashlib.sha256(b"2x1:\1\2\3\1\2\3").hexdigest()
    assert pixel_digest(Image.new("RGB", (2, 1))) != pixel_digest(Image.new("RGB", (1, 2)))
    with pytest.raises(ValueError, match="I;16"):
        pixel_digest(Image.new("I;16", (1, 1)))


@pytest.mark.parametrize(("pixels", "mode"), [(NOISE, "RGB"), (NOISE[..., [0, 0, 0]] // 2, "L")])
def test_saved_png_holds_the_pixels_and_nothing_else(pixels, mode, tmp_path):
    image = Image.fromarray(pixels)
    save_png(image, tmp_path / "plain")
    image.info = {"icc_profile": b"profile", "transparency": (0, 0, 0)}
    save_png(image, tmp_path / "tagged")
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "tagged").read_bytes()
    assert np.array_equal(load_image(tmp_path / "tagged"), pixels)
    with Image.open(tmp_path / "tagged") as stored:
        assert (stored.mode, stored.info) == (mode, {})
