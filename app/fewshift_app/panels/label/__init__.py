"""The Label page: sort a folder of photos, answering for the least certain ones."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QMenu

from fewshift.data.loading import DATASET_SUFFIXES
from fewshift.data.names import listing
from fewshift.labelling.audit import audit_queue
from fewshift.labelling.review import confirmed
from fewshift.labelling.sorting import CopyPlan
from fewshift_app.panels.label.audit import Audit
from fewshift_app.panels.label.preview import CopyPreview
from fewshift_app.panels.label.question import QuestionCard
from fewshift_app.panels.label.results import Results
from fewshift_app.widgets.dialogs import confirm, pick_files, pick_folder
from fewshift_app.widgets.drops import DropTarget
from fewshift_app.widgets.exporting import ask_target
from fewshift_app.widgets.page import Page
from fewshift_app.widgets.parts import add_item, box, column, label, menu_button, row, set_text
from fewshift_app.widgets.shipping import EXPORT_CLASSIFIER, export_classifier
from fewshift_app.widgets.states import Banner, Placeholder
from fewshift_app.widgets.strictness import Strictness
from fewshift_app.widgets.theme import GAP, WIDE
from fewshift_app.widgets.wording import counted
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.commands import classifier_command
from fewshift_app.workspace.exports import labels_export
from fewshift_app.workspace.intake import Dropped

_KEYS = {
    "Enter": "Accept",
    "1 to 9": "Choose that class",
    "Letters": "Find or add a class",
    "0": "None of these",
    "→": "Skip",
    "Ctrl+Z": "Undo",
}
_CORRECTIONS = "A correction becomes an example of its class, and the rest are predicted again."


class LabelPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.title.setText("Label")
        self.question, self.results = QuestionCard(workspace), Results(workspace)
        self.audit, self.strictness, self.problem = (
            Audit(workspace),
            Strictness(workspace),
            Banner(),
        )
        self.asking = Placeholder(self.question)
        self.state = Placeholder(box(column((self.asking, 3), (self.results, 2))))
        self.area = box(column(self.state))
        self.add = menu_button("Add photos", self._fill_add)
        self.export = menu_button("Export", self._fill_exports)
        for made in (self.add, self.export):
            made.setText(made.accessibleName())
        self.lay_out([self.add, self.export], self.problem, (self.area, 1))
        self.unreadable = label(role="caption", wrap=True)
        keys = row(
            label("\n".join(_KEYS)), (label("\n".join(_KEYS.values()), "muted"), 1), gap=WIDE
        )
        self.lay_out_side(
            *(self.audit, WIDE, self.strictness, WIDE, label("Keys", "heading"), keys),
            *(label(_CORRECTIONS, "caption", wrap=True), GAP, self.unreadable, None),
        )
        DropTarget(self, from_inside=False).dropped.connect(self.take)
        self.question.answered.connect(self._move_on)
        self.results.changed.connect(self._move_on)
        workspace.selection.changed.connect(self._look_at_selected)
        self.follow(workspace.labelling.changed, workspace.jobs.files.changed)

    def take(self, dropped: Dropped) -> None:
        workspace, paths = self.workspace, [*map(Path, dropped.paths)]
        if len(paths) == 1 and paths[0].suffix.lower() in DATASET_SUFFIXES:
            workspace.intake.take(dropped)
            return
        wants_examples = not workspace.labelling.has_classes
        (workspace.intake.add_examples if wants_examples else workspace.intake.add_to_label)(
            dropped
        )

    def refresh(self) -> None:
        workspace = self.workspace
        labelling, review = workspace.labelling, workspace.review.current
        problem = (workspace.model.problem or labelling.problem) if labelling.has_classes else None
        if problem is not self.problem.notice:
            self.problem.present(problem)
        is_ready = labelling.has_classes and bool(review.photos)
        for widget in (self.add, self.export):
            widget.setVisible(is_ready)
        answers = confirmed(review, workspace.episode.current)
        predicted = labelling.guesses.counts(labelling.unconfirmed())
        self.audit.refresh(predicted.total())
        self._report_unreadable()
        if not is_ready:
            self._ask_for_photos()
            return
        self.subtitle.setText(self._summary(len(answers), predicted))
        self.state.show_content()
        self.results.present(labelling.queue(), answers)
        if path := labelling.current():
            was_asking = self.question.isVisible()
            self.question.present(path, Counter(answers.values()) + predicted)
            self.asking.show_content()
            if not was_asking:
                self.question.setFocus()
        elif labelling.is_complete:
            actions = {"Save as CSV…": self._save_csv, "Copy into class folders…": self._sort}
            self.asking.say("check-all", "Nothing is left to review", "", actions)
        elif problem:
            self.asking.say("pause-circle-outline", "Waiting for you", "See the message above.")
        else:
            self.asking.say("timer-sand", "Looking at the photos…", "Results show as they arrive.")

    def command(self) -> str:
        sources = self.workspace.review.current.sources
        project = self.workspace.projects.current
        return classifier_command(["predict", *sources], project) if sources else ""

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._listen()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.workspace.selection.clear()

    def _summary(self, answered: int, predicted: Counter[str | None]) -> str:
        review = self.workspace.review.current
        if left := len(audit_queue(review, self.workspace.episode.current)):
            return f"Audit: photo {len(review.audit) - left + 1} of {len(review.audit)}."
        unknown = predicted[None]
        counts = {
            "confirmed": answered,
            "predicted": predicted.total() - unknown,
            "unknown": unknown,
        }
        counts["without a label yet"] = len(review.photos) - sum(counts.values())
        parts = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return f"{counted(len(review.photos), 'photo')}: {parts}."

    def _report_unreadable(self) -> None:
        unreadable = self.workspace.labelling.guesses.unreadable
        lines = [f"{Path(path).name}: {why}." for path, why in islice(unreadable.items(), 5)]
        heading = f"{counted(len(unreadable), 'photo')} cannot be read. The CSV lists them all."
        set_text(self.unreadable, "\n".join([heading, *lines]) if lines else "")

    def _ask_for_photos(self) -> None:
        episode = self.workspace.episode
        self.subtitle.setText("Sort thousands of photos by checking only the doubtful ones.")
        actions: dict[str, Callable[[], object]] = {"Choose a folder…": self._add_folder}
        if self.workspace.labelling.has_classes:
            classes = listing(list(episode.current.supports), 4)
            text = f"Drop folders or photos here, to sort into {classes}."
            self.state.say("folder-search-outline", "Now add the photos to label", text, actions)
            return
        if episode.desk.set_aside:
            actions = {"Go back to your classes": self._take_back, **actions}
        text = "Drop one folder for each class, with about five photos in it. "
        text += "A folder that holds those folders works too."
        if not episode.is_sample and episode.current.supports:
            text = (
                f"So far there is {listing(list(episode.current.supports))}. Drop another folder."
            )
        self.state.say("folder-multiple-image", "First, show your classes", text, actions)

    def _take_back(self) -> None:
        self.workspace.episode.take_back(self.workspace.episode.desk.set_aside[-1])

    def _move_on(self) -> None:
        self.workspace.selection.clear()
        self.refresh()
        self._listen()

    def _listen(self) -> None:
        (self.question if self.question.isVisible() else self.area).setFocus()

    def _look_at_selected(self) -> None:
        photo = self.workspace.selection.current
        if self.isVisible() and photo and photo.path in self.workspace.review.current.photos:
            self.workspace.labelling.look_at(photo.path)

    def _fill_add(self, menu: QMenu) -> None:
        add_item(menu, "A folder…", self._add_folder)
        add_item(menu, "Photos…", self._add_files)
        menu.addSeparator()
        text = "Their answers and the audit are forgotten. Corrections stay among the supports."
        forget = self.workspace.review.forget_photos
        ask = partial(confirm, self, "Clear the photos to label?", text, "Clear", forget)
        add_item(menu, "Clear the list…", ask)

    def _fill_exports(self, menu: QMenu) -> None:
        add_item(menu, "Labels as CSV…", self._save_csv)
        add_item(menu, "Copy into class folders…", self._sort)
        menu.addSeparator()
        add_item(menu, EXPORT_CLASSIFIER, partial(export_classifier, self, self.workspace))

    def _add_folder(self) -> None:
        has_classes = self.workspace.labelling.has_classes
        title = "Photos to label" if has_classes else "A class's folder, or a folder of them"
        if paths := pick_folder(self, title):
            self.take(Dropped(paths=paths))

    def _add_files(self) -> None:
        if paths := pick_files(self, "Photos to label"):
            self.take(Dropped(paths=paths))

    def _save_csv(self) -> None:
        def save(path: Path) -> None:
            self.workspace.exports.save(labels_export(self.workspace.labelling.rows()), path)

        ask_target(self, "Labels", ".csv", save)

    def _sort(self) -> None:
        for folder in pick_folder(self, "Where should the class folders go?"):
            self.workspace.labelling.preview_copies(Path(folder), self._preview)

    def _preview(self, plan: CopyPlan) -> None:
        CopyPreview(self, self.workspace, plan).open()
