"""The benchmarks' titles, and their class names as words."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fewshift.data.assembly import Entry, Listing

TITLES = {
    "mit-states": "MIT-States",
    "c-gqa": "C-GQA",
    "ut-zappos": "UT-Zappos",
    "mini-imagenet": "miniImageNet",
    "cub": "CUB",
    "cifar-fs": "CIFAR-FS",
}
WORDNET_ID = re.compile(r"n\d{8}")
CUB_FOLDER = re.compile(r"(\d{3})\.([A-Z].+)")


def benchmark_listing(
    benchmark: str, layout: str, entries: Sequence[Entry], notes: Sequence[str] = ()
) -> Listing:
    """An empty ``benchmark`` means other data in a benchmark's format."""
    words = _in_words({entry.label for entry in entries})
    if words:
        entries = [entry._replace(label=words.get(entry.label, entry.label)) for entry in entries]
    return Listing(layout, entries, (), notes, TITLES.get(benchmark, ""), benchmark)


def _in_words(labels: Collection[str]) -> dict[str, str]:
    words = {}
    for label in labels:
        if WORDNET_ID.fullmatch(label):
            words[label] = _lemmas().get(label, label)
        elif bird := CUB_FOLDER.fullmatch(label):
            words[label] = bird[2].replace("_", " ")
    uses = Counter(words.values())  # ImageNet has two cranes, which must stay two classes.
    return {label: word if uses[word] == 1 else f"{word} {label}" for label, word in words.items()}


@cache
def mini_imagenet_ids() -> frozenset[str]:
    return frozenset(_timm_lines("mini_imagenet_synsets.txt"))


@cache
def _lemmas() -> dict[str, str]:
    rows = (line.split("\t") for line in _timm_lines("imagenet_synset_to_lemma.txt"))
    return {wordnet_id: lemmas.split(",")[0] for wordnet_id, lemmas in rows}


def _timm_lines(name: str) -> list[str]:
    # Importing timm would import torch; only its files are needed.
    file = distribution("timm").locate_file(f"timm/data/_info/{name}")
    return Path(str(file)).read_text("utf-8").splitlines()
