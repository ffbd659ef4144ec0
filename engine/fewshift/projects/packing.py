"""A copy of a project that holds everything it needs, to take to another machine."""

import shutil
from dataclasses import replace
from pathlib import Path

from fewshift.data.index import check_images
from fewshift.data.loading import load_dataset
from fewshift.data.tags import write_manifest
from fewshift.jobs import QUIET, JobContext
from fewshift.labelling.sorting import refuse_among_photos
from fewshift.models.runs import check_free, copy_run, open_run
from fewshift.projects.project import PROJECT_FILE, Project, paths_of, save_project, with_paths
from fewshift.storage.atomic import staged
from fewshift.storage.portable import claim_name
from fewshift.words.files import indexed


def pack_project(project: Project, target: Path, context: JobContext = QUIET) -> list[str]:
    """Write a copy of a project that holds its own photos and run.

    Parameters
    ----------
    project : Project
        From `open_project`.
    target : Path
        A new folder.
    context : JobContext, optional

    Returns
    -------
    list of str
        The files that are missing or unreadable. They keep their old paths in the copy.

    Examples
    --------
    >>> fewshift.pack_project(fewshift.open_project("shop"), Path("packed"))
    """
    target = target.resolve()
    check_free(target)
    has_data = project.data and Path(project.data).exists()
    dataset = load_dataset(project.data, context, columns=project.columns) if has_data else None
    run = open_run(project.model.run) if project.model.run else None
    if run and run.words.files and not project.model.words.files:
        words = replace(project.model.words, files=run.words.files)
        project = replace(project, model=replace(project.model, words=words))
    wanted = [*dict.fromkeys([*paths_of(project), *(dataset.paths if dataset else ())])]
    refuse_among_photos([target], wanted)
    # A project from someone else could list any file, so only photos and vectors are copied.
    vectors = [path for path in project.model.words.files if Path(path).is_file()]
    for path in vectors:
        indexed(Path(path), context)
    checked = zip(wanted, check_images(wanted, context), strict=True)
    files = [path for path, digest in checked if isinstance(digest, int)] + vectors
    with staged(target) as draft:
        draft.mkdir()
        moved = _copy_files(files, draft / "photos", context)
        if run:
            moved[project.model.run] = str(copy_run(run, draft / "run").path)
        packed = with_paths(project, lambda path: moved.get(path, path))
        if dataset:
            paths = tuple(moved.get(path, path) for path in dataset.paths)
            manifest = draft / claim_name(f"{dataset.name}.csv", set(), is_file=True)
            write_manifest(replace(dataset, paths=paths), {}, manifest)
            packed = replace(packed, data=str(manifest), columns={})
        copies = (Path(moved[path]) for path in project.review.photos if path in moved)
        sources = tuple(dict.fromkeys(str(path.parent) for path in copies))
        packed = replace(packed, review=replace(packed.review, sources=sources))
        save_project(packed, draft / PROJECT_FILE)
    return [path for path in wanted if path not in moved and (path != project.data or not has_data)]


def _copy_files(files: list[str], root: Path, context: JobContext) -> dict[str, str]:
    """Files that shared a folder still do, under its name."""
    folders: dict[Path, tuple[Path, set[str]]] = {}
    taken: set[str] = set()
    moved = {}
    for done, file in enumerate(files):
        context.progress("Copying photos", done, len(files))
        path = Path(file)
        if path.parent not in folders:
            folders[path.parent] = (root / claim_name(path.parent.name, taken), set())
        folder, names = folders[path.parent]
        folder.mkdir(parents=True, exist_ok=True)
        moved[file] = str(
            shutil.copyfile(path, folder / claim_name(path.name, names, is_file=True))
        )
    return moved
