"""Data sets as Kaggle, the Hub, Roboflow and annotation tools ship them."""

import json
import shutil
from pathlib import Path

import pytest

from fewshift.data.loading import AmbiguousColumns, NoClasses, load_dataset
from fewshift.errors import FewshiftError

BOX = "0.5 0.5 0.2 0.2\n"


def coco(*photos):
    return json.dumps(
        {
            "categories": [{"id": n, "name": c} for n, c in enumerate(["pets", "cat", "dog"])],
            "images": [{"id": n, "file_name": name} for n, (name, *_) in enumerate(photos)],
            "annotations": [
                {"image_id": n, "category_id": c} for n, (_, *ids) in enumerate(photos) for c in ids
            ],
        }
    )


def studio(*photos):
    return json.dumps(
        [
            {
                "data": {"image": f"/data/upload/1/0a1b2c3d-{name}"},
                "annotations": [{"result": [{"value": {"choices": classes}}]}],
            }
            for name, *classes in photos
        ]
    )


def voc(*classes):
    objects = "".join(f"<object><name>{name}</name></object>" for name in classes)
    return f"<annotation>{objects}</annotation>"


# Photos as path=class, with no class for one to sort, and then the other files.
LAYOUTS = {
    "prefixed": ("seg_train/cat/1=cat seg_test/dog/1=dog", {}),
    "intel": ("s_train/s_train/cat/1=cat s_test/s_test/dog/1=dog s_pred/s_pred/1=", {}),
    "doubled": ("train/train/cat/1=cat valid/valid/dog/1=dog test/test/1=", {}),
    "inner images": ("train/images/cat/1=cat train/images/dog/1=dog test/images/1=", {}),
    "flat test": ("cat/1=cat train/1=train test/1= unsorted/1=", {"sample_submission.csv": "id"}),
    "class train": ("train/train/1=train train/bus/1=bus test/train/1=train", {}),
    "only trains": ("train/train/1=train test/bus/1=bus", {}),
    "class test": ("control/1=control test/1=test", {}),
    "split words": ("toy_train/a/1=toy_train test_tube/a/1=test_tube", {}),
    "class photos": ("photos/1=photos labels/1=labels", {}),
    "folders win": ("cat/1=cat dog/1=dog", {"x.csv": "id,label\n1,7", "cat/1.xml": voc("ear")}),
    "names": (
        "train/cat.0=cat train/cat.1=cat train/dog.0=dog train/dog.1=dog test1/1=",
        {},
    ),
    "breeds": ("images/a_b_1=a_b images/a_b_2=a_b images/Pug_1=Pug images/Pug_2=Pug", {}),
    "kaggle": (
        "train_images/0=cat train_images/1=dog test_images/0= test_images/1=",
        {
            "train.csv": "id,width,label\n0,8,cat\n1,8,dog",
            "test.csv": "id,width\n0,8\n1,8",
            "sample_submission.csv": "id,label\n0,cat\n1,cat",
        },
    ),
    "labels.csv": (
        "train/train/a=cat train/train/b=dog test/test/a=",
        {"labels.csv": "id;breed\na;cat\nb;dog", "test.csv": "id\na"},
    ),
    "parts": (
        "h_images_part_1/a=nv h_images_part_2/b=mel",
        {"h_metadata.csv": "lesion_id,image_id,dx\nx,a,nv\ny,b,mel"},
    ),
    "hub": (
        "data/train/1=cat data/test/1=7 data/test/2=",
        {
            "data/train/metadata.csv": "file_name,label\n1.png,cat",
            "data/test/metadata.jsonl": '{"file_name": "1.png", "label": 7}\n'
            '{"file_name": "2.png", "label": null}\n',
        },
    ),
    "one-hot": (
        "train/1=cat train/2= valid/1=train",
        {
            "train/_classes.csv": "filename, cat, train, Unlabeled\n1.png, 1, 0, 0\n2.png, 0, 0, 1",
            "valid/_classes.csv": "filename, cat, train,\n1.png, 0, 1,",
        },
    ),
    "yolo": (
        "train/images/1=no valid/images/1=007 valid/images/2=",
        {
            "data.yaml": "names: [no, 007]",
            "train/labels/1.txt": f"0 {BOX}0 {BOX}",
            "valid/labels/1.txt": f"1 {BOX}",
            "valid/labels/2.txt": "",
        },
    ),
    "ultralytics": (
        "images/train/1=cat images/val/1=dog",
        {
            "pets.yaml": "names:\n  0: cat\n  1: dog",
            "labels/train/1.txt": f"0 {BOX}",
            "labels/val/1.txt": f"1 {BOX}",
        },
    ),
    "coco": (
        "train2017/1=cat val2017/1=dog val2017/2=",
        {
            "annotations/instances_train2017.json": coco(("1.png", 1, 1)),
            "annotations/instances_val2017.json": coco(("1.png", 2), ("2.png",)),
        },
    ),
    "studio": ("images/1=cat images/2=", {"project.json": studio(("1.png", "cat"), ("2.png",))}),
    "studio min": (
        "1=cat",
        {"p.json": '[{"image": "/data/upload/1/0a1b2c3d-1.png","choice":"cat","annotation_id":1}]'},
    ),
    "studio csv": ("1=cat", {"p.csv": "choice,id,image\ncat,9,/data/upload/1/0a1b2c3d-1.png"}),
    "voc": (
        "JPEGImages/1=cat JPEGImages/2=dog",
        {"Annotations/1.xml": voc("cat", "cat"), "Annotations/2.xml": voc("dog")},
    ),
}


