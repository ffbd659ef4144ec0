"""One page about an exported model, for whoever is handed it. It holds no photo and no path."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from pathlib import Path

import numpy as np

from fewshift.data.names import listing
from fewshift.exporting.facts import Accuracy, Exported

_FEW_EXAMPLES = 5
_MOST_PAIRS = 4
_STYLE = """
body { max-width: 760px; margin: 28px auto; } h1 { margin-bottom: 0; }
h2 { font-size: 18px; margin: 20px 0 8px; padding-top: 12px; }
table { margin: 0; width: 100%; } th, td { padding: 3px 0; } pre { white-space: pre-wrap; }
section { margin: 8px 0; padding: 8px 16px; } ul { padding-left: 20px; margin: 0; }
@media print { html { font-size: 11px; } body { margin: 0; } } @page { margin: 14mm; }
"""


def report_html(exported: Exported, name: str) -> str:
    style = (files("fewshift_assets") / "report.css").read_text(encoding="utf-8") + _STYLE
    script, reader = (Path(path).name for path in (exported.sorter, exported.reader))
    about = (
        f"A {'small' if exported.is_small else 'full'} Fewshift classifier of "
        f"{len(exported.labels)} classes. {exported.megabytes:,.0f} MB, and "
        f"{exported.milliseconds:,.0f} ms a photo on the computer that made it."
    )
    spots = "".join(f"<li>{escape(spot)}</li>" for spot in _weak_spots(exported))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{escape(name)}</title><style>{style}</style>
<h1>{escape(name)}</h1><p class="note">{about}</p>
<h2>Accuracy</h2>{"".join(_accuracy(exported))}
<h2>Classes</h2><table><tr><th>Class</th><th class="number">Labelled photos</th>
<th class="number">Right when held out</th></tr>{"".join(_classes(exported))}</table>
<h2>Known weak spots</h2><ul>{spots}</ul>
<h2>Sorting a folder</h2><section><pre>pip install numpy pillow onnxruntime
python "{escape(script)}" PHOTOS SORTED</pre></section>
<p class="note">This copies each photo into a folder for its class, and writes labels.csv. Keep the
script beside the model and {escape(reader)}. TIFF and 16-bit PNG also need tifffile and
imagecodecs, and HEIC needs pillow-heif.</p></html>
"""


def _accuracy(exported: Exported) -> Iterator[str]:
    def figure(accuracy: Accuracy, title: str, note: str) -> str:
        return (
            f"<section><h3>{title.format(f'{accuracy.value:.0f}%')}</h3><p class='note'>95% "
            f"interval: {accuracy.low:.0f} to {accuracy.high:.0f}%. {note}</p></section>"
        )

    if exported.estimated:
        less = ", less what the small model is expected to lose" if exported.is_small else ""
        note = f"Estimated from how often the project's guesses came true{less}."
        yield figure(exported.estimated, "About {} on the project's unanswered photos", note)
    if exported.measured:
        title = f"{{}} on {exported.held_out} labelled photos"
        note = (
            "Measured by refitting without each photo and its near copies, and counting the "
            "nearest class. Photos that were labelled for being hard make this figure low."
        )
        yield figure(exported.measured, title, note)
    else:
        yield "<p>Not measured: no class has a second, different photo to hold out.</p>"


def _classes(exported: Exported) -> Iterator[str]:
    for index, (name, row) in enumerate(zip(exported.labels, exported.confusion, strict=True)):
        right = f"{row[index]} of {sum(row)}" if sum(row) else "–"
        yield (
            f"<tr><td>{escape(name)}</td><td class='number'>{exported.examples[name]:,}</td>"
            f"<td class='number'>{right}</td></tr>"
        )


def _weak_spots(exported: Exported) -> Iterator[str]:
    names, counts = exported.labels, np.array(exported.confusion)
    mistakes = counts - np.diag(counts.diagonal())
    for place in np.argsort(-mistakes, None, kind="stable")[:_MOST_PAIRS].tolist():
        true, taken = divmod(place, len(names))
        if mistakes[true, taken]:
            yield (
                f"“{names[true]}” was taken for “{names[taken]}” in {mistakes[true, taken]} of "
                f"{counts[true].sum()} held-out photos."
            )
    if few := [name for name in names if exported.examples[name] < _FEW_EXAMPLES]:
        yield f"Fewer than {_FEW_EXAMPLES} labelled photos stand for {listing(few, 8)}."
    if exported.is_small and exported.agreed < exported.checked:
        yield (
            f"It differs from the full classifier on {exported.checked - exported.agreed} of "
            f"{exported.checked} photos, each left out of its fit in turn."
        )
    yield (
        "Other cameras, light and backgrounds were not tested. A photo unlike every class is "
        "called unknown, but a new kind that resembles a class may be given that class."
    )
