"""Reads a picture as Fewshift does, and classifies it with a model that Fewshift exported.

    answer = Classifier("classifier.onnx").classify("photo.jpg")

Each export comes with a copy of this file, so it imports nothing from Fewshift. It needs numpy,
pillow and onnxruntime; tifffile and imagecodecs for TIFF and 16-bit PNG; pillow-heif for HEIC.
It is under the MIT licence.
"""

import errno
import functools
import io
import logging
import math
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()

MAX_PIXELS = 400_000_000

Image.init()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Its faults are raised as well.

# EPS runs Ghostscript, and IPTC can wrap EPS. Pillow recognises the others but cannot decode them.
_NEVER_OPENED = {"EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
FORMATS = [name for name in Image.ID if name not in _NEVER_OPENED]

_DAMAGED = "it is truncated or damaged; copy it again"
_TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
_DICOM = "it is a DICOM file; export it as PNG or TIFF"
_RAW = "it is a camera raw file; export it as JPEG"
_SLIDE = "it is a whole-slide image; export the regions that matter as TIFF or PNG"
_VIDEO = "it is a video; export frames as JPEG or PNG"
_OWN_FORMAT = "it is in a scientific format that is not read; export it as TIFF"
# By name, since many of these would open as TIFF and give only the small preview inside.
NOT_READ = {
    f".{suffix}": reason
    for reason, suffixes in {
        _DICOM: "dcm dicom ima",
        _RAW: "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw "
        "rw2 rwl sr2 srf srw x3f",
        _SLIDE: "bif isyntax mrxs ndpi qptiff scn svs svslide vms vmu vsi",
        _VIDEO: "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv vob webm wmv",
        _OWN_FORMAT: "czi dm3 dm4 exr hdr ims lif mha mrc nd2 nii nii.gz nrrd oib oir",
    }.items()
    for suffix in suffixes.split()
}
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK = 0, 1, 2, 3, 5
_PREMULTIPLIED, _ALPHA = 1, 2
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pairs of a picture's top value and the value shown as white. White rests on each usual depth, so
# that darker pictures stay darker, and climbs to the next one without a step.
_WHITES = [(2.0**-130, 2.0**-128), (0.25, 1), (1, 1)]
_WHITES += [(2**bits * share, 2**bits - 1) for bits in (8, 10, 12, 14, 16) for share in (0.5, 1)]
_WHITES += [(2.0**130, 2.0**130)]
_OUTLIERS = 0.25
"""Per cent, at each end and in each of two rounds."""


class Unreadable(ValueError):
    """The message gives the cause and the cure."""


class Answer(NamedTuple):
    label: str | None
    """Nothing for a photo unlike every class."""
    confidence: float
    probabilities: NDArray[np.float32]


class Classifier:
    def __init__(self, model: str | Path) -> None:
        stop_onnx_telemetry()
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # Windows' own tracing ignores the variable.
        content = Path(model).read_bytes()
        self.session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        size = self.session.get_modelmeta().custom_metadata_map.get("size")
        self._size = int(size) if size else None

    def classify(self, photo: str | Path) -> Answer:
        image = read_pixels(photo, self._size)
        if side := self._size:  # The file's own resizing can differ by a level, which 8 bits feel.
            image = np.asarray(
                Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR)
            )
        probabilities, confidence, _, label = self.session.run(None, {"image": image})
        return Answer(label.item() or None, float(confidence), probabilities)


