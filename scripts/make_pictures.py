"""Regenerate the screenshots in docs/images from the demo, as a first launch shows it."""

import gc
import os
import tempfile
from pathlib import Path

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main(scratch: str) -> None:
    os.environ.update(
        FEWSHIFT_HOME=scratch, HF_HUB_CACHE=scratch, HF_HUB_OFFLINE="1", QT_QPA_PLATFORM="offscreen"
    )
    gc.disable()
    from PySide6.QtCore import QEventLoop, QTimer
    from PySide6.QtWidgets import QApplication

    from fewshift.episodes.episode import Episode
    from fewshift.labelling.review import Review
    from fewshift.models.spec import ModelSpec
    from fewshift_app.widgets.theme import theme
    from fewshift_app.window import MainWindow

    application = QApplication(["Fewshift"])
    window = MainWindow()
    workspace = window.workspace

    def settle() -> None:
        quiet, loop = 0, QEventLoop(application)
        while quiet < 3:
            QTimer.singleShot(100, loop.quit)
            loop.exec()
            quiet = 0 if workspace.jobs.active or workspace.thumbnails.is_busy else quiet + 1

    def save(page: str, name: str = "") -> None:
        window.pages.show(page)
        window.banner.dismiss()
        settle()
        window.grab().save(str(IMAGES / f"{name or page.lower()}.png"))

    theme().set_mode("light")
    window.resize(1440, 1040)
    window.show()
    workspace.start()
    settle()
    workspace.evaluator.start()
    save("Episode")
    save("Failures")
    window.pages.current.findings.cards[0].open.click()
    settle()
    window.pages.current.advice.offers[0].click()
    save("Episode", "fix")
    workspace.selection.clear()
    window.resize(1280, 720)
    workspace.training.train_method("mcd")
    settle()
    save("Train")
    window.resize(1440, 1100)
    workspace.comparing.choose([ModelSpec("protonet"), workspace.model.spec])
    workspace.comparing.start()
    save("Compare")
    window.resize(1280, 720)
    workspace.sampling.draw(0)
    workspace.second_model.choose(ModelSpec("protonet"))
    theme().set_mode("dark")
    save("Map")

    theme().set_mode("light")
    demo = workspace.data.dataset
    assert demo is not None
    photos = [*map(demo.photo, demo.rows_of(demo.classes_in("test")[:4]))]
    supports = {p.label: tuple(q for q in photos if q.label == p.label)[::9] for p in photos}
    workspace.episode.take_back(Episode(supports))
    workspace.model.use(ModelSpec("auto", backbone="conv4"))
    workspace.review.edit("adding photos", Review(photos=tuple(photo.path for photo in photos)))
    save("Label")
    window.close()


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(folder)
