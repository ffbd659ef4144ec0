"""The pages. To add one, write a `Page` in a module here, and give it a line in `PAGES`."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from fewshift_app.views.page import Page
from fewshift_app.workspace import Workspace


@dataclass(frozen=True)
class PageEntry:
    title: str
    """Its lower-case form names the module, which holds a class named ``<title>Page``."""
    glyph: str
    purpose: str
    needs_engine: bool = True

    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.title.lower()}")

    def build(self, workspace: Workspace) -> Page:
        page: Page = getattr(self.module(), f"{self.title}Page")(workspace)
        return page


PAGES = (
    PageEntry("Data", "folder-multiple-image", "Open and browse a data set.", needs_engine=False),
    PageEntry("Episode", "view-grid-outline", "Classify a few photos, live.", needs_engine=False),
    PageEntry("Label", "tag-check-outline", "Sort a folder into your classes.", needs_engine=False),
    PageEntry("Train", "chart-bell-curve-cumulative", "Train a method, and manage saved runs."),
    PageEntry("Failures", "alert-decagram-outline", "Find the attribute pairs that fail most."),
    PageEntry("Map", "scatter-plot-outline", "See which photos the method finds alike."),
    PageEntry("Compare", "compare-horizontal", "Score several models on identical episodes."),
    PageEntry("Studies", "book-open-page-variant-outline", "Rebuild a paper's table or figure."),
)
