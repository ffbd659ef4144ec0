import json
import os
import pickle

import numpy as np
import pytest
import torch

from fewshift.data.benchmarks import read_benchmark
from fewshift.data.benchmarks.catalogue import mini_imagenet_ids
from fewshift.data.dataset import SPLITS
from fewshift.data.images import read_image
from fewshift.data.loading import load_dataset
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET

METADATA = "metadata_compositional-split-natural.t7"
MINI = {"train": "n01532829", "val": "n01855672", "test": "n02099601"}
MINI_ROWS = [("house finch", "", "train"), ("goose", "", "val"), ("golden retriever", "", "test")]


def record(image, attribute, label, split="train", **more):
    return {"image": image, "attr": attribute, "obj": label, "set": split, **more}


def class_counts(dataset):
    return [len(dataset.classes_in(split)) for split in SPLITS]


def test_cifar_fs_follows_its_split_lists(plant, labels):
    root = plant("data/train/1.png", "data/otter/1.png", "data/bed/1.png")
    (root / "splits/bertinetto").mkdir(parents=True)
    for split, name in zip(SPLITS, ("train", "otter", "bed"), strict=True):
        (root / f"splits/bertinetto/{split}.txt").write_text(f"{name}\n")
    dataset = load_dataset(root)
    assert dataset.benchmark == "cifar-fs"
    assert labels(dataset) == [("train", "", "train"), ("otter", "", "val"), ("bed", "", "test")]


def test_cub_is_split_by_folder_number(plant, labels):
    birds = ("001.Black_footed_Albatross", "002.Laysan_Albatross", "004.Groove_billed_Ani")
    dataset = load_dataset(plant(*(f"CUB_200_2011/images/{bird}/1.jpg" for bird in birds)))
    assert dataset.benchmark == "cub"
    assert labels(dataset) == [
        ("Black footed Albatross", "", "train"),
        ("Laysan Albatross", "", "val"),
        ("Groove billed Ani", "", "test"),
    ]


def test_mini_imagenet_lists_give_words_for_wordnet_ids(plant, labels):
    for split, name in MINI.items():
        root = plant(f"images/{name}01.jpg")
        (root / f"{split}.csv").write_text(f"filename,label\n{name}01.jpg,{name}\n")
    dataset = load_dataset(root)
    assert (dataset.benchmark, labels(dataset)) == ("mini-imagenet", MINI_ROWS)


def test_mini_imagenet_folders_get_the_published_split(plant):
    dataset = load_dataset(plant(*(f"train/{name}/1.jpg" for name in mini_imagenet_ids())))
    assert class_counts(dataset) == [64, 16, 20]
    assert "golden retriever" in dataset.classes_in("test")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickled_arrays_keep_their_pixels(tmp_path, labels, protocol):
    pixels = np.random.default_rng(0).integers(256, size=(3, 1, 6, 8, 3), dtype="uint8")
    for place, (split, name) in enumerate(MINI.items()):
        content = {"data": pixels[place], "labels": [np.int64(9)], "catname2label": {name: 9}}
        stem = f"miniImageNet_category_split_{split.replace('train', 'train_phase_train')}"
        (tmp_path / f"{stem}.pickle").write_bytes(pickle.dumps(content, protocol))
    dataset = load_dataset(tmp_path)
    assert (dataset.benchmark, labels(dataset)) == ("mini-imagenet", MINI_ROWS)
    assert np.array_equal(read_image(dataset.paths[2]), pixels[2, 0])


@pytest.mark.parametrize(("counts", "name"), [([64, 16, 20], "cifar-fs"), ([60, 20, 20], "")])
def test_cifar_fs_pickles_are_told_from_fc100(tmp_path, counts, name):
    for split, count in zip(SPLITS, counts, strict=True):
        content = {"data": np.zeros((count, 2, 2, 3), "uint8"), "labels": list(range(count))}
        (tmp_path / f"{split}.pickle").write_bytes(pickle.dumps(content))
    dataset = load_dataset(tmp_path / "train.pickle")
    assert (dataset.benchmark, class_counts(dataset)) == (name, counts)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("names", [[METADATA], [f"{split}.pickle" for split in SPLITS]])
