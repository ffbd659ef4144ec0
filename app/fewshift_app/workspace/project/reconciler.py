"""Keeps the open project in line with the disk, and says what became of its photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fewshift.data.names import listing
from fewshift.episodes.edits import all_photos
from fewshift.jobs import JobContext
from fewshift.projects.pictures import differs
from fewshift.projects.reconciling import Reconciled, as_retouched, reconcile
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.labelling import Labelling
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import LiveScoring
from fewshift_app.workspace.project.projects import Projects
from fewshift_app.workspace.session import EditedEpisode, EditedReview, KnownPictures, OpenDataset

LOCATE = "Locate the folder…"
_TITLE = "Looking at the files"


@dataclass
class _Wanted:
    """What the next check is for."""

    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    by_name: bool = False
    then: list[Callable[[Reconciled], object]] = field(default_factory=list)


class Reconciler(Part):
    folder_wanted = Signal()
    """The user wants to say where the missing photos are."""
    replaced = Signal()
    """Some path shows another picture than before."""

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        review: EditedReview,
        pictures: KnownPictures,
        scoring: LiveScoring,
        labelling: Labelling,
        projects: Projects,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._review, self._pictures = data, episode, review, pictures
        self._scoring, self._labelling, self._projects = scoring, labelling, projects
        self.missing: tuple[str, ...] = ()
        self._wanted: _Wanted | None = None
        self._listed, self._is_applying = review.current.photos, False
        projects.opened.connect(self._start_over)
        pictures.outdated.connect(self.check)
        data.changed.connect(self._follow_data)
        data.retagged.connect(self._follow_tags)
        episode.changed.connect(self._follow_episode)
        review.changed.connect(self._follow_list)

    @property
    def misses_photos(self) -> bool:
        sources = self._review.current.sources[:20]
        return bool(self.missing) or not all(Path(source).exists() for source in sources)

    def check(
        self,
        then: Callable[[Reconciled], object] | None = None,
        *,
        folders: Sequence[str] = (),
        files: Sequence[str] = (),
    ) -> None:
        """Requests that come during a check share the next one."""
        wanted = self._wanted = self._wanted or _Wanted()
        wanted.folders += folders
        wanted.files += files
        wanted.then += [then] if then else []
        self._start_next()

    def locate(self, folder: str) -> None:
        def report(checked: Reconciled) -> None:
            if not checked.found:
                text = f"No missing photo is in {folder}."
                self._prompts.refuse(text, {LOCATE: self.folder_wanted.emit})

        self._wanted = self._wanted or _Wanted()
        self._wanted.by_name = True
        self.check(report, folders=[folder])

    def _start_next(self) -> None:
        if (wanted := self._wanted) is None or self._is_applying or self._jobs.find(self):
            return

        def work(context: JobContext) -> Reconciled:
            return reconcile(
                project, context, folders=wanted.folders, files=wanted.files, by_name=wanted.by_name
            )

        def done(checked: Reconciled) -> None:
            self._apply(checked)
            for then in wanted.then:
                then(checked)
            self._start_next()

        project, self._wanted = self._projects.current, None
        self._jobs.checks.submit(Job(_TITLE, work, done, key=self, edits_project=True))

    def _apply(self, checked: Reconciled) -> None:
        moves, unreadable = checked.moves, checked.unreadable
        was_unreadable = self._pictures.unreadable
        self._pictures.adopt(checked)
        if moves:
            self._episode.history.moves.append(moves)
            self._is_applying = True  # A check must not start from half of the move.
            try:
                self._projects.follow(moves)
            finally:
                self._is_applying = False
        is_back = checked.has_unpacked or not unreadable.issuperset(
            self._labelling.guesses.unreadable
        )
        if moves.paths or is_back or unreadable != was_unreadable:
            self.replaced.emit()
            self._labelling.retry(afresh=bool(moves.paths))
            self._scoring.rescore()
        self._report(checked)

    def _report(self, checked: Reconciled) -> None:
        before, missing, replaced = self.missing, checked.missing, checked.replaced
        self.missing, lines = missing, []
        actions: dict[str, Callable[[], object]] = {}
        if checked.found:
            lines.append(f"Followed {_photos(checked.found)} that moved.")
        elif before and not missing:
            lines.append("No photo is missing any more.")
        if replaced:
            lines.append(
                f"{_photos(len(replaced))} that you had labelled now "
                f"{'shows another picture' if len(replaced) == 1 else 'show other pictures'}. "
                "The labels are set aside for the old ones."
            )
            actions["I only edited them"] = partial(self._keep_labels, replaced)
        if missing and (lines or missing != before):
            names = listing([Path(path).name for path in missing[:2]])
            more = f" and {len(missing) - 2:,} more" if len(missing) > 2 else ""
            lines.append(f"Cannot find {names}{more}, last in {Path(missing[0]).parent}.")
            lines.append("Every label is kept.")
            actions[LOCATE] = self.folder_wanted.emit
        if lines:
            say = self._prompts.refuse if LOCATE in actions else self._prompts.tell
            say(" ".join(lines), actions)

    def _keep_labels(self, stand_ins: Sequence[str]) -> None:
        def keep(_: Reconciled) -> None:
            project = self._projects.current
            job = Job(
                _TITLE,
                lambda _: as_retouched(project, stand_ins),
                done,
                key=self,
                edits_project=True,
            )
            self._jobs.checks.submit(job)

        def done(checked: Reconciled) -> None:
            self._apply(
                replace(checked, missing=self.missing, unreadable=self._pictures.unreadable)
            )
            self.check()

        self.check(keep)

    def _start_over(self) -> None:
        self._jobs.checks.drop(self)
        self.missing, self._wanted = (), None
        self.check()

    def _follow_data(self) -> None:
        if dataset := self._data.dataset:
            self.check(files=dataset.paths)

    def _follow_tags(self) -> None:
        self._glance_at([*self._data.tags], self._data)

    def _follow_episode(self) -> None:
        if not self._episode.desk.is_drawn:
            self._glance_at(
                [photo.path for photo in all_photos(self._episode.current)], self._episode
            )

    def _follow_list(self) -> None:
        if (photos := self._review.current.photos) is not self._listed:
            self._listed = photos
            self.check()

    def _glance_at(self, paths: Sequence[str], owner: object) -> None:
        """Most edits bring no new file, and do not need the whole project checked."""
        pictures, unreadable = self._pictures.current, self._pictures.unreadable

        def work(context: JobContext) -> bool:
            return differs(pictures, [path for path in paths if path not in unreadable], context)

        def done(has_news: bool) -> None:
            if has_news:
                self.check()

        if paths:
            self._jobs.checks.submit(Job(_TITLE, work, done, key=(self, owner), edits_project=True))


def _photos(count: int) -> str:
    return f"{count:,} {'photo' if count == 1 else 'photos'}"