def stop_onnx_telemetry() -> None:
    """ONNX Runtime reports to Microsoft unless this is called before it is imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def read_pixels(path: str | Path, size: int | None = None) -> NDArray[np.uint8]:
    """Height × width × 3, as an exported model takes it."""
    with Path(path).open("rb") as file:
        return np.asarray(decode(file, os.fspath(path), size))


def decode(file: BinaryIO, name: str, size: int | None = None) -> Image.Image:
    """Upright sRGB, with transparency on white, and with both sides at least ``size`` long."""
    start = file.read(1024)
    if reason := _DICOM if is_dicom(start) else NOT_READ.get(suffix_of(name)):
        raise Unreadable(reason)
    try:
        file.seek(0)
        is_tiff = start.startswith(_TIFF_STARTS)
        return upright_rgb(_read_tiff(file) if is_tiff else _read_other(file, start, size), size)
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise Unreadable(_what_else(start)) from None
    except (Unreadable, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:  # Decoders raise nearly every type on damaged data.
        if isinstance(error, OSError) and error.errno not in {None, errno.EINVAL}:
            raise  # The disk failed, not the content. EINVAL is a seek to a damaged offset.
        raise Unreadable(_DAMAGED) from error


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def suffix_of(name: str) -> str:
    name = name.lower()
    return name[name.removesuffix(".gz").rfind(".") :]


def _read_other(file: BinaryIO, start: bytes, size: int | None) -> Image.Image:
    image: Image.Image = Image.open(file, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if size is not None and image.format in {"JPEG", "MPO"}:
        image.draft(None, (size, size))
    image.load()
    if image.format != "PNG" or start[24] != 16:
        return image
    import imagecodecs  # Pillow keeps only the high byte of colour, which 10 bits hardly reach.

    file.seek(0)
    bands = np.atleast_3d(imagecodecs.png_decode(file.read()))
    colour, alpha = (bands, None) if bands.shape[2] % 2 else (bands[..., :-1], bands[..., -1])
    levels = _as_8_bit(colour, alpha, is_photo="icc_profile" in image.info)
    return _picture(levels, alpha, {**image.info, "transparency": None})


class _Tiff:
    """The part of a TIFF that is shown: one slice, and one band or three."""

    def __init__(self, tiff: Any) -> None:
        full = [series for series in tiff.series if not series.keyframe.is_reduced]
        self.series = series = (full or tiff.series)[0]
        self.page = page = series.keyframe
        if tiff.is_dng:
            raise Unreadable(_RAW)
        if series.is_pyramidal and series.kind in {"svs", "ndpi", "scn", "bif", "philips", "qpi"}:
            raise Unreadable(_SLIDE)
        if page.imagewidth * page.imagelength > MAX_PIXELS or page.size > 8 * MAX_PIXELS:
            raise Unreadable(_TOO_LARGE)
        pages = series.size // page.size
        outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == pages)
        axes, shape = series.axes[:outer], series.shape[:outer]
        # tifffile saves height × width × bands as one narrow page a row, unless told otherwise.
        self.by_rows = series.axes == "QYX" and series.shape[2] <= 16 < min(series.shape[:2])
        channels = shape[axes.index("C")] if "C" in axes and page.samplesperpixel == 1 else 1
        self.bands = series.shape[2] if self.by_rows else channels * page.samplesperpixel
        slices = 1 if self.by_rows else pages // channels * page.imagedepth
        self.is_stack = slices > 1 or len(full) > 1
        self.has_depth = "Z" in axes or page.imagedepth > 1
        self.keys = [_page_number(axes, shape, channel) for channel in range(min(channels, 3))]
        self.is_whole = len(series) < pages  # ImageJ may list only the first page of a stack.
        extras: list[int] = list(page.extrasamples)
        if page.photometric == _RGB and page.samplesperpixel == 4:
            extras = extras or [_ALPHA]  # OpenCV leaves the tag out.
        kinds = enumerate(extras, page.samplesperpixel - len(extras))
        tagged = [band for band, kind in kinds if kind in {_PREMULTIPLIED, _ALPHA} and band > 0]
        self.is_premultiplied = _PREMULTIPLIED in extras
        self.alpha = next((n for n in tagged if self._is_alpha(n)), None)
        self.bands -= self.alpha is not None
        self.shown = 4 if page.photometric == _CMYK else 3 if self.bands >= 3 else 1

    def _is_alpha(self, band: int) -> bool:
        """Many programs tag any fourth band as alpha. A true one is mostly opaque, or smooth."""
        opacity = _opacity(_thinned(self.values[..., band]))
        seen = opacity[opacity > 0]
        if self.is_premultiplied or not seen.size or seen.min() == seen.max():
            return True
        bends = np.abs(np.diff(opacity.astype(np.int16), 2)) > 2
        is_fade = seen.max() >= 250 and bends.sum() < 0.05 * bends.size
        return bool(is_fade or (seen >= 250).mean() >= 0.25)

    @functools.cached_property
    def values(self) -> NDArray[Any]:
        """Height × width × bands."""
        if self.by_rows:
            return np.asarray(self.series.asarray())
        if self.is_whole:
            pages = list(self.series.asarray().reshape(-1, *self.page.shaped)[self.keys])
        else:
            frames = [frame for key in self.keys if (frame := self.series[key]) is not None]
            for frame in frames:  # Some decoders would fill in what is missing.
                ends = map(sum, zip(frame.dataoffsets, frame.databytecounts, strict=True))
                if max(ends) > frame.parent.filehandle.size:
                    raise Unreadable(_DAMAGED)
            pages = [frame.asarray(maxworkers=1).reshape(self.page.shaped) for frame in frames]
        return np.dstack([plane[len(plane) // 2] for page in pages for plane in page])

    @property
    def is_ordinary(self) -> bool:
        page = self.page
        is_plain = self.bands == self.shown and self.keys == [0] and not self.by_rows
        return bool(is_plain and page.bitspersample <= 8 and page.sampleformat == 1)

    def picture(self) -> Image.Image:
        page, kind = self.page, self.page.photometric
        is_jpeg = page.compression in {6, 7}  # Its decoder turns YCbCr into RGB.
        if kind not in {_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE, _CMYK} and not is_jpeg:
            raise Unreadable("its colour space is not read; save it as RGB")
        colour = self.values[..., : self.shown]
        alpha = None if self.alpha is None else self.values[..., self.alpha]
        if kind == _PALETTE:
            palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            levels = palette.astype(np.uint8)[colour[..., 0].astype(np.intp)]
        elif page.bitspersample < 8:
            levels = colour.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
        else:
            no_data = float(page.tags.valueof("GDAL_NODATA", "nan").replace(",", "."))
            is_photo = page.iccprofile is not None or kind == _CMYK
            levels = _as_8_bit(colour, alpha, no_data, is_photo=is_photo)
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        info = {"icc_profile": page.iccprofile, "exif": exif.tobytes()}
        levels = 255 - levels if kind == _WHITE_IS_ZERO else levels
        return _picture(levels, alpha, info, self.is_premultiplied)

    def choices(self) -> list[str]:
        choices = []
        if self.bands > self.shown:
            used = "the first as grey" if self.shown == 1 else "the first three as red, green, blue"
            choices.append(f"of {self.bands} bands, {used}")
        if self.is_stack:
            used = "the middle slice" if self.has_depth else "the first page"
            choices.append(f"of a stack, {used}")
        return choices


def _page_number(axes: str, shape: tuple[int, ...], channel: int) -> int:
    """That of a channel in the middle slice, at the start of every other axis."""
    number = 0
    for axis, length in zip(axes, shape, strict=True):
        number = number * length + {"C": channel, "Z": length // 2}.get(axis, 0)
    return number


def _open_tiff(file: BinaryIO) -> Any:
    import tifffile

    return tifffile.TiffFile(file, _multifile=False)  # Pixels come from this file alone.


def tiff_choices(file: BinaryIO) -> list[str]:
    """What is shown of a TIFF that holds more than one picture's worth."""
    with _open_tiff(file) as tiff:
        return _Tiff(tiff).choices()


