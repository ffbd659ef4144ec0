import csv
import io
import unicodedata

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fewshift.data import tables
from fewshift.data.loading import AmbiguousColumns, load_dataset
from fewshift.errors import FewshiftError

CLEAN = [("cat", "", ""), ("dog", "", "")]


@pytest.fixture
def load(plant):
    root = plant("a.png", "b.png", "images/c.png", unicodedata.normalize("NFD", "é/d.png"))

    def from_text(text, **options):
        (root / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_dataset(root / "list.csv", **options)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\r\npath;class\r\na.png;cat\r\nb.png;dog",
        "path,class\ra.png,cat\rb.png,dog\r",
        ' File Name , "Label"\n ./a.png , "cat" \n b.png ,dog\u00a0\n',
        ",path,class\n0,a.png,cat\n1,b.png,dog\n",
        "path\tclass\n1\ta.png\tcat\n2\tb.png\tdog\n",
        "a.png,cat\nb.png,dog\n",
        "Pets\na.png cat\nb.png dog\n",
        "Photos by file and label and split\nclass;path\ncat;a.png\ndog;b.png\n",
        "Saved as .png\npath,class\na.png,cat\npath,class\n# second batch\nb.png,dog\nTotal: 2\n",
        "path,class,,\na.png,cat,,blurry\nb.png,dog,,\n",
        'path,class,notes\na.png,cat,"two\nlines"\nb.png,dog\n',
        "path,class,category,filename\na.png,cat,pet,x\nb.png,dog,pet,y\n",
        "image,file,label\n1,a.png,cat\n2,b.png,dog\n",
        "| path | class |\n| a.png | cat |\n| b.png | dog |\n",
        "path,class\nimages\\c.png,cat\né/D.PNG,dog\n",
        "image,class\nc.png,cat\nb,dog\n",
    ],
)
def test_a_manifest_as_people_save_it_reads_like_a_clean_one(load, labels, text):
    dataset = load(text)
    assert (labels(dataset), dataset.skipped) == (CLEAN, ())


NAMES = st.sampled_from(
    ["007", "7", "NA", "null", "crème", "a, b", "a;b", '5" nail', "=1+1", "class", "商品", "# 1"]
)
HEADERS = {
    "path": ["path", "File", "file_name", " IMAGE "],
    "class": ["class", "Label", "object"],
    "attribute": ["attribute", "Attr"],
    "split": ["split", "Split "],
    "extra": ["notes", "", "Unnamed: 0"],
}


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data(), classes=st.lists(NAMES, min_size=3, max_size=3, unique=True))
def test_no_way_of_writing_a_manifest_changes_its_data(load, labels, data, classes):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    roles = data.draw(
        st.permutations(["path", "class", "attribute", "extra", *pick([], ["split"])])
    )
    text = io.StringIO()
    text.write(pick("", "\ufeff"))
    writer = csv.writer(
        text,
        delimiter=pick(",", ";", "\t", "|"),
        lineterminator=pick("\n", "\r\n"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    writer.writerows(pick([], [["Photos, by class"], []], [["Images", "", ""]]))
    writer.writerow([pick(*HEADERS[role]) for role in roles])
    expected = []
    paths = ["a.png", pick("images/c.png", "images\\c.png"), "é/d.png"]
    for path, label, split in zip(paths, classes, ["train", "val", "test"], strict=True):
        attribute = data.draw(NAMES | st.just(""))
        cells = {
            "path": path,
            "class": unicodedata.normalize(pick("NFC", "NFD"), label) + pick("", " "),
            "attribute": attribute,
            "split": pick(split, split.title(), split.replace("val", "validation")),
            "extra": pick("", "seen; twice", "12"),
        }
        writer.writerows([[cells[role] for role in roles], *pick([], [[]], [[""] * len(roles)])])
        expected.append((label, attribute, split if "split" in roles else ""))
    assert labels(load(text.getvalue())) == expected


def test_a_workbook_reads_as_it_is_shown(plant, labels):
    root = plant("a.png", "b.png", "c.png")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Stock"], [], ["File", "Label"], ["a.png", 7], ["b.png"], ["c.png", 7.0]):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    sheet["B6"].number_format = "000"
    book.save(root / "manifest.xlsx")
    assert [label for label, *_ in labels(load_dataset(root))] == ["7", "7", "007"]


def test_a_folder_opens_through_its_manifest_or_its_only_table(plant, labels):
    root = plant("one/x/a.png", "one/y/b.png", "two/images/a.png", "two/images/b.png")
    (root / "one/manifest.csv").write_text("path,class\nx/a.png,cat\ny/b.png,dog")
    (root / "two/labels.csv").write_text("path,class\na.png,cat\nb.png,dog")
    assert labels(load_dataset(root / "one")) == labels(load_dataset(root / "two")) == CLEAN


def test_unusable_rows_are_reported_by_number(load):
    dataset = load("path,class\na.png,cat\n\ngone.png,cat\nb.png,\na.png,cat\n")
    assert sorted(file.reason for file in dataset.skipped) == [
        "row 4: the file is missing",
        "row 5: no class is given",
        "row 6: it repeats row 2",
    ]


def test_rows_without_a_split_follow_their_class_or_train(load, labels):
    dataset = load("path,class,split\na.png,cat,test\nb.png,cat,\nc.png,dog,\n")
    assert [split for *_, split in labels(dataset)] == ["test", "test", "train"]
    assert "“dog”" in dataset.notes[0]


@pytest.mark.parametrize(
    ("header", "choices"),
    [("file,label,object", ("label", "object")), ("Bild,Art,Farbe", ("Art", "Farbe"))],
)
def test_ambiguous_columns_are_named_and_can_be_settled(load, header, choices):
    text = f"{header}\na.png,cat,red\nb.png,dog,tan\n"
    with pytest.raises(AmbiguousColumns, match=choices[1]) as caught:
        load(text)
    assert (caught.value.role, caught.value.choices) == ("class", choices)
    dataset = load(text, columns={"class": choices[0], "attribute": choices[1]})
    assert (dataset.classes, dataset.attributes) == (("cat", "dog"), ("red", "tan"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,class\na.png,crème".encode("cp1252"), "CSV UTF-8"),
        ("path,class\na.png,cat".encode("utf-16"), "CSV UTF-8"),
        ("", "lists no photos"),
        ("path\nmy a.png\n", "no class column"),
        ("path,class\na.png,cat\nb.png,dog, small\n", "Row 3 .* 3 cells"),
        ('path,class\na.png,"cat\nb.png,dog\n', "Row 2 .* quotation mark"),
        ('path,class,note\na.png,cat,"odd\nb.png,dog,fine"\n', "Row 2 .* quotation mark"),
        ("path,class,split\na.png,cat,trian\n", "Row 2 .* “trian”"),
        ("path,class\ngone.png,cat\n", "gone.png .*missing"),
    ],
)
def test_a_manifest_that_could_be_misread_is_refused_with_the_cause(load, text, cause):
    with pytest.raises(FewshiftError, match=cause):
        load(text)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_a_manifest_past_a_limit_is_refused(load, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(FewshiftError, match="over the limit"):
        load("path,class\na.png,cat\nb.png,dog\n")


def test_a_curled_apostrophe_does_not_make_a_second_class(load):
    assert load("path,class\na.png,men's\nb.png,men’s\n").classes == ("men's",)
