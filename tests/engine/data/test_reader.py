import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import fewshift
from fewshift.data.loading import load_dataset
from fewshift.data.reader import Unreadable, decode, tiff_choices
from fewshift.jobs import JobContext, Note

CORNERS = np.array([[[255, 255, 255], [0, 200, 0]], [[40, 0, 255], [0, 0, 0]]], "uint8")
RGB = np.asarray(Image.fromarray(CORNERS).resize((72, 48), Image.Resampling.BILINEAR)) / 255
GREY = RGB.mean(2)
NOISE = np.random.default_rng(0).uniform(0.1, 0.9, (48, 72, 10))
HOLE = np.ones((48, 72))
HOLE[:20, :30] = 0
ON_WHITE = np.where(HOLE[..., None], RGB, 1)
COLOUR = {"photometric": "rgb"}
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}


def whole(values, top=65535, kind="uint16"):
    return np.rint(values * top).astype(kind)


def byte(values):
    return whole(values, 255, "uint8")


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def planes(values):
    return np.moveaxis(values, 2, 0)


def read(content):
    return np.asarray(decode(io.BytesIO(content), "picture.tif")) / 255


def marked(values, mark, side=2):
    values = values.copy()
    values[-side:, -side:] = mark
    return values


def error(content, reference):
    return np.abs(read(content) - np.atleast_3d(reference)).mean() * 255


