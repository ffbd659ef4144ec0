"""The photos in front of the user, and what has been done with them. No model is known here."""

from fewshift_app.workspace.session.data import OpenDataset, Source
from fewshift_app.workspace.session.episode import EditedEpisode, EditedReview
from fewshift_app.workspace.session.ownership import Ownership
from fewshift_app.workspace.session.pictures import KnownPictures
from fewshift_app.workspace.session.selection import Selection

__all__ = [
    "EditedEpisode",
    "EditedReview",
    "KnownPictures",
    "OpenDataset",
    "Ownership",
    "Selection",
    "Source",
]
