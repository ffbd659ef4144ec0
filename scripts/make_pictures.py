"""Regenerate the pictures in docs/images from the demo, as a first launch shows it."""

import gc
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import torch  # noqa: F401  (On Windows it must load before Qt.)
from PIL import Image, ImageDraw, ImageFont
from PySide6.QtCore import QEventLoop, QPoint, QRect, QTimer
from PySide6.QtWidgets import QApplication, QWidget

if TYPE_CHECKING:
    from fewshift_app.window import MainWindow

IMAGES = Path(__file__).parents[1] / "docs" / "images"
CAPTION_HEIGHT = 56


def settle(window: "MainWindow") -> None:
    workspace, quiet, loop = window.workspace, 0, QEventLoop()
    while quiet < 3:
        QTimer.singleShot(60, loop.quit)
        loop.exec()
        quiet = 0 if workspace.jobs.active or workspace.thumbnails.is_busy else quiet + 1


def picture(window: "MainWindow") -> Image.Image:
    window.banner.dismiss()
    settle(window)
    return Image.fromqpixmap(window.grab()).convert("RGB")


def frame(
    window: "MainWindow", caption: str, subject: QWidget, part: QRect | None = None
) -> Image.Image:
    """The window above a caption, with ``subject`` or a part of it outlined."""
    shown = picture(window)
    canvas = Image.new("RGB", (shown.width, shown.height + CAPTION_HEIGHT), "#1b1e26")
    canvas.paste(shown)
    draw, area = ImageDraw.Draw(canvas), part or subject.rect()
    outline = area.translated(subject.mapTo(window, QPoint())).adjusted(-7, -5, 7, 5).getCoords()
    draw.rounded_rectangle(outline, 12, outline="#4a5bdc", width=5)
    middle = (shown.width / 2, shown.height + CAPTION_HEIGHT / 2)
    draw.text(middle, caption, "white", ImageFont.load_default(28), anchor="mm")
    return canvas.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)


def animate(window: "MainWindow") -> None:
    window.resize(1280, 720)
    settle(window)
    page = window.pages.current
    same, shifted = page.queries.groups[True], page.queries.groups[False]
    mistake = page.guide.example
    name = f"{mistake.photo.attribute} {mistake.photo.label}"
    frames = [
        frame(window, "The model sees one example of each class, in one colour.", page.supports),
        frame(window, f"In the same colours: {same.tally.text()}.", same),
        frame(
            window, f"In other colours: {shifted.tally.text()}. That is attribute shift.", shifted
        ),
        frame(window, f'It calls this {name} "{mistake.nearest}".', page.guide),
    ]
    window.workspace.selection.set([mistake.photo])
    settle(window)
    frames.append(frame(window, "Fewshift finds the photo to add.", page.advice.offers[0]))
    page.advice.offers[0].click()
    settle(window)
    assert window.workspace.scoring.of(mistake.photo).correct
    grid = same.grid
    tile = grid.visualRect(grid.indexAt(grid.centre_of(grid.photos.index(mistake.photo))))
    frames.append(frame(window, f"One more example, and the {name} is right.", grid, tile))
    picture(window).save(IMAGES / "fix.png")
    durations = [2600] * (len(frames) - 1) + [4200]
    frames[0].save(
        IMAGES / "demo.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    window.workspace.episode.history.undo()
    window.workspace.selection.clear()


def photograph(window: "MainWindow") -> None:
    from fewshift.episodes.episode import Episode
    from fewshift.labelling.review import Review, with_photos
    from fewshift.models.spec import ModelSpec
    from fewshift_app.prompts import PageId
    from fewshift_app.widgets.theme import theme

    workspace = window.workspace

    def save(page: PageId, width: int = 1280, height: int = 720) -> None:
        window.resize(width, height)
        window.pages.show(page)
        settle(window)
        picture(window).save(IMAGES / f"{page.name.lower()}.png")

    save(PageId.EPISODE, 1440, 900)
    animate(window)
    save(PageId.FAILURES, 1440, 1040)
    workspace.training.train_method("mcd")
    save(PageId.TRAIN)
    workspace.comparing.start()
    save(PageId.COMPARE, 1440, 1040)
    workspace.second_model.choose(ModelSpec("protonet"))
    theme().set_mode("dark")
    save(PageId.MAP)

    theme().set_mode("light")
    demo = workspace.data.dataset
    photos = [*map(demo.photo, demo.rows_of(demo.classes_in("test")[:4]))]
    truth = {photo.path: photo.label for photo in photos}
    workspace.episode.take_back(Episode())  # The demo stays open, for the sake of its backbone.
    workspace.review.edit("adding photos", with_photos(Review(), (), truth))
    workspace.model.use(ModelSpec("auto", backbone="conv4"))
    for _ in range(14):
        settle(window)
        asked = workspace.labelling.current()
        workspace.labelling.answer(asked, truth[asked])
    save(PageId.LABEL)


def main(scratch: str) -> None:
    os.environ.update(
        FEWSHIFT_HOME=scratch, HF_HUB_CACHE=scratch, HF_HUB_OFFLINE="1", QT_QPA_PLATFORM="offscreen"
    )
    gc.disable()
    from fewshift_app.widgets.theme import theme
    from fewshift_app.window import MainWindow

    application = QApplication(["Fewshift"])
    window = MainWindow()
    theme().set_mode("light")
    window.show()
    window.workspace.start()
    try:
        settle(window)
        photograph(window)
    finally:
        window.close()
        application.shutdown()


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(folder)
