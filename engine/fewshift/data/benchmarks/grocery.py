"""The Grocery Store Dataset, with the kind of product as class and its variety as attribute."""

import csv
from collections import Counter
from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.benchmarks.pickles import unexpected
from fewshift.data.dataset import SPLITS
from fewshift.data.tables import read_text
from fewshift.jobs import JobContext


def read_grocery(root: Path, context: JobContext) -> Listing | None:
    table, lists = root / "classes.csv", [root / f"{split}.txt" for split in SPLITS]
    if not all(map(Path.is_file, (table, *lists))) or b"Coarse Class" not in table.read_bytes():
        return None
    entries = []
    try:
        products = list(csv.reader(read_text(table).strip().splitlines()))[1:]
        varieties = Counter(kind for _, _, kind, *_ in products)
        labels = {
            int(number): (_words(kind), _variety(name, kind) if varieties[kind] > 1 else "")
            for name, number, kind, *_ in products
        }
        for split, file in zip(SPLITS, lists, strict=True):
            context.check()
            for path, number, _ in csv.reader(read_text(file).strip().splitlines()):
                entries.append(Entry(str(root / path), *labels[int(number)], split))
    except (ValueError, KeyError) as error:
        raise unexpected(root) from error
    return Listing("classes.csv with photo lists", entries, name="Grocery Store")


def _words(name: str) -> str:
    return name.replace("-", " ").lower()


def _variety(name: str, kind: str) -> str:
    return _words(name.removesuffix(f"-{kind}"))
