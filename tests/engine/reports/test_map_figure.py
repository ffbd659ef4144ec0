import numpy as np

from fewshift.data.dataset import NONE, Photo
from fewshift.explain.maps import Map
from fewshift.reports.maps import map_figure


def test_each_of_43_classes_has_its_own_colour_a_number_and_a_legend_entry_on_the_page():
    photos = tuple(Photo(f"{n}.jpg", f"a long class name {n % 43}") for n in range(129))
    xy = np.random.default_rng(0).normal(size=(129, 2)).astype(np.float32)
    figure = map_figure(
        {"One": Map(photos, np.full(129, "photo"), np.zeros(129), np.full(129, NONE), xy, xy)}
    )
    figure.draw_without_rendering()
    [legend], [axes] = figure.legends, figure.axes
    assert len({entry.get_color() for entry in legend.legend_handles[:43]}) == 43
    assert legend.get_texts()[42].get_text() == "43  a long class name 42"
    assert [text.get_text() for text in axes.texts] == [str(n) for n in range(1, 44)]
    box = legend.get_window_extent()
    assert all(figure.bbox.contains(*corner) for corner in box.corners())
    assert not box.overlaps(axes.bbox)
