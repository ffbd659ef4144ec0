import base64
import io
import os
import pickle
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from fewshift.data.images import UnreadableImage, find_images, read_image
from fewshift.errors import FewshiftError

# Blue on the left and red on the right.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAX1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABoQABAAAAAAAAAIcAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA/WlwcnAAAADdaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAA"
    "AwAhYgABAAZEAcFzwIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAAB"
    "AAAAMAAAAAEAAAAAAAAAAv////AAAAACAAAAEHBpeGkAAAAAAwgICAAAABhpcG1hAAAAAAAAAAEAAQWBAgMFhAAAAI9t"
    "ZGF0AAAAgygBrwngOSMkv//9WO/e/4wGf/9oNnBOP62DP/+pLA3/yCr1FdlYVscuLkwEEXsEjsOWscloL1uLFhY/kryU"
    "D1uhWNoYD0D8dAGXqALnjb7ljBPSMiNfiG4oLlE9kKocGWsnyuJ5+XUS0Isf4Pb7kOzCIBneXqx9a8gRdwqQhS5P+xeA"
)
PICTURE = Image.fromarray(np.array([[[255, 0, 0], [0, 200, 0]], [[0, 0, 255], [9, 9, 9]]], "uint8"))
PICTURE = PICTURE.resize((96, 64), Image.Resampling.BILINEAR)


def matches(image, reference):
    if (image.mode, image.size) != ("RGB", reference.size):
        return False
    return np.abs(np.asarray(image, float) - np.asarray(reference.convert("RGB"))).mean() <= 8


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def from_bytes(content, size=None):
        (tmp_path / "photo.jpg").write_bytes(content)
        return read_image(tmp_path / "photo.jpg", size)

    return from_bytes


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_exactly_once(read, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    tagged = PICTURE.copy()
    tagged.info["exif"] = exif.tobytes()
    image = read(encoded(PICTURE, kind, exif=exif))
    assert matches(image, ImageOps.exif_transpose(tagged))
    assert not image.getexif()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("CMYK", "JPEG"),
        ("RGBA", "PNG"),
        ("P", "GIF"),
        ("RGB", "BMP"),
        ("RGB", "PPM"),
        ("RGB", "JPEG2000"),
        ("RGB", "TGA"),
    ],
)
def test_a_format_is_known_by_content_not_by_name(read, mode, kind):
    stored = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    assert matches(read(encoded(stored, kind)), PICTURE)


def test_heic_is_read(read):
    reference = Image.new("RGB", (64, 48), "red")
    reference.paste("blue", (0, 0, 32, 48))
    assert matches(read(HEIC), reference)


@pytest.mark.parametrize("kind", ["MPO", "TIFF", "GIF", "WEBP", "PNG"])
def test_only_the_first_frame_is_used(read, kind):
    frames = encoded(PICTURE, kind, save_all=True, append_images=[ImageOps.invert(PICTURE)])
    assert matches(read(frames), PICTURE)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_is_neither_clipped_nor_dark(read, bits, kind):
    grey = ImageOps.autocontrast(PICTURE.convert("L"))
    levels = (np.asarray(grey) / 255 * (2**bits - 1)).astype(np.uint16)
    assert matches(read(encoded(Image.fromarray(levels), kind)), grey)


@pytest.mark.parametrize(
    "content",
    [
        encoded(Image.new("RGBA", (8, 8)), "PNG"),
        encoded(Image.new("LA", (8, 8)), "PNG"),
        encoded(Image.new("P", (8, 8)), "GIF", transparency=0),
        encoded(Image.new("RGB", (8, 8)), "PNG", transparency=(0, 0, 0)),
    ],
    ids=["alpha", "grey", "palette", "colour key"],
)
def test_transparency_becomes_white(read, content):
    assert read(content).getpixel((4, 4)) == (255, 255, 255)


def test_a_large_jpeg_is_decoded_small_but_no_smaller_than_asked(read):
    assert read(encoded(PICTURE.resize((1600, 1000)), "JPEG"), size=224).size == (400, 250)


def png_claiming(width, height):
    content = encoded(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (encoded(PICTURE, "JPEG", quality=95)[:-200], "truncated"),
        (encoded(PICTURE, "PNG")[:-200], "truncated"),
        (b"", "empty"),
        (b"<!DOCTYPE html><html>Sign in</html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (encoded(PICTURE, "EPS"), "vector drawing"),
        (png_claiming(25_000, 20_000), "megapixels"),
        (png_claiming(100_000, 100_000), "megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_cause(read, content, reason):
    with pytest.raises(UnreadableImage, match=r"photo\.jpg") as caught:
        read(content)
    assert reason in pickle.loads(pickle.dumps(caught.value)).reason


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UnreadableImage, match=r"gone\.jpg.*missing"):
        read_image(tmp_path / "gone.jpg")


def test_images_are_found_in_natural_order_without_clutter(plant, monkeypatch):
    wanted = ["p/2.JPG", "p/10.jfif", "p/download", "p/商品.png", "p/deep/er/1.png"]
    root = plant(*wanted, "p/._2.JPG", "p/__MACOSX/x.jpg", "p/.ipynb_checkpoints/x.jpg")
    for name in ("notes.txt", "Thumbs.db", "desktop.ini", "README"):
        (root / "p" / name).write_text("clutter")
    monkeypatch.chdir(root)
    assert find_images(["p"]) == [os.path.normpath(name) for name in wanted]


def test_a_path_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(FewshiftError, match="nowhere does not exist"):
        find_images([tmp_path / "nowhere"])


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_and_loops_end(plant):
    root = plant("set/a/1.png", "elsewhere/2.png")
    links = {"set/a/up": "set", "set/a/top": ".", "set/b": "elsewhere", "set/self": "set/self"}
    for link, target in {**links, "elsewhere/back": "set"}.items():
        (root / link).symlink_to(root / target)
    assert find_images([root / "set"]) == [str(root / "set/a/1.png"), str(root / "set/b/2.png")]


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0"])
def test_damaged_camera_tags_do_not_lose_the_photo(read, exif):
    assert matches(read(encoded(PICTURE, "PNG", exif=exif)), PICTURE)


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored(read):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    other = profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    other = other.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = Image.merge("RGB", PICTURE.split()[::-1])
    assert matches(read(encoded(swapped, "JPEG", icc_profile=other)), PICTURE)
    assert matches(read(encoded(PICTURE, "PNG", icc_profile=other[:200])), PICTURE)
