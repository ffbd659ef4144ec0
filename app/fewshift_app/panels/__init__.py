"""The pages. To add one, write a `Page` in a module here, and give it a line in `PAGES`."""

from dataclasses import dataclass
from importlib import import_module

from fewshift_app.widgets.page import Page
from fewshift_app.workspace import Workspace


@dataclass(frozen=True)
class PageEntry:
    title: str
    """Its lower-case form names the module, which holds a class named ``<title>Page``."""
    glyph: str
    needs_engine: bool = True

    def build(self, workspace: Workspace) -> Page:
        module = import_module(f"{__name__}.{self.title.lower()}")
        page: Page = getattr(module, f"{self.title}Page")(workspace)
        return page


PAGES = (
    PageEntry("Data", "folder-multiple-image", needs_engine=False),
    PageEntry("Episode", "view-grid-outline", needs_engine=False),
    PageEntry("Label", "tag-check-outline", needs_engine=False),
    PageEntry("Train", "chart-bell-curve-cumulative"),
    PageEntry("Failures", "alert-decagram-outline"),
    PageEntry("Map", "scatter-plot-outline"),
    PageEntry("Compare", "compare-horizontal"),
    PageEntry("Studies", "book-open-page-variant-outline"),
)
