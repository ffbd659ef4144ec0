"""The Label page: sort a folder of photos, answering for the least certain ones."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu

from fewshift.data.names import listing
from fewshift.labelling.audit import audit_queue
from fewshift.labelling.review import confirmed
from fewshift.labelling.sorting import CopyPlan
from fewshift_app.pages.label.audit import Audit
from fewshift_app.pages.label.preview import CopyPreview
from fewshift_app.pages.label.question import QuestionCard
from fewshift_app.pages.label.results import Results
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.exporting import ask_target, export_classifier
from fewshift_app.views.page import Page
from fewshift_app.views.strictness import Strictness
from fewshift_app.widgets.dialogs import confirm, pick_files, pick_folder
from fewshift_app.widgets.parts import add_item, box, column, label, menu_button, row, set_text
from fewshift_app.widgets.states import Banner, Placeholder
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.widgets.wording import counted, native
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.exports import labels_export
from fewshift_app.workspace.project.commands import project_command
from fewshift_app.workspace.project.finding import Dropped
from fewshift_app.workspace.project.intake import USE_EXAMPLES

_KEYS = {
    "Enter": "Accept",
    "1 to 9": "Choose that class",
    "Letters": "Find or add a class",
    "0": "None of these",
    "→": "Skip",
    native("Ctrl+Z"): "Undo",
}
_HEIGHT_FOR_STRIP = 470
_STEPS = (
    "Show about five photos of each class.",
    "Add the photos to sort.",
    "Check the doubtful ones by keyboard.",
    "Export the labels, sorted folders or the classifier.",
)
_CORRECTIONS = "A correction becomes an example of its class, and the rest are predicted again."


class LabelPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.title.setText("Label")

        self.audit, self.strictness, self.problem = (
            Audit(workspace),
            Strictness(workspace),
            Banner(),
        )
        self.asking, self.state = Placeholder(), Placeholder()
        self.area = box(column(self.state))
        self.add = menu_button("Add more photos to label", self._fill_add, text="Add photos")
        why = "Save the labels, the sorted photos or the classifier"
        self.export = menu_button(why, self._fill_exports, text="Export")
        self.lay_out([self.add, self.export], self.problem, (self.area, 1))
        self.unreadable = label(role="caption", wrap=True)
        keys = row(
            label("\n".join(_KEYS)), (label("\n".join(_KEYS.values()), "muted"), 1), gap=WIDE
        )
        self._tools = box(
            column(
                *(self.audit, WIDE, self.strictness, WIDE, label("Keys", "heading"), keys),
                *(label(_CORRECTIONS, "caption", wrap=True), GAP, self.unreadable),
            )
        )
        steps = (
            row(label(str(number), "action"), (label(step, "muted", wrap=True), 1), gap=PAD)
            for number, step in enumerate(_STEPS, 1)
        )
        self._steps = box(column(label("How it works", "heading"), *steps))
        self.lay_out_side(self._steps, self._tools, None)
        DropTarget(self, from_inside=False).dropped.connect(self.take)

        workspace.selection.changed.connect(self._look_at_selected)
        self.follow(workspace.labelling.changed, workspace.jobs.files.changed)

    @cached_property
    def question(self) -> QuestionCard:
        made = QuestionCard(self.workspace)
        made.answered.connect(self._move_on)
        return made

    @cached_property
    def results(self) -> Results:
        made = Results(self.workspace)
        made.changed.connect(self._move_on)
        return made

    def take(self, dropped: Dropped) -> None:
        self.workspace.intake.take_to_label(dropped)

    def refresh(self) -> None:
        workspace = self.workspace
        labelling, review = workspace.labelling, workspace.review.current
        problem = workspace.recovery.model_problem or labelling.problem
        problem = problem if labelling.has_classes else None
        if problem is not self.problem.notice:
            self.problem.present(problem)
        is_ready = labelling.has_classes and bool(review.photos)
        for widget in (self.add, self.export, self._tools):
            widget.setVisible(is_ready)
        self._steps.setVisible(not is_ready)
        answers = confirmed(review, workspace.episode.current)
        predicted = labelling.guesses.counts(labelling.unconfirmed())
        self.audit.refresh(predicted.total())
        self._report_unreadable()
        if not is_ready:
            self._ask_for_photos()
            return
        self.subtitle.setText(self._summary(len(answers), predicted))
        self.state.show_content(
            self.state.content or box(column((self.asking, 3), (self.results, 2)))
        )
        self.results.setVisible(self.height() >= _HEIGHT_FOR_STRIP)
        self.results.present(labelling.queue(), answers)
        if path := labelling.current():
            was_asking = self.question.isVisible()
            self.question.present(path, Counter(answers.values()) + predicted)
            self.asking.show_content(self.question)
            if not was_asking:
                self.question.setFocus()
        elif labelling.is_complete:
            actions = {"Save as CSV…": self._save_csv, "Copy into class folders…": self._sort}
            self.asking.say("check-all", "Nothing is left to review", "", actions)
        elif problem:
            self.asking.say("pause-circle-outline", "Waiting for you", "See the message above.")
        else:
            text = "Results show as they arrive."
            self.asking.wait("Looking at the photos…", text, workspace.jobs.progress)

    def command(self) -> str:
        has_photos = bool(self.workspace.review.current.photos)
        words = ["predict"] if has_photos else ["export", "--out", "classifier.onnx"]
        return project_command(words, self.workspace.projects)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._listen()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh_soon()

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
        if self.workspace.intake.has_examples:
            actions = {USE_EXAMPLES: self.workspace.intake.use_examples, **actions}
            classes = listing(list(episode.current.supports), 4)
            text = f"The open folder has a few photos of {classes}."
            self.state.say("folder-multiple-image", "Are these your classes?", text, actions)
            return
        if self.workspace.ownership.own_episodes:
            actions = {"Go back to your classes": self._take_back, **actions}
        text = "Drop one folder for each class, with about five photos in it. "
        text += "A folder that holds those folders works too."
        if episode.current.supports and not self.workspace.labelling.shows_others_classes:
            text = (
                f"So far there is {listing(list(episode.current.supports))}. Drop another folder."
            )
        self.state.say("folder-multiple-image", "First, show your classes", text, actions)

    def _take_back(self) -> None:
        self.workspace.episode.take_back(self.workspace.ownership.own_episodes[-1])

    def _move_on(self) -> None:
        self.workspace.selection.clear()
        self.refresh()
        self._listen()

    def _listen(self) -> None:
        asked = self.asking.content
        (asked if asked and asked.isVisible() else self.area).setFocus()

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
        add_item(menu, "Classifier as ONNX…", partial(export_classifier, self, self.workspace))

    def _add_folder(self) -> None:
        has_classes = self.workspace.labelling.has_classes
        title = "Photos to label" if has_classes else "A class's folder, or a folder of them"
        if paths := pick_folder(self, title):
            self.take(Dropped(paths=paths))

    def _add_files(self) -> None:
        if paths := pick_files(self, "Photos to label"):
            self.take(Dropped(paths=paths))

    def _save_csv(self) -> None:
        workspace = self.workspace

        def save(path: Path) -> None:
            workspace.reconciler.check(
                lambda _: labels_export(workspace.labelling.rows()).save(workspace.jobs, path)
            )

        ask_target(self, "Labels", {".csv": "CSV"}, save)

    def _sort(self) -> None:
        labelling = self.workspace.labelling
        if folders := pick_folder(self, "Where should the class folders go?"):
            self.workspace.reconciler.check(
                lambda _: labelling.preview_copies(Path(folders[0]), self._preview)
            )

    def _preview(self, plan: CopyPlan) -> None:
        CopyPreview(self, self.workspace, plan).open()
