"""A check of a classifier, as text and as an HTML page with the photos behind each sentence."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fewshift.data.dataset import Photo
from fewshift.explain.check import Check
from fewshift.jobs import QUIET, JobContext
from fewshift.reports.markup import (
    PHOTOS_PER_STRIP,
    attribute_sections,
    note,
    section,
    thumbnail,
    write_page,
)

GAPS, SHORTCUTS, BREAKS = "What your examples lack", "Shortcuts", "What would break it"


def check_text(check: Check) -> str:
    coverage = check.coverage
    gaps = [f"- {g.sentence} {g.advice}{_paths(g.closers)}" for g in check.gaps]
    ties = [f"- {s.sentence} {s.advice}{_paths(s.breakers)}" for s in check.shortcuts]
    lines = [f"{check.title}: {check.headline}", "", GAPS, *(gaps or [coverage.no_gaps])]
    lines += ["", SHORTCUTS, *(ties or [coverage.no_shortcuts])]
    if check.changes:
        lines += ["", f"{BREAKS}, on {check.changes[0].tried:,} held-out photos"]
        lines += (f"- {found.sentence}" for found in check.changes)
    if check.cures:
        lines += ["", "What it was taught", *(f"- {cure.sentence}" for cure in check.cures)]
    return "\n".join(lines)


def _paths(photos: Sequence[Photo]) -> str:
    return "".join(f"\n    {photo.path}" for photo in photos)


def write_check(check: Check, path: str | Path, context: JobContext = QUIET) -> None:
    """Write a check as one HTML page, with its photos.

    Parameters
    ----------
    check : Check
        From `check`.
    path : str or Path
        An .html file.
    context : JobContext, optional

    Examples
    --------
    >>> fewshift.write_check(fewshift.check("examples"), "check.html")
    """
    write_page(path, f"A check of {check.title}", _parts(check), context)


def _parts(check: Check) -> Iterator[str]:
    coverage = check.coverage
    yield section(check.headline, "")
    yield f"<h2>{GAPS}</h2>{'' if check.gaps else note(coverage.no_gaps)}"
    for gap in check.gaps:
        shown = _strip([*map(Photo, gap.paths[:PHOTOS_PER_STRIP])], "")
        yield section(gap.sentence, gap.advice, shown, _strip(gap.closers, "Label this. Perhaps:"))
    yield f"<h2>{SHORTCUTS}</h2>{'' if check.shortcuts else note(coverage.no_shortcuts)}"
    for found in check.shortcuts:
        sides = (_strip(photos, "Example") for photos in (found.examples, found.others))
        breakers = _strip(found.breakers, "Label this. Perhaps:")
        yield section(found.sentence, found.advice, *sides, breakers)
    if check.changes:
        yield f"<h2>{BREAKS}</h2>" + note(f"On {check.changes[0].tried:,} held-out photos.")
    yield from (section(cure.sentence, "It was taught this change.") for cure in check.cures)
    for change in check.changes:
        broken = change.broken if change.is_clear else ()
        yield section(change.sentence, "", _strip(broken, "✗ Now wrong", change.name))
    yield from attribute_sections(a for a in coverage.attributes if not a.is_arbitrary)


def _strip(photos: Sequence[Photo], verdict: str, change: str = "") -> list[str]:
    return [thumbnail(photo, verdict, change) for photo in photos[:PHOTOS_PER_STRIP]]
