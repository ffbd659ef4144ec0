import shutil
import struct
import tarfile
import zipfile
import zlib

import pytest

from fewshift.data import archives
from fewshift.data.loading import load_dataset
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET
from fewshift.storage.portable import windows_name


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("has_manifest", [False, True])
def test_an_archive_opens_like_its_folder(plant, kind, has_manifest):
    root = plant("in/pets/cat/red/1.png", "in/pets/crème/1.png", "in/__MACOSX/pets/._1.png")
    if has_manifest:
        (root / "in/pets/manifest.csv").write_text("path,class\ncat/red/1.png,tabby")
    dataset = load_dataset(shutil.make_archive(root / "pets", kind, root / "in"))
    assert (dataset.name, dataset.fingerprint) == (
        "pets",
        load_dataset(root / "in/pets").fingerprint,
    )


@pytest.mark.parametrize("name", ["../out.png", "a/../../out.png", "..\\out.png"])
def test_nothing_is_written_outside_the_folder(tmp_path, home, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("cat/1.png", "x")
        archive.writestr(name, "x")
    with pytest.raises(FewshiftError, match="outside its folder"):
        load_dataset(tmp_path / "set.zip")
    assert not list(home.rglob("*.png"))


def test_links_are_not_unpacked(plant):
    root = plant("1.png")
    link = tarfile.TarInfo("dog")
    link.type, link.linkname = tarfile.SYMTYPE, str(root)
    with tarfile.open(root / "set.tar", "w") as archive:
        archive.addfile(link)
        archive.add(root / "1.png", "dog/2.png")
    assert load_dataset(root / "set.tar").classes == ("dog",)
    assert not (root / "2.png").exists()


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_FILES"])
def test_an_archive_past_a_limit_is_refused(plant, monkeypatch, kind, limit):
    root = plant("in/cat/1.png", "in/dog/1.png")
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(FewshiftError, match="over the limit"):
        load_dataset(shutil.make_archive(root / "pets", kind, root / "in"))


@pytest.mark.parametrize(("kind", "suffix"), [("zip", "zip"), ("gztar", "tar.gz")])
def test_half_an_archive_is_refused(plant, kind, suffix):
    root = plant("in/cat/1.png", "in/dog/1.png")
    shutil.make_archive(root / "pets", kind, root / "in")
    archive = root / f"pets.{suffix}"
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    with pytest.raises(FewshiftError, match="incomplete"):
        load_dataset(archive)


def test_two_files_that_the_disk_takes_for_one_are_refused(plant, monkeypatch):
    root = plant("1.png", "2.png")
    with zipfile.ZipFile(root / "set.zip", "w") as archive:
        archive.write(root / "1.png", "cat/a.png")
        archive.write(root / "2.png", "cat/A.PNG")
    monkeypatch.setattr(archives, "_local_name", str.lower)
    with pytest.raises(FewshiftError, match=r"both “cat/a\.png” and “cat/A\.PNG”"):
        load_dataset(root / "set.zip")


def test_names_are_made_safe_for_windows():
    names = {"c:a?.jpg": "c_a_.jpg", "NUL.jpg": "_NUL.jpg", "cat ": "cat", "a\tb": "a_b"}
    assert {name: windows_name(name) for name in names} == names
    first, second = (windows_name(f"{'a' * 99}{n}{'b' * 99}.jpg") for n in (1, 2))
    assert first != second
    assert first.endswith(".jpg")
    assert len(first) < 60


def legacy_zip(plant, name, encoding, *, says_name=False, system=0):
    """A zip of one photo, whose class is written in ``encoding`` with no UTF-8 flag."""
    root, raw = plant("1.png"), f"{name}/1.png".encode(encoding)
    member = zipfile.ZipInfo("x" * len(raw))
    member.create_system = system
    if says_name:
        field = struct.pack("<BL", 1, zlib.crc32(raw)) + f"{name}/1.png".encode()
        member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(root / "set.zip", "w") as archive:
        archive.writestr(member, (root / "1.png").read_bytes())
    (root / "set.zip").write_bytes((root / "set.zip").read_bytes().replace(b"x" * len(raw), raw))
    return root / "set.zip"


# The GBK bytes of the first are also valid UTF-8, and those of the second end in a backslash.
@pytest.mark.parametrize(("name", "encoding"), [("猫", "gbk"), ("表", "sjis"), ("кот", "cp866")])
@pytest.mark.parametrize("says_name", [False, True])
def test_legacy_names_are_right_or_refused_even_if_cached(plant, name, encoding, says_name):
    archive = legacy_zip(plant, name, encoding, says_name=says_name)

    def garble(draft):
        (draft / "garbled").mkdir()
        shutil.copy(archive.with_name("1.png"), draft / "garbled")

    earlier = archives.unpacked_with(garble, archive, QUIET)
    if says_name:
        assert load_dataset(archive).classes == (name,)
    else:
        with pytest.raises(FewshiftError, match=r"encoding.*UTF-8"):
            load_dataset(archive)
    assert (earlier / "garbled/1.png").is_file()


def test_unflagged_utf8_names_from_a_mac_are_read(plant):
    assert load_dataset(legacy_zip(plant, "猫", "utf-8", system=3)).classes == ("猫",)
