"""What holds on every page: names, keys, room and colours."""

from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractButton, QHeaderView, QScrollArea, QWidget

from fewshift.episodes.episode import Episode
from fewshift.reports.styles import PALETTE
from fewshift_app.widgets.parts import Fold

# Linear RGB as each kind of dichromat sees it (Machado, Oliveira and Fernandes, 2009).
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])


def lab(colour, vision):
    rgb = np.array(QColor(colour).getRgbF()[:3])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    x, y, z = np.cbrt(TO_XYZ @ np.clip(VISIONS[vision] @ linear, 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def controls(window):
    return [
        widget
        for widget in window.centralWidget().findChildren(QWidget)
        if widget.isVisible()
        and widget.isEnabled()
        and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        and not (widget.focusProxy() or isinstance(widget, QHeaderView))
    ]


def every_page(user):
    """Each with its folds open, and the Episode page once more with a photo selected."""
    for title in user.window.pages.buttons:
        page = user.page(title)
        for fold in page.side.findChildren(Fold):
            fold.set_open(True)
        user.settle()
        yield page
    page = user.page("Episode")
    user.workspace.selection.set(user.workspace.episode.current.queries[:1])
    user.settle()
    yield page


@pytest.fixture
def crowded(user):
    """Labelling into 40 classes with long names, with a comparison done."""
    workspace, dataset = user.workspace, user.workspace.data.dataset
    workspace.model.use_method("protonet")
    photos = [*map(dataset.photo, range(60))]
    workspace.episode.take_back(Episode({}, tuple(photos[40:])))
    for place, photo in enumerate(photos[:40]):
        workspace.episode.new_class(f"{place} " + "a remarkably long name " * 4, [photo])
    user.drop(user.page("Label"), dataset.source)
    workspace.comparing.choose([workspace.model.spec] * 2)
    workspace.comparing.start()
    user.settle()
    return user


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize(("classes", "distance"), [(12, 15), (48, 7.5)])
def test_class_colours_stay_apart_for_colour_blind_users(vision, classes, distance):
    seen = [lab(colour, vision) for colour in PALETTE[:classes]]
    assert len(seen) == classes
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > distance


def test_every_control_has_a_name_and_the_tab_key_reaches_it(crowded):
    window = crowded.window
    for page in every_page(crowded):
        wanted, reached = controls(window), set()
        for control in wanted:
            text = control.text() if isinstance(control, QAbstractButton) else ""
            assert text or control.accessibleName(), (page, control)
        for _ in wanted:
            crowded.bot.keyClick(window.focusWidget() or window, Qt.Key.Key_Tab)
            reached.add(window.focusWidget())
        assert reached >= set(controls(window)), page


def test_no_page_outgrows_720p_or_has_two_main_buttons_and_no_colour_repeats(crowded):
    window = crowded.window
    for page in every_page(crowded):
        assert window.size().toTuple() == (1280, 720), page
        for area in filter(QWidget.isVisible, window.findChildren(QScrollArea)):
            assert area.widget().width() <= area.viewport().width(), page
        assert len(page.next_actions()) <= 1, page
    names = crowded.workspace.episode.current.supports
    assert len({*map(crowded.workspace.colours.of, names)}) == len(PALETTE)


def test_a_1080p_screen_at_200_percent_shows_whole_queries_and_their_tallies(launch):
    user = launch()
    user.window.resize(952, 500)
    user.settle()
    for is_same in (True, False):
        group = user.page("Episode").queries.groups[is_same]
        assert group.grid.rowHeight(0) <= group.grid.height()
        assert group.tally.width() >= group.tally.sizeHint().width()


def test_with_nothing_open_every_page_says_what_to_do(user):
    user.choose("New project")
    for title in ("Data", "Label", "Train", "Failures", "Map", "Compare", "Studies"):
        assert len(user.page(title).next_actions()) == 1, title


def test_the_main_button_has_a_shortcut_and_unfolded_settings_are_remembered(user, launch):
    user.unfold(user.page("Episode").settings.drawing)
    user.choose("Press the page's main button")
    assert user.workspace.evaluator.result
    user.window.close()
    assert launch().page("Episode").settings.drawing.is_open