def _read_tiff(file: BinaryIO) -> Image.Image:
    with _open_tiff(file) as opened:
        tiff = _Tiff(opened)
        if tiff.is_ordinary and tiff.page.index == 0 and not tiff.has_depth:
            # Pillow knows more colour spaces, and tifffile more layouts and compressions.
            with suppress(OSError, ValueError):
                image = Image.open(file, formats=["TIFF"])
                image.load()
                return image
        return tiff.picture()


def _picture(
    levels: NDArray[np.uint8],
    alpha: NDArray[Any] | None,
    info: dict[Any, Any],
    is_premultiplied: bool = False,
) -> Image.Image:
    mode = {1: "L", 3: "RGB", 4: "CMYK"}[levels.shape[2]]
    image = Image.frombytes(mode, levels.shape[1::-1], levels.tobytes())
    if alpha is not None:
        bands = (*image.convert("RGB").split(), Image.fromarray(_opacity(alpha)))
        image = Image.merge("RGBa" if is_premultiplied else "RGBA", bands).convert("RGBA")
    image.info = {key: value for key, value in info.items() if value is not None}
    return image


def _opacity(alpha: NDArray[Any]) -> NDArray[np.uint8]:
    if alpha.dtype == np.uint8:
        return alpha
    alpha = np.nan_to_num(alpha, posinf=0, neginf=0)
    return _scaled(alpha, 0, _white_for(max(1, float(alpha.max()))))


