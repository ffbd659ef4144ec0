import shutil
import subprocess
import sys
import unicodedata

import pytest

from fewshift.data.loading import load_dataset
from fewshift.errors import FewshiftError


@pytest.mark.parametrize(
    ("files", "layout", "expected"),
    [
        ("cat dog", "class/", ["cat,,", "dog,,"]),
        (
            "apple/red apple/tart/2024 leek",
            "class/attribute/",
            ["apple,red,", "apple,tart,", "leek,,"],
        ),
        (
            "Train/cat test/owl valid/dog",
            "train|val|test/class/",
            ["owl,,test", "cat,,train", "dog,,val"],
        ),
        (
            "test/owl/red train/cat",
            "train|val|test/class/attribute/",
            ["owl,red,test", "cat,,train"],
        ),
        ("cat/test cat/val dog/val", "class/train|val|test/", ["cat,,", "cat,,", "dog,,"]),
        ("bus/red car/red train/red", "class/attribute/", ["bus,red,", "car,red,", "train,red,"]),
        ("pets/photos/cat pets/photos/dog", "class/", ["cat,,", "dog,,"]),
        ("train/cat train/dog", "class/", ["cat,,", "dog,,"]),
        ("train/cat train/dog unlabelled", "train|val|test/class/", ["cat,,train", "dog,,train"]),
    ],
)
def test_layouts_are_recognised(plant, labels, files, layout, expected):
    dataset = load_dataset(plant(*(f"{folder}/1.png" for folder in files.split())))
    assert dataset.layout == layout
    assert [",".join(row) for row in labels(dataset)] == expected


def test_classes_are_text_in_natural_order(plant):
    dataset = load_dataset(plant(*(f"{name}/a.png" for name in ("10", "2", "007", "7", "B", "a"))))
    assert dataset.classes == ("2", "007", "7", "10", "a", "B")


def test_two_spellings_of_an_accent_are_one_class(plant):
    names = (unicodedata.normalize(form, f"crème/{form}.png") for form in ("NFC", "NFD"))
    dataset = load_dataset(plant(*names))
    assert (dataset.classes, len(dataset)) == (("crème",), 2)


def test_what_is_left_out_is_named_and_no_label_shifts(plant, labels):
    root = plant("ant/1.png", "dog/1.png", "loose.png", "__MACOSX/ant/1.png")
    (root / "bee").mkdir()
    (root / "cat").mkdir()
    (root / "cat" / "1.png").touch()
    before = set(root.rglob("*"))
    dataset = load_dataset(root)
    assert labels(dataset) == [("ant", "", ""), ("dog", "", "")]
    assert [file.path for file in dataset.skipped] == [str(root / "cat/1.png")]
    assert dataset.unlabelled == (str(root / "loose.png"),)
    assert "“bee”" in dataset.notes[0]
    assert "“cat”" in dataset.notes[1]
    assert set(root.rglob("*")) == before


def test_a_split_by_image_is_dropped_and_said(plant):
    dataset = load_dataset(plant("train/cat/1.png", "test/cat/1.png", "test/dog/1.png"))
    assert not dataset.has_splits
    assert "split is by image" in dataset.notes[0]


def test_identical_photos_in_two_classes_and_splits_are_reported(plant):
    root = plant("train/cat/1.png", "test/dog/1.png")
    shutil.copy(root / "train/cat/1.png", root / "test/dog/renamed.png")
    classes, splits, copies = load_dataset(root).notes
    assert "near cop" in copies
    assert "1 identical photo appears under two classes" in classes
    assert "in two splits" in splits
    assert "renamed.png" in splits


@pytest.mark.parametrize(
    ("files", "opened", "cause"),
    [
        ([], "", "holds no photos"),
        (["a.png"], "", "no class folders"),
        (["a.png"], "a.png", "is one photo"),
        ([], "typo", "does not exist"),
    ],
)
def test_what_is_not_a_data_set_is_refused_with_the_cause(plant, files, opened, cause):
    with pytest.raises(FewshiftError, match=cause):
        load_dataset(plant(*files) / opened)


def test_opening_data_imports_neither_torch_nor_qt():
    script = (
        "import sys, fewshift.data.demo as demo, fewshift.data.downloads, numpy\n"
        "demo.draw_photo('fa:cat', 'red', numpy.random.default_rng(0))\n"
        "print({'torch', 'PySide6', 'qtawesome'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
