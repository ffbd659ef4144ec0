"""The Label page: sort a folder of photos by answering questions, or in bulk."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QWidget

from fewshift.data.names import counted, listing
from fewshift.labelling.audit import audit_queue
from fewshift.labelling.review import Label
from fewshift.labelling.sorting import CopyPlan
from fewshift_app.pages.label.accuracy import Accuracy
from fewshift_app.pages.label.batches import Batch
from fewshift_app.pages.label.bulk import Bulk
from fewshift_app.pages.label.panel import Panel
from fewshift_app.pages.label.preview import CopyPreview
from fewshift_app.pages.label.question import QuestionCard
from fewshift_app.pages.label.results import Results
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.exporting import ask_target, export_classifier
from fewshift_app.views.page import Page
from fewshift_app.widgets.dialogs import confirm, pick_files, pick_folder
from fewshift_app.widgets.parts import Segments, add_item, box, column, menu_button
from fewshift_app.widgets.states import Actions, Banner, Placeholder
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.exports import labels_export
from fewshift_app.workspace.project.commands import project_command
from fewshift_app.workspace.project.finding import Dropped
from fewshift_app.workspace.project.intake import USE_EXAMPLES

_VIEWS = {"questions": "Questions", "grid": "Grid", "accuracy": "Accuracy"}
_BACK = "Go back to your classes"
_HEIGHT_FOR_STRIP = 540


class LabelPage(Page):
    shows_photos = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.title.setText("Label")
        self.problem, self.asking, self.state = Banner(), Placeholder(), Placeholder()
        self.area = box(column(self.state))
        self.view = Segments("View", _VIEWS)
        self.view.chosen.connect(self._switch)
        self.add = menu_button("Add more photos", self._fill_add, text="Add photos")
        why = "Save the labels, the sorted photos or the classifier"
        self.export = menu_button(why, self._fill_exports, text="Export")
        self.lay_out([self.view, self.add, self.export], self.problem, (self.area, 1))
        self._views = QStackedWidget()
        self.panel = Panel(workspace)
        self.audit = self.panel.audit
        self.panel.batch_wanted.connect(self.open_batch)
        self.panel.finished.connect(self._listen)
        self.audit.start.clicked.connect(self._ask)
        self.lay_out_side(self.panel, None)
        self.setObjectName("dropPage")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        DropTarget(self, from_inside=False).dropped.connect(self.take)

        workspace.labelling.asked.connect(self._ask)
        workspace.selection.changed.connect(self._look_at_selected)
        self.follow(
            workspace.labelling.changed, workspace.arrivals.changed, workspace.jobs.files.changed
        )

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

    @cached_property
    def bulk(self) -> Bulk:
        made = Bulk(self.workspace)
        made.opened.connect(self.refresh_soon)
        return made

    @cached_property
    def accuracy(self) -> Accuracy:
        made = Accuracy(self.workspace)
        made.batch_wanted.connect(self.open_batch)
        return made

    @cached_property
    def _questions(self) -> QWidget:
        return box(column((self.asking, 5), (self.results, 2)))

    def take(self, dropped: Dropped) -> None:
        self.workspace.intake.take_to_label(dropped)

    def open_batch(self, batch: Batch) -> None:
        self.view.set_value("grid")
        self.bulk.open(batch)
        self._move_on()

    def refresh(self) -> None:
        workspace, labelling = self.workspace, self.workspace.labelling
        problem = workspace.recovery.model_problem or labelling.problem
        problem = problem if labelling.has_classes or labelling.is_sorting else None
        if problem is not self.problem.notice:
            self.problem.present(problem)
        for widget in (self.view, self.add, self.export):
            widget.setVisible(labelling.is_sorting)
        answers, predicted = labelling.answers(), labelling.guesses.counts(labelling.unconfirmed())
        if not labelling.is_sorting:
            self.view.set_value("questions")
            self.panel.present("", predicted)
            self._ask_for_photos()
            return
        self.subtitle.setText(self._summary(len(answers), predicted))
        self.state.show_content(self._views)
        batch = None
        if self.view.value == "grid":
            self._show(self.bulk)
            self.bulk.refresh()
            batch = self.bulk.batch
        elif self.view.value == "accuracy":
            self._show(self.accuracy)
            self.accuracy.refresh()
        else:
            self._show(self._questions)
            self._show_question(answers, predicted)
        self.panel.present(self.view.value, predicted, batch)

    def _show(self, view: QWidget) -> None:
        if self._views.indexOf(view) < 0:
            self._views.addWidget(view)
        self._views.setCurrentWidget(view)

    def _show_question(self, answers: dict[str, Label], predicted: Counter[Label]) -> None:
        labelling = self.workspace.labelling
        self.results.setVisible(self.height() >= _HEIGHT_FOR_STRIP or bool(labelling.only))
        self.results.present(labelling.queue(), answers)
        if path := labelling.current():
            was_asking = self.question.isVisible()
            counts = Counter(answers.values())
            self.question.present(path, counts + predicted if labelling.has_guesses else counts)
            self.asking.show_content(self.question)
            if not was_asking and not self.panel.names.text():
                self.question.setFocus()
        elif labelling.only and predicted.total():
            actions: Actions = {"Ask about all classes": partial(labelling.ask_only, None)}
            self.asking.say("check-all", "Nothing is left in this class", "", actions)
        elif labelling.is_complete or len(answers) == len(self.workspace.review.current.photos):
            actions = {"Save as CSV…": self._save_csv, "Copy into class folders…": self._sort}
            self.asking.say("check-all", "Nothing is left to review", "", actions)
        elif self.problem.notice:
            self.asking.say("pause-circle-outline", "Waiting for you", "See the message above.")
        else:
            text = "Results show as they arrive. Meanwhile, you can list your classes at the right."
            self.asking.wait("Looking at the photos…", text, self.workspace.jobs.progress)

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
        if left := len(self.workspace.labelling.wanted()):
            return f"First, {counted(left, 'photo')} of a kind that your examples lack."
        if left := len(audit_queue(review, self.workspace.episode.current)):
            return f"Audit: photo {len(review.audit) - left + 1} of {len(review.audit)}."
        counts = {"confirmed": answered}
        if self.workspace.labelling.has_guesses:
            counts |= {"predicted": predicted.total() - predicted[None], "unknown": predicted[None]}
        counts["without a label yet"] = len(review.photos) - sum(counts.values())
        parts = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return f"{counted(len(review.photos), 'photo')}: {parts}."

    def _ask_for_photos(self) -> None:
        workspace = self.workspace
        intake, classes = workspace.intake, workspace.labelling.classes
        shown = listing([*workspace.data.dataset.classes], 4) if workspace.data.dataset else ""
        self.subtitle.setText("Sort thousands of photos by answering for a few.")
        actions: dict[str, Callable[[], object]] = {"Choose a folder…": self._add_folder}
        if photos := workspace.review.current.photos:
            text = "An episode of a data set is open. Your photos are not sorted by its supports."
            title = f"{counted(len(photos), 'photo')} to sort"
            self.state.say("pause-circle-outline", title, text, {_BACK: intake.return_to_sorting})
        elif classes:
            text = f"Drop folders or photos here, to sort into {listing(classes, 4)}."
            self.state.say("folder-search-outline", "Now add the photos to sort", text, actions)
        elif intake.has_examples:
            actions = {USE_EXAMPLES: intake.use_examples, **actions}
            text = f"The open folder holds {shown}. Photos dropped here are sorted into those."
            self.state.say("folder-multiple-image", "Are these your classes?", text, actions)
        else:
            if workspace.ownership.own_episodes:
                actions = {_BACK: self._take_back, **actions}
            text = "It needs no labels. If it has a folder for each class, those become labels."
            self.state.say("folder-multiple-image", "Drop a folder of photos", text, actions)

    def _take_back(self) -> None:
        self.workspace.episode.take_back(self.workspace.ownership.own_episodes[-1])

    def _ask(self) -> None:
        self.view.set_value("questions")
        self._move_on()

    def _switch(self, view: str) -> None:
        if view == "grid":
            self.bulk.open(self.bulk.batch)
        self._move_on()

    def _move_on(self) -> None:
        self.workspace.selection.clear()
        self.refresh()
        self._listen()

    def _listen(self) -> None:
        asked = self.asking.content
        if self.view.value == "grid":
            self.bulk.setFocus()
        elif self.workspace.labelling.is_sorting:
            (asked if asked and asked.isVisible() else self.area).setFocus()
        else:
            self.panel.names.setFocus()

    def _look_at_selected(self) -> None:
        photo, is_asking = self.workspace.selection.current, self.view.value == "questions"
        if (
            self.isVisible()
            and is_asking
            and photo
            and photo.path in self.workspace.review.current.photos
        ):
            self.workspace.labelling.look_at(photo.path)

    def _fill_add(self, menu: QMenu) -> None:
        add_item(menu, "A folder…", self._add_folder)
        add_item(menu, "Photos…", self._add_files)
        add_item(menu, "A folder that is one class…", self._add_class)
        menu.addSeparator()
        text = "Their answers and the audit are forgotten. The classes stay."
        forget = self.workspace.review.forget_photos
        ask = partial(confirm, self, "Clear the photos to label?", text, "Clear", forget)
        add_item(menu, "Clear the list…", ask)

    def _fill_exports(self, menu: QMenu) -> None:
        add_item(menu, "Labels as CSV…", self._save_csv)
        add_item(menu, "Copy into class folders…", self._sort)
        menu.addSeparator()
        add_item(menu, "Classifier as ONNX…", partial(export_classifier, self, self.workspace))

    def _add_folder(self) -> None:
        if paths := pick_folder(self, "A folder of photos"):
            self.take(Dropped(paths=paths))

    def _add_class(self) -> None:
        if paths := pick_folder(self, "A folder whose photos all show one class"):
            self.workspace.intake.add_classes(Dropped(paths=paths))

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
