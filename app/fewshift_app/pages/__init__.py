"""The pages. To add one, write a `Page` in a module here, with a `PageId` and an entry."""

from dataclasses import dataclass
from pkgutil import resolve_name

from fewshift_app.prompts import PageId
from fewshift_app.views.page import Page


@dataclass(frozen=True)
class PageEntry:
    title: str
    glyph: str
    purpose: str
    needs_engine: bool = True


PAGES = {
    PageId.DATA: PageEntry(
        "Data", "folder-multiple-image", "Open and browse a data set.", needs_engine=False
    ),
    PageId.EPISODE: PageEntry(
        "Episode", "view-grid-outline", "Classify a few photos, live.", needs_engine=False
    ),
    PageId.LABEL: PageEntry(
        "Label", "tag-check-outline", "Sort a folder into your classes.", needs_engine=False
    ),
    PageId.TRAIN: PageEntry(
        "Train", "chart-bell-curve-cumulative", "Train a method, and manage saved runs."
    ),
    PageId.FAILURES: PageEntry(
        "Failures", "alert-decagram-outline", "Find where it fails, and what would break it."
    ),
    PageId.MAP: PageEntry(
        "Map", "scatter-plot-outline", "See which photos the method finds alike."
    ),
    PageId.COMPARE: PageEntry(
        "Compare", "compare-horizontal", "Score several models on identical episodes."
    ),
    PageId.STUDIES: PageEntry(
        "Studies", "book-open-page-variant-outline", "Rebuild a paper's table or figure."
    ),
}


def page_class(page: PageId) -> type[Page]:
    """`PageId.MAP` gives ``map.MapPage``, which is imported only now."""
    found: type[Page] = resolve_name(f"{__name__}.{page.name.lower()}:{page.name.title()}Page")
    return found