SAME = {
    "hot pixel": (tiff(marked(whole(GREY, 1023), 65535)), GREY),
    "dim 12 bits": (tiff(whole(GREY * 0.6, 4095)), GREY * 0.6),
    "white is zero": (tiff(whole(1 - GREY), photometric="miniswhite"), GREY),
    "12-bit white is zero": (tiff(whole(1 - GREY, 4095), photometric="miniswhite"), GREY),
    "signed float": (tiff((GREY * 2 - 1).astype("float32")), GREY),
    "signed whole": (tiff(whole(GREY * 2 - 1, 1023, "int16")), GREY),
    "32 bits": (tiff(whole(GREY, 2**31, "uint32")), GREY),
    "float64": (tiff(GREY), GREY),
    "float16": (tiff(GREY.astype("float16")), GREY),
    "complex": (tiff((GREY * 1j).astype("complex64")), GREY),
    "big-endian": (tiff(whole(GREY), byteorder=">"), GREY),
    "big-endian BigTIFF": (tiff(byte(RGB), byteorder=">", bigtiff=True), RGB),
    "tiled LZW": (tiff(whole(RGB), tile=(32, 32), compression="lzw", predictor=True), RGB),
    "JPEG XL": (tiff(byte(RGB), compression="jpegxl"), RGB),
    "10-bit colour": (tiff(whole(RGB, 1023), **COLOUR), RGB),
    "planar": (tiff(planes(whole(RGB)), planarconfig="separate", **COLOUR), RGB),
    "ImageJ": (tiff(planes(byte(RGB)), imagej=True, metadata={"axes": "CYX"}), RGB),
    "OME": (tiff(planes(whole(RGB)), ome=True, photometric=1, metadata={"axes": "CYX"}), RGB),
    "palette": (tiff(byte(1 - GREY), colormap=whole(np.linspace([1] * 3, 0, 256).T)), GREY),
    "CMYK": (tiff(whole(np.dstack([1 - RGB, 0 * GREY])), photometric="separated"), RGB),
    "colour PNG": (imagecodecs.png_encode(whole(RGB, 1023)), RGB),
    "cutout PNG": (imagecodecs.png_encode(whole(np.dstack([RGB, HOLE]))), ON_WHITE),
    "deep cutout": (tiff(whole(np.dstack([RGB, HOLE])), **COLOUR), ON_WHITE),
    "cutout": (tiff(byte(np.dstack([RGB, HOLE])), **COLOUR), ON_WHITE),
    "fade": (tiff(byte(np.dstack([0 * RGB, GREY])), **COLOUR), 1 - GREY),
    "premultiplied": (
        tiff(whole(np.dstack([RGB * 0.6, 0.6 + 0 * GREY])), extrasamples=[1], **COLOUR),
        RGB * 0.6 + 0.4,
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_an_encoding_shows_the_same_picture_and_needs_no_note(name):
    content, reference = SAME[name]
    assert error(content, reference) < 3
    assert "PNG" in name or not tiff_choices(io.BytesIO(content))


FOUR, STACK = np.dstack([RGB, NOISE[..., 0]]), np.stack([1 - GREY, GREY, GREY / 2])
PARTS = {
    "two": (tiff(byte(np.dstack([GREY, NOISE[..., 0]])), **BANDS), GREY, "2 bands"),
    "infrared": (tiff(whole(FOUR, 4095), extrasamples=[0], **COLOUR), RGB, "4 bands"),
    "infrared tagged as alpha": (tiff(byte(FOUR), extrasamples=[2], **COLOUR), RGB, "4 bands"),
    "five": (tiff(np.dstack([RGB, NOISE[..., :2]]), **BANDS), RGB, "5 bands"),
    "thirteen": (tiff(whole(np.dstack([RGB, NOISE])), **BANDS), RGB, "13 bands"),
    "a page a row": (tiff(whole(np.dstack([RGB, NOISE]))), RGB, "13 bands"),
    "pages": (tiff(whole(STACK), photometric="minisblack"), 1 - GREY, "first page"),
    "slices": (tiff(byte(STACK), imagej=True, metadata={"axes": "ZYX"}), GREY, "middle slice"),
    "slices in one page": (
        tiff(whole(STACK), imagej=True, truncate=True, metadata={"axes": "ZYX"}),
        GREY,
        "middle slice",
    ),
    "slices of channels": (
        tiff(
            whole(np.stack([planes(RGB) * n for n in (0, 1, 0)])),
            imagej=True,
            metadata={"axes": "ZCYX"},
        ),
        RGB,
        "middle slice",
    ),
}


@pytest.mark.parametrize("name", PARTS)
def test_bands_and_slices_are_chosen_by_rule_and_named(name):
    content, reference, words = PARTS[name]
    assert error(content, reference) < 3
    assert [words in choice for choice in tiff_choices(io.BytesIO(content))] == [True]


@pytest.mark.parametrize("mark", [-9999, np.nan, np.inf, np.finfo(float).min, 1e30])
@pytest.mark.parametrize("side", [1, 20])
def test_a_no_data_value_of_any_area_does_not_set_the_range(mark, side):
    assert np.abs(read(tiff(marked(GREY, mark, side)))[:28, :, 0] - GREY[:28]).max() < 0.02


def test_a_declared_no_data_value_is_black():
    content = tiff(marked(whole(GREY, 1023), 65535, 20), extratags=[(42113, "s", 0, "65535")])
    assert error(content, marked(GREY, 0, 20)) < 1


@pytest.mark.parametrize(
    "frame", [whole(GREY, 400) + 29_300, marked(whole(GREY, 900) + 29_300, 0), 293 + GREY * 4]
)
def test_a_thermal_frame_is_visible(frame):
    shown = read(tiff(frame))[..., 0]
    assert np.ptp(shown[:40]) > 0.5
    assert np.corrcoef(shown.ravel(), GREY.ravel())[0, 1] > 0.98


def test_brightness_never_jumps():
    tops = np.geomspace(100, 65535, 220)
    means = [read(tiff(whole(GREY, top))).mean() * 255 for top in tops]
    assert np.abs(np.diff(means)).max() < 5
    assert min(means) > 0.45 * max(means)
    flat = np.full(GREY.shape, 1000, "uint16")
    assert error(tiff(flat + (GREY > 0.5)), read(tiff(flat))) < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_upright(orientation):
    tagged = Image.fromarray(byte(RGB))
    tagged.getexif()[274] = orientation
    content = tiff(whole(RGB), extratags=[(274, "H", 1, orientation)])
    assert error(content, np.asarray(ImageOps.exif_transpose(tagged)) / 255) < 1


@pytest.mark.parametrize("values", [byte(RGB), whole(RGB)])
@pytest.mark.parametrize("length", [6, 60, -200])
def test_a_truncated_tiff_is_damaged(values, length):
    with pytest.raises(Unreadable, match="truncated"):
        read(tiff(values, compression="zlib")[:length])


def test_bands_get_one_note_in_a_data_set_and_in_predict(tmp_path, stand_in_hub):
    for name in ("a/1.tif", "a/2.tif", "b/1.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(PARTS["thirteen"][0] + name.encode())
    for _ in ("read", "remembered"):
        assert sum("13 bands" in note for note in load_dataset(tmp_path).notes) == 1
    for supports in (tmp_path, {name: tmp_path / name for name in "ab"}):
        events = []
        fewshift.predict(supports, tmp_path / "a", context=JobContext(events.append))
        assert sum("13 bands" in event.text for event in events if isinstance(event, Note)) == 1


def test_files_that_are_not_read_are_named_with_what_to_do(plant):
    root = plant("a/1.png", "b/1.png")
    kinds = {"1.dcm": "DICOM", "IM0001": "DICOM", "2.SVS": "whole-slide", "3.srw": "camera raw"}
    kinds |= {"4.MOV": "video", "5.nii.gz": "scientific"}
    for name, kind in kinds.items():
        (root / "a" / name).write_bytes(bytes(128) + b"DICM" if kind == "DICOM" else tiff(GREY))
    reasons = {item.path: item.reason for item in load_dataset(root).skipped}
    assert len(reasons) == len(kinds)
    for name, kind in kinds.items():
        assert kind in reasons[str(root / "a" / name)]
        assert "export" in reasons[str(root / "a" / name)]
