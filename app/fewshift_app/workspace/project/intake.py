"""What the user drops, pastes or picks, and where it goes."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.images import has_image_suffix
from fewshift.data.loading import AmbiguousColumns
from fewshift.data.names import clean_name, listing
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.labelling.review import with_photos
from fewshift.models.runs import is_run
from fewshift.projects.pictures import differs
from fewshift.projects.project import is_project, support_paths
from fewshift.projects.reconciling import Reconciled
from fewshift.training.progress_log import is_training, trainings_in
from fewshift_app.prompts import PageId
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.labelling import Labelling
from fewshift_app.workspace.analyses.training import Training
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import Runs
from fewshift_app.workspace.project.finding import (
    Dropped,
    Found,
    are_batches,
    find_classes,
    find_labels,
    find_photos,
)
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.project.reconciler import Reconciler
from fewshift_app.workspace.session import (
    EditedEpisode,
    EditedReview,
    OpenDataset,
    Ownership,
    Source,
)
from fewshift_app.workspace.session.data import is_plain
from fewshift_app.workspace.session.episode import class_names

USE_EXAMPLES = "Use them as my classes"
SORT_INSTEAD = "Sort them instead"
_MOST_EXAMPLES = 20


class Intake(Part):
    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        review: EditedReview,
        ownership: Ownership,
        runs: Runs,
        training: Training,
        labelling: Labelling,
        projects: Projects,
        reconciler: Reconciler,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._review, self._ownership = data, episode, review, ownership
        self._runs, self._training, self._labelling = runs, training, labelling
        self._projects, self._reconciler = projects, reconciler
        data.changed.connect(self._offer_as_examples)
        data.unsorted.connect(self._sort_folder)

    def open(self, paths: Sequence[str]) -> None:
        self.take(Dropped(paths=paths))

    def take(self, dropped: Dropped) -> None:
        """With no place named: a project, run or data set opens, and photos become queries."""

        def unless_located(checked: Reconciled) -> None:
            folders = tuple(os.path.join(path, "") for path in dropped.paths)  # noqa: PTH118
            if not any(new.startswith(folders) for new in checked.moves.paths.values()):
                self._take_new(dropped)

        if dropped.photos or self._open_saved(dropped):
            return
        if self._reconciler.misses_photos and any(Path(path).is_dir() for path in dropped.paths):
            self._reconciler.check(unless_located, folders=dropped.paths)
        else:
            self._take_new(dropped)

    def _take_new(self, dropped: Dropped) -> None:
        paths = [Path(path) for path in dropped.paths]
        if len(paths) == 1 and paths[0].is_dir():
            self._open_folder(dropped)
        elif len(paths) == 1 and not has_image_suffix(paths[0].name):
            self._data.open(paths[0])
        elif dropped.has_folder:
            self.take_to_label(dropped)
        else:
            self.add(dropped, None)

    def _open_folder(self, dropped: Dropped) -> None:
        """A data set opens. Plain class folders are labels where there are photos to sort."""

        def is_to_sort(dataset: Dataset) -> bool:
            has_no_choice = len(dataset.classes) + len(dataset.lost_classes) == 1
            is_sorting = self._labelling.is_sorting or bool(dataset.unlabelled)
            return is_plain(dataset) and (is_sorting or has_no_choice)

        self._data.load(Source(str(Path(dropped.paths[0]).absolute())), unless=is_to_sort)

    def _sort_folder(self, folder: str) -> None:
        self.take_to_label(Dropped(paths=[folder]))

    def add(self, dropped: Dropped, place: Place) -> None:
        """A folder replaces the demo wherever it lands, and with no classes it is to be sorted."""

        def change(found: Found, episode: Episode) -> Episode:
            photos = [photo for group in found.groups.values() for photo in group]
            return edits.add_photos(episode, photos, place)

        def edit(found: Found) -> None:
            self._episode.edit("add photos", partial(change, found))

        is_unclaimed = self._ownership.shows_demo or not self._episode.current.supports
        if dropped.photos:
            self._episode.move(dropped.photos, place)
        elif is_unclaimed and (dropped.has_folder or dropped.is_data_file):
            self.take(dropped)
        else:
            self._gather(dropped, edit)

    def take_as_classes(self, dropped: Dropped) -> None:
        """Until the user has classes of their own, a lone folder may hold them all."""
        if dropped.is_data_file:
            self.take(dropped)
        else:
            is_whole = len(dropped.paths) == 1 and not self._labelling.has_classes
            self.add_classes(dropped, is_whole=is_whole)

    def add_classes(self, dropped: Dropped, *, is_whole: bool = False) -> None:
        """Each folder becomes a class of its name, and loose photos become one more.

        They take the place of the demo's episode.
        """

        def add(found: Found) -> None:
            self._use(found, replacing=self._ownership.shows_demo)
            self._report_skipped(found)
            if (
                dropped.has_folder
                and len(self._episode.current.supports) == 1
                and not found.skipped
            ):
                text = f"The photos are examples of the class {listing([*found.groups])}."
                self._prompts.tell(text, {SORT_INSTEAD: self._instead(dropped, found.to_sort())})

        if dropped.photos:
            labels = {photo.label for photo in dropped.photos}
            self._episode.new_class(labels.pop() if len(labels) == 1 else "", dropped.photos)
        else:
            self._gather(dropped, add, partial(find_classes, dropped, is_whole=is_whole))

    def open_run(self, folder: str) -> None:
        """A run, or the folder in which a command's run is to appear."""
        if not is_run(Path(folder)) and (coming := trainings_in(Path(folder))):
            self._training.follow(coming[0])
        else:
            self._runs.open(folder)

    def follow_training(self, folder: str) -> None:
        if trainings_in(Path(folder)) or is_run(Path(folder)):
            self.open_run(folder)
        else:
            self._prompts.refuse(
                f"No command is training into {folder}. Start “fewshift train … --out RUN”, and "
                "choose the folder in which RUN is to appear."
            )

    def take_to_label(self, dropped: Dropped) -> None:
        """Class folders become labels, and loose photos become photos to sort."""
        was_missing = self._reconciler.misses_photos

        def add(found: Found) -> None:
            if was_missing and {*support_paths(self._projects.current)}.issuperset(found.paths):
                return  # It was the examples' own folder, which had moved.
            names = listing([*found.groups], 3)
            if not dropped.has_folder:
                self._label(dropped, found.to_sort())
            elif not found.groups:
                self._label(dropped, found)
                self._offer_as_class(dropped, found)
            elif are_batches(found.groups, self._labelling.classes):
                self._label(dropped, found.to_sort())
                text = f"The photos in {names} are to be sorted."
                self._prompts.tell(text, {"They are classes": self._instead(dropped, found)})
            else:
                self._label(dropped, found)
                text = f"The folders {names} are classes, and their photos are labelled."
                if not found.skipped:
                    self._prompts.tell(
                        text, {SORT_INSTEAD: self._instead(dropped, found.to_sort())}
                    )

        if dropped.is_data_file:
            self.take(dropped)
        else:
            self._gather(dropped, add, partial(find_labels, dropped))

    def name_classes(self, text: str) -> None:
        """Add the classes that ``text`` lists. They never join a data set's."""
        if class_names(text):
            with self._episode.history.step("naming classes"):
                self._take_desk()
                self._episode.name_classes(text)

    @property
    def has_examples(self) -> bool:
        """Whether the data set is so plain that it may be the user's own classes."""
        dataset = self._data.dataset
        return dataset is not None and self._labelling.shows_others_classes and is_plain(dataset)

    def use_examples(self) -> None:
        """Make every photo of the data set a support, and go on to labelling."""
        if dataset := self._data.dataset:
            found = Found()
            try:
                found.add(dataset)
            except FewshiftError as error:
                self._prompts.refuse(str(error))
                return
            self._use(found, replacing=True)
            self._prompts.go(PageId.LABEL)
            self._report_skipped(found)

    def _label(self, dropped: Dropped, found: Found) -> None:
        sources = [] if found.groups else [str(Path(path).absolute()) for path in dropped.paths]
        with self._episode.history.step("adding photos"):
            self._take_desk(adopting=not found.groups)
            self._use(found, replacing=False, sources=sources)
        self._prompts.go(PageId.LABEL)
        self._report_skipped(found)

    def return_to_sorting(self) -> None:
        with self._episode.history.step("change of episode"):
            self._take_desk(adopting=True)

    def _take_desk(self, *, adopting: bool = False) -> None:
        """Put the user's own classes in place of a data set's few sampled supports."""
        if not self._labelling.shows_others_classes:
            return
        dataset, own = self._data.dataset, self._ownership.own_episodes
        if own and self._review.current.photos:
            episode = own[-1]
        elif adopting and dataset and self.has_examples:
            episode = _with_classes(
                Found({n: [*p] for n, p in dataset.photos_by_class().items()}), Episode()
            )
        else:
            episode = Episode()
        self._data.close()
        self._episode.take_back(episode)

    def _offer_as_class(self, dropped: Dropped, found: Found) -> None:
        """For those who bring their classes one folder at a time."""
        name = clean_name(Path(dropped.paths[0]).name)
        if len(dropped.paths) == 1 and (
            len(found.paths) <= _MOST_EXAMPLES or name in self._labelling.classes
        ):
            examples = Found({name: [*map(Photo, found.paths)]})
            self._prompts.tell(
                f"The photos in {name} are to be sorted. Or do they all show one class?",
                {"Make it a class": self._instead(dropped, examples)},
            )

    def _instead(self, dropped: Dropped, found: Found) -> Callable[[], None]:
        """The action that reads a drop another way, which only the last step allows."""
        history = self._episode.history
        made = self._episode.desk, self._review.current

        def read_again() -> None:
            if made != (self._episode.desk, self._review.current):
                self._prompts.tell("The project has changed since. Undo back to the drop first.")
                return
            history.undo()
            self._label(dropped, found)

        return read_again

    def _use(self, found: Found, *, replacing: bool, sources: Sequence[str] = ()) -> None:
        with self._episode.history.step("adding photos"):
            if replacing:
                self._data.close()
                self._episode.take_back(_with_classes(found, Episode()))
            else:
                self._episode.edit("new class", partial(_with_classes, found))
            if paths := found.unlabelled:
                sources = sources or [*{os.path.dirname(path): 0 for path in paths}]  # noqa: PTH120
                self._review.edit(
                    "adding photos", with_photos(self._review.current, sources, paths)
                )

    def _report_skipped(self, found: Found) -> None:
        if skipped := found.skipped:
            more = f" {len(skipped) - 1:,} more were left out too." if len(skipped) > 1 else ""
            self._prompts.tell(f"Left out {skipped[0].path}: {skipped[0].reason}.{more}")

    def _offer_as_examples(self) -> None:
        dataset = self._data.dataset
        if dataset and _is_few(dataset) and not dataset.skipped:
            self._prompts.tell(
                f"{dataset.name} has a few photos of each class. Are they examples to sort other "
                "photos by?",
                {USE_EXAMPLES: self.use_examples},
            )

    @staticmethod
    def _is_saved_work(path: str) -> bool:
        return any(is_kind(Path(path)) for is_kind in (is_project, is_run, is_training))

    def _open_saved(self, dropped: Dropped) -> bool:
        found = [*filter(self._is_saved_work, dropped.paths[:20])]
        for path in found:
            if is_training(Path(path)):
                self._training.follow(Path(path))
            elif is_project(Path(path)):
                self._projects.open(path)
            else:
                self._runs.open(path)
        return bool(found)

    def _gather(
        self,
        dropped: Dropped,
        then: Callable[[Found], object],
        read: Callable[[JobContext], Found | None] = lambda _: None,
    ) -> None:
        """Known files that have changed are dealt with first, or the drop would go to the old."""
        file, pictures = self._projects.file, self._projects.current.pictures

        def work(context: JobContext) -> tuple[Found, bool]:
            found = read(context) or find_photos(dropped, file.parent / "pasted")
            return found, differs(
                pictures, (p for p in found.paths if p in pictures.digests), context
            )

        def done(result: tuple[Found, bool]) -> None:
            found, has_changed = result
            if self._projects.file != file:
                return
            if has_changed or self._reconciler.misses_photos:
                self._reconciler.check(lambda _: then(found), files=found.paths)
            else:
                then(found)

        def stopped(error: Exception) -> None:
            if isinstance(error, AmbiguousColumns):
                self._data.open(dropped.paths[0])  # Which asks about them.

        if not self._open_saved(dropped):
            job = Job("Finding photos", work, done, stopped=stopped, explains=(AmbiguousColumns,))
            self._jobs.files.submit(job)


def _with_classes(found: Found, episode: Episode) -> Episode:
    for name, photos in found.groups.items():
        episode = edits.add_photos(episode, photos, name or edits.unused_name(episode))
    return episode


def _is_few(dataset: Dataset) -> bool:
    return not dataset.attributes and len(dataset) <= _MOST_EXAMPLES * len(dataset.classes)
