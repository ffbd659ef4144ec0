"""The ways to give photos attributes, which several pages offer."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from fewshift.data.names import counted
from fewshift_app.views.exporting import ask_target
from fewshift_app.widgets.dialogs import ask_name
from fewshift_app.widgets.parts import add_item, menu_button
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.failures import Section


def groupings(workspace: Workspace) -> dict[str, partial[None]]:
    """The ways for a model to give attributes, by title."""
    return {
        "Find attributes in words": partial(workspace.failures.show, Section.ATTRIBUTES),
        "Group by dominant colour": partial(workspace.tagging.group_by_colour),
    }


def ask_tag(parent: QWidget, workspace: Workspace) -> None:
    """Ask for an attribute for the selected photos."""
    photos = workspace.selection.photos
    text = "Name what these photos share, such as a colour or a state. It becomes their attribute."
    tag = partial(workspace.tagging.tag, photos)
    ask_name(parent, f"Tag {counted(len(photos), 'photo')}", text, "", tag)


def attribute_origin(workspace: Workspace) -> str:
    """Empty while the attributes are the data set's own."""
    tags = workspace.data.tags_in_use.values()
    by_model = sum(tag.model_labelled for tag in tags)
    parts = {"model-labelled": by_model, "tagged by you": len(tags) - by_model}
    return ", ".join(f"{counted(n, 'photo')} {how}" for how, n in parts.items() if n)


def attributes_button(workspace: Workspace) -> QPushButton:
    def fill(menu: QMenu) -> None:
        tagging, has_tags = workspace.tagging, bool(workspace.data.tags_in_use)

        def offer(text: str, chosen: partial[None], is_possible: bool) -> None:
            add_item(menu, text, chosen).setEnabled(is_possible)

        has_selection = workspace.selection.current is not None
        offer("Tag the selected photos…", partial(ask_tag, made, workspace), has_selection)
        for title, find in groupings(workspace).items():
            offer(f"{title}\tmodel-labelled", find, workspace.model.loaded is not None)
        menu.addSeparator()
        export = partial(
            ask_target, made, "Tagged manifest", {".csv": "CSV"}, workspace.data.export_tags
        )
        offer("Export tags as a manifest…", export, has_tags)
        offer("Remove all tags", partial(tagging.clear), has_tags)

    made = menu_button("Tag photos, or find groups", fill, text="Attributes")
    return made
