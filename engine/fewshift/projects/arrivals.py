"""Files that have turned up in a project's folders."""

from pathlib import Path

from fewshift.data.index import check_images
from fewshift.jobs import QUIET, JobContext
from fewshift.projects.project import Project, photo_paths
from fewshift.projects.search import images_under


def new_photos(project: Project, context: JobContext = QUIET) -> list[str]:
    """The readable ones, for `with_batch`. A picture that was only moved or renamed is not new."""
    known = photo_paths(project)
    found = dict.fromkeys(images_under(project.review.sources, context))
    unseen = [path for path in found if path not in known]
    if not unseen:
        return []
    digests = project.pictures.digests
    lost = {digests.get(path) for path in known if path not in found and not Path(path).exists()}
    checked = zip(unseen, check_images(unseen, context), strict=True)
    return [path for path, digest in checked if isinstance(digest, int) and digest not in lost]
