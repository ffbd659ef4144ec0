"""One spelling and one order for the names of files, classes, attributes and splits."""

import re
import unicodedata
from collections.abc import Sequence

_DIGITS = re.compile(r"([0-9]{1,18})")
# Invisible marks, and the apostrophe that autocorrect curls in some rows only.
_PLAIN = str.maketrans("’", "'", "\ufeff\u200b\u200e\u200f")
_SPLIT = re.compile(
    r"(?:(?P<train>train|training)|(?P<val>val|valid|validation|validate|dev)"
    r"|(?P<test>test|testing))(?:[ _-]?(?:set|data|images))?"
)
_FORMULA = re.compile(r"'*\s*[=+@-]")
_FEW_SHOT_SPLITS = {"base": "train", "novel": "test"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_LINKS = {"against", "among", "at", "by", "from", "in", "on", "seen", "under", "with", "without"}
_CONTAINERS = {"images", "imgs", "photos", "jpegimages"}


def clean_name(text: str) -> str:
    """``text`` in NFC, without the differences that nobody typed on purpose."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_PLAIN).split())


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet_text(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts ``1``, ``2``, ``10`` in that order, and ``apple`` before ``Banana``."""
    pieces = _DIGITS.split(unicodedata.normalize("NFKD", name).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def split_named(text: str) -> str | None:
    """The split that ``Train``, ``valid`` or ``test_set`` stands for, if any."""
    text = unicodedata.normalize("NFKC", text).strip(" .").casefold()
    match = _SPLIT.fullmatch(text)
    return match.lastgroup if match else _FEW_SHOT_SPLITS.get(text)


def words_in(name: str) -> list[str]:
    """The words and numbers of ``seg_train``, ``trainLabels`` or ``val2017``, in lower case."""
    return [word.casefold() for word in _WORD.findall(name)]


def split_in(name: str) -> str:
    """The one split that a longer name mentions, if any."""
    matches = filter(None, map(_SPLIT.fullmatch, words_in(name)))
    splits = {match.lastgroup or "" for match in matches}
    return splits.pop() if len(splits) == 1 else ""


def is_container(name: str) -> bool:
    """Whether a folder's name says only that it holds photos."""
    return name.casefold() in _CONTAINERS


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def absence_of(attribute: str) -> str:
    return f"without {attribute[5:]}" if attribute.startswith("with ") else f"not {attribute}"


def photos_of(label: str | None, attribute: str) -> str:
    """Such as "red apple photos", but "crow photos in flight"."""
    photos = f"{label} photos" if label else "photos"
    first, _, rest = attribute.partition(" ")
    if rest and first in _LINKS:
        return f"{photos} {attribute}"
    if rest and (first == "not" or rest.partition(" ")[0] in _LINKS | {"down"}):
        return f"{photos} that are {attribute}"
    return f"{attribute} {photos}".lstrip()


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(f"“{name}”" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
