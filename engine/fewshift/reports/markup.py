"""The pieces of an HTML report, which needs nothing else: no script, link or network."""

import base64
import io
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from pathlib import Path

from fewshift.data.dataset import Photo
from fewshift.data.images import UnreadableImage, read_image
from fewshift.data.names import capitalised, counted
from fewshift.errors import FewshiftError
from fewshift.features.changes import CHANGES
from fewshift.jobs import JobContext
from fewshift.results.attribute import Attribute
from fewshift.storage.atomic import staged

PHOTOS_PER_STRIP = 7
_THUMBNAIL = 160


def write_page(path: str | Path, title: str, parts: Iterable[str], context: JobContext) -> None:
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise FewshiftError(f"A report is saved as an .html file, not as {path.name}.")
    style = (files("fewshift_assets") / "report.css").read_text(encoding="utf-8")
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>",
    ]
    for part in parts:
        context.progress("Writing the report")
        lines.append(part)
    with staged(path) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8", errors="xmlcharrefreplace")


def section(heading: str, remark: str, *strips: Iterable[str]) -> str:
    rows = "".join(f'<div class="strip">{row}</div>' for row in map("".join, strips) if row)
    return f"<section><h3>{escape(heading)}</h3>{note(remark)}{rows}</section>"


def attribute_sections(attributes: Iterable[Attribute]) -> Iterator[str]:
    for attribute in attributes:
        yield f"<h2>Model-labelled attribute: {escape(attribute.kind)}</h2>"
        yield note(attribute.remark)
        for value, count in attribute.counts().items():
            paths = attribute.examples(value, PHOTOS_PER_STRIP)
            strip = (thumbnail(Photo(path), "") for path in paths)
            yield section(capitalised(value), counted(count, "photo"), strip)


def thumbnail(photo: Photo, verdict: str, change: str = "") -> str:
    name = escape(", ".join(filter(None, (photo.label, photo.attribute))))
    try:
        image = read_image(photo.path, _THUMBNAIL)
    except UnreadableImage as error:
        picture = note(error.reason)
    else:
        image = CHANGES[change].draw(image.resize((224, 224)), 1) if change else image
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        image.info.clear()  # A shared report must not carry the photo's own metadata.
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=82)
        picture = embedded(encoded.getvalue(), "jpeg", name)
    return f"<figure>{picture}<figcaption><b>{escape(verdict)}</b>{name}</figcaption></figure>"


def embedded(content: bytes, kind: str, escaped_description: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escaped_description}" src="{address}">'


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""