def _as_8_bit(
    values: NDArray[Any],
    alpha: NDArray[Any] | None = None,
    no_data: float = math.nan,
    is_photo: bool = False,
) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    if is_photo and values.dtype == np.uint16:  # A colour profile gives the values their meaning.
        return _scaled(values, 0, 65535)
    values = np.abs(values) if values.dtype.kind == "c" else values
    with np.errstate(over="ignore"):
        has_data = np.isfinite(values) & (values != no_data)
    counted = _thinned(has_data)
    if alpha is not None:
        counted = counted & (_thinned(alpha) > 0)[..., None]
    black, white = _range_of(_thinned(values)[counted], is_whole=values.dtype.kind != "f")
    return np.where(has_data, _scaled(values, black, white), np.uint8(0))


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Enough pixels for statistics. An odd step meets every cell of a sensor's mosaic."""
    return values[:: (len(values) // 512) | 1, :: (values.shape[1] // 512) | 1]


def _range_of(values: NDArray[Any], is_whole: bool) -> tuple[float, float]:
    """The values shown as black and as white. Both move smoothly with the picture's own."""
    if not values.size:
        return 0, 1
    # The first round drops its bounds too, and with them a no-data value of any area.
    low, top = _bounds(values)
    inner = values[(values > low) & (values < top)]
    if inner.size and inner.min() < inner.max():
        low, top = _bounds(inner)
    reach = max(top, -low, 1 if is_whole else 2.0**-100)
    black, white = -_white_for(-low) if low < 0 else 0, _white_for(reach)
    # A signal on a high pedestal, as in a thermal frame, is magnified about its middle.
    span, middle = top - low, (top + low) / 2
    contrast = float(np.interp(span / reach, (0.015, 0.06, 0.25), (0.8, 0.3, 0.1)))
    finest = 255 if is_whole else reach / 1000
    width = min(white - black, max(span / contrast, finest))
    room = span / 2 / width
    height = min(max((middle - black) / (white - black), room), 1 - room)
    return middle - height * width, middle + (1 - height) * width


def _bounds(values: NDArray[Any]) -> tuple[float, float]:
    outliers = min(math.ceil(len(values) * _OUTLIERS / 100), (len(values) - 1) // 4)
    ordered = np.sort(values)
    return float(ordered[outliers]), float(ordered[-1 - outliers])


def _white_for(top: float) -> float:
    return float(2 ** np.interp(np.log2(top), *np.log2(_WHITES).T))


def _scaled(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    levels = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 256):  # A whole scene in float64 would fill the memory.
        strip = np.fmin(np.fmax(values[row : row + 256], black, dtype=np.float64), white)
        levels[row : row + 256] = np.rint((strip - black) * (255 / (white - black)))
    return levels


def upright_rgb(image: Image.Image, size: int | None = None) -> Image.Image:
    turn, rgb = _turn_upright(image), _in_srgb(image, size)
    rgb.info = {}  # A stale orientation would turn a saved copy twice.
    return rgb if turn is None else rgb.transpose(turn)


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also rewrites the tags, which fails on many real cameras' files.
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):
        return None


def _in_srgb(image: Image.Image, size: int | None) -> Image.Image:
    """Phones save Display P3 and cameras Adobe RGB, which look dull if taken for sRGB."""
    mode, profile = "CMYK" if image.mode == "CMYK" else "RGB", image.info.get("icc_profile")
    transform = _to_srgb(profile, mode) if isinstance(profile, bytes) else None
    if transform is None:
        return _as_rgb(image)
    pixels = image if mode == "CMYK" else _as_rgb(image)
    if size is not None:  # The transform costs more for each pixel than decoding does.
        pixels = pixels.reduce(max(1, min(pixels.size) // (2 * size)))
    return transform.apply(pixels)


@functools.lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Nothing for a profile that is sRGB already, damaged, or for other channels."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in (source.profile.profile_description or "").lower():
            return None
        target, shared = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE  # Among threads.
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=shared)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = Image.fromarray(_as_8_bit(np.asarray(image)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    cutout = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(cutout, mask=cutout)
    return white


def _what_else(start: bytes) -> str:
    text = start.lower()
    if not start:
        return "the file is empty"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run “git lfs pull”"
    if b"<html" in text or b"<!doctype html" in text:
        return "it is a web page; download the image itself"
    if b"<svg" in text or start.startswith((b"%!PS", b"%PDF", b"\xc5\xd0\xd3\xc6")):
        return "it is a vector drawing; export it as PNG"
    if start.startswith((b"\xff\xd8\xff", b"\x89PNG")) or b"ftyphei" in start:
        return _DAMAGED
    return "it is damaged, or not in a known image format; save it as JPEG or PNG"
