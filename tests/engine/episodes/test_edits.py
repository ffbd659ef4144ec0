"""Edits of an episode."""

import pytest

from fewshift.data.dataset import Photo
from fewshift.episodes import edits
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError

APPLE, PEAR = Photo("a.jpg", "apple", "red"), Photo("p.jpg", "pear", "green")
QUERY = Photo("q.jpg", "apple", "green")
EPISODE = Episode({"apple": (APPLE,), "pear": (PEAR,)}, (QUERY,))


def test_a_photo_supports_one_class_and_takes_its_name():
    edited = edits.add_photos(EPISODE, [APPLE, APPLE], "pear")
    assert edited.supports == {"apple": (), "pear": (PEAR, Photo("a.jpg", "pear", "red"))}


def test_a_moved_query_leaves_the_queries_and_an_added_one_stays():
    assert edits.move_photos(EPISODE, [QUERY], "apple").queries == ()
    assert edits.add_photos(EPISODE, [QUERY], "apple").queries == (QUERY,)


def test_removing_touches_only_the_place_named():
    assert edits.remove_photos(EPISODE, [APPLE, QUERY], None) == Episode(EPISODE.supports)
    assert edits.remove_photos(EPISODE, [APPLE], "plum") == EPISODE


def test_a_new_class_is_numbered_if_its_name_is_taken():
    assert list(edits.new_class(EPISODE, "pear").supports) == ["apple", "pear", "pear 2"]


def test_queries_follow_a_renamed_class_which_keeps_its_place():
    renamed = edits.rename_class(EPISODE, "apple", " Gala ")
    assert (list(renamed.supports), renamed.queries[0].label) == (["Gala", "pear"], "Gala")


@pytest.mark.parametrize(("name", "message"), [("pear", "already a class"), (" ", "needs a name")])
def test_a_taken_or_empty_name_is_refused(name, message):
    with pytest.raises(FewshiftError, match=message):
        edits.rename_class(EPISODE, "apple", name)


def test_new_attributes_decide_which_queries_are_shifted():
    assert EPISODE.attribute_in_support(QUERY) is False
    assert edits.set_attributes(EPISODE, {APPLE.path: "green"}).attribute_in_support(QUERY)