def test_a_file_that_would_run_code_is_refused(tmp_path, names):
    for name in names:
        (tmp_path / name).write_bytes(pickle.dumps(MakesFolder(tmp_path / "ran")))
    with pytest.raises(FewshiftError, match=r"would run \w+\.mkdir"):
        load_dataset(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("lists_every_class", [True, False])
def test_json_lists_from_another_machine_find_their_photos(plant, labels, lists_every_class):
    names = list(MINI.values())
    for label, (stem, name) in enumerate(zip(("base", "val", "novel"), names, strict=True)):
        root = plant(f"images/{name}01.jpg")
        content = {
            "label_names": names if lists_every_class else [name],
            "image_names": [f"/home/someone/mini/{name}01.jpg"],
            "image_labels": [label],
        }
        (root / f"{stem}.json").write_text(json.dumps(content))
    dataset = load_dataset(root)
    assert (dataset.benchmark, labels(dataset)) == ("mini-imagenet", MINI_ROWS)


@pytest.mark.parametrize("gap", [" ", "_"])
def test_mit_states_folders_name_attribute_and_object(plant, labels, gap):
    pairs = (f"adj{gap}apple", f"ripe{gap}apple")
    dataset = load_dataset(plant(*(f"release_dataset/images/{pair}/1.jpg" for pair in pairs)))
    assert dataset.benchmark == "mit-states"
    assert labels(dataset) == [("apple", "", ""), ("apple", "ripe", "")]


@pytest.mark.parametrize("is_zip", [True, False])
def test_metadata_is_read_in_both_torch_formats(plant, labels, is_zip):
    root = plant("images/ripe apple/1.jpg")
    records = [
        record("ripe_apple/1.jpg", "ripe", "apple"),
        record("adj_apple/1.jpg", "NA", "apple"),
    ]
    torch.save(records, root / METADATA, _use_new_zipfile_serialization=is_zip)
    dataset = load_dataset(root)
    assert (dataset.benchmark, labels(dataset)) == ("mit-states", [("apple", "ripe", "")])
    assert dataset.skipped == ()


def test_ut_zappos_opens_before_its_photos_are_rearranged(plant, labels):
    root = plant("ut-zap50k-images/Boots/A.B%2E/1.2.jpg") / "ut-zap50k"
    root.mkdir()
    boot = record("x/1.2.jpg", "Faux.Leather", "Boots.Mid-Calf", _image="Boots/A.B./1.2.jpg")
    torch.save([boot], root / METADATA)
    dataset = load_dataset(root)
    assert dataset.benchmark == "ut-zappos"
    assert labels(dataset) == [("Boots Mid-Calf", "Faux Leather", "")]


def test_c_gqa_keeps_frequent_pairs_and_gets_the_papers_class_counts(tmp_path):
    photos = {(f"o{n}", colour): 6 for n in range(181) for colour in ("red", "tan")}
    photos |= {("o0", "rare"): 5, ("plain", "red"): 20}
    records = [
        record(f"2373554-{n}-{colour}-{label}.jpg", colour, label)
        for (label, colour), count in photos.items()
        for n in range(count)
    ]
    torch.save(records, tmp_path / METADATA)
    found = read_benchmark(tmp_path, QUIET)
    classes = [{entry.label for entry in found.entries if entry.split == split} for split in SPLITS]
    assert (found.benchmark, len(found.entries)) == ("c-gqa", 181 * 12)
    assert list(map(len, classes)) == [120, 30, 31]


def test_c_gqa_opens_inside_the_folder_that_its_archive_adds(plant, labels):
    root = plant("cgqa/images/2373554-11-white-snow.jpg", "__MACOSX/cgqa/._images.jpg")
    torch.save([record("2373554-11-white-snow.jpg", "white", "snow")], root / "cgqa" / METADATA)
    dataset = load_dataset(root)
    assert (dataset.benchmark, labels(dataset)) == ("c-gqa", [("snow", "white", "")])


def test_c_gqa_without_metadata_is_read_from_its_file_names(plant, labels):
    dataset = load_dataset(plant("images/2373554-11-white-dry-erase_board.jpg"))
    assert (dataset.benchmark, labels(dataset)) == ("c-gqa", [("dry-erase_board", "white", "")])


def test_grocery_has_kinds_as_classes_and_varieties_as_attributes(plant, labels):
    root = plant(*(f"dataset/{split}/1.jpg" for split in SPLITS), "sample_images/1.png")
    (root / "dataset/classes.csv").write_text(
        "Class Name,Class ID,Coarse Class Name,Coarse Class ID\n"
        "Galia-Melon,0,Melon,0\nCantaloupe,1,Melon,0\nRed-Beet,2,Red-Beet,1\n"
    )
    for number, split in enumerate(SPLITS):
        (root / f"dataset/{split}.txt").write_text(f"{split}/1.jpg, {number}, {number // 2}\n")
    expected = [("melon", "galia", ""), ("melon", "cantaloupe", ""), ("red beet", "", "")]
    assert labels(load_dataset(root)) == expected


def test_a_users_own_folders_are_not_taken_for_a_benchmark(plant):
    dataset = load_dataset(plant("images/golden_delicious/1.jpg", "images/pink lady/1.jpg"))
    assert (dataset.benchmark, dataset.classes) == ("", ("golden_delicious", "pink lady"))