@pytest.fixture
def lay_out(plant):
    def write(photos, files):
        root = plant(*(f"set/{photo.partition('=')[0]}.png" for photo in photos.split())) / "set"
        for name, text in {"README.txt": "Pets", **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    return write


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_photo_gets_its_class_or_is_kept_to_sort(lay_out, name, is_zipped):
    root = lay_out(*LAYOUTS[name])
    data = load_dataset(shutil.make_archive(root, "zip", root.parent, "set") if is_zipped else root)
    pairs = [(photo.path, photo.label) for photo in map(data.photo, range(len(data)))]
    read = [
        f"{Path(path).with_suffix('').as_posix().rpartition('/set/')[2]}={label}"
        for path, label in [*pairs, *((path, "") for path in data.unlabelled)]
    ]
    assert (sorted(read), data.skipped) == (sorted(LAYOUTS[name][0].split()), ())


@pytest.mark.parametrize("name", ["intel", "hub"])
def test_the_given_splits_are_kept(lay_out, name):
    data = load_dataset(lay_out(*LAYOUTS[name]))
    assert (data.classes_in("train"), len(data.classes_in("test"))) == (("cat",), 1)


@pytest.mark.parametrize(("name", "file"), [("kaggle", "train.csv"), ("studio", "project.json")])
def test_the_file_of_labels_opens_like_its_folder(lay_out, name, file):
    root = lay_out(*LAYOUTS[name])
    assert load_dataset(root / file).paths == load_dataset(root).paths


@pytest.mark.parametrize(
    ("photos", "files"),
    [
        ("IMG_0001 IMG_0002 DSC_0001 DSC_0002", {}),
        ("image_1 image_2 Screenshot_1 Screenshot_2", {}),
        ("beach_1 beach_2 party_1 party_2 IMG_1", {}),
        ("train/1 test/1", {}),
        ("images/1 masks/1", {"images/1.txt": "a cat"}),
        ("test/1 test/2", {"sample_submission.csv": "id,label\n1,cat\n2,dog"}),
    ],
)
def test_photos_with_no_labels_are_not_given_any(lay_out, photos, files):
    with pytest.raises(NoClasses):
        load_dataset(lay_out(photos, files))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels/1.txt": f"0 {BOX}1 {BOX}", "classes.txt": "cat\ndog"}, "YOLO.*several classes"),
        ({"labels/1.txt": f"0 {BOX}"}, "YOLO.*data.yaml"),
        ({"result.json": coco(("images/1.png", 1, 2))}, "COCO.*several classes"),
        ({"p.json": studio(("1.png", "cat", "dog"))}, "Label Studio.*several classes"),
        ({"p.json": studio(("gone.png", "cat"))}, "Label Studio.*none of the photos"),
        ({"xml/1.xml": voc("cat", "dog")}, "Pascal VOC.*several classes"),
        ({"_classes.csv": "filename,cat,dog\n1.png,1,1"}, "row 2 has several classes"),
        ({"b.csv": "filename,class,xmin\n1.png,cat,0\n1.png,dog,4"}, "boxes.*several classes"),
        ({"metadata.jsonl": '{"file_name": "1.png", "label": ["a", "b"]}'}, "a list"),
        ({"metadata.jsonl": '{"file_name": '}, "Line 1"),
        ({"a.csv": "id,label\n1,cat", "b.csv": "id,label\n1,dog"}, "different classes"),
    ],
)
def test_labels_that_are_not_one_a_photo_are_refused(lay_out, files, cause):
    with pytest.raises(FewshiftError, match=cause):
        load_dataset(lay_out("images/1", files))


def test_a_chosen_column_need_not_be_in_the_test_table(lay_out):
    tables = {"train.csv": "id,kind,age\n1,cat,3", "test.csv": "id,age\n1,4"}
    root = lay_out("train/1 test/1", tables)
    with pytest.raises(AmbiguousColumns, match=r"train\.csv"):
        load_dataset(root)
    data = load_dataset(root, columns={"class": "kind"})
    assert (data.classes, data.unlabelled) == (("cat",), (str(root / "test/1.png"),))


def test_a_missing_photo_is_not_taken_from_another_split(lay_out):
    data = load_dataset(lay_out("train/1 test/2", {"train.csv": "id,label\n1,cat\n2,dog"}))
    assert (data.classes, len(data.skipped), len(data.unlabelled)) == (("cat",), 1, 1)
