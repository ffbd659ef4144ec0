from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewshift.data.splits import scored_classes, split_for_training
from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import pick_episode, sample_episodes
from fewshift.errors import FewshiftError
from helpers import table_dataset


def uniform(classes, attributes=("red", "green"), photos=4, prefix="c"):
    return {f"{prefix}{index}": dict.fromkeys(attributes, photos) for index in range(classes)}


def plan(dataset, **options):
    return plan_episodes(dataset, dataset.classes, EpisodeSettings(**options))


photo_counts = st.dictionaries(st.sampled_from(["", "a", "b", "c"]), st.integers(1, 7), min_size=1)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(photo_counts, max_size=6),
    st.sampled_from(["shift", "standard"]),
    st.integers(1, 3),
    st.integers(1, 3),
    st.integers(0, 1000),
)
def test_every_episode_follows_the_rules(extra, protocol, shots, queries, seed):
    dataset = table_dataset(uniform(3, photos=6) | {f"x{i}": c for i, c in enumerate(extra)})
    options = {"protocol": protocol, "ways": 3, "shots": shots, "queries": queries, "seed": seed}
    episodes = sample_episodes(plan(dataset, episodes=20, **options))
    rows = np.concatenate([episodes.supports, episodes.queries], 2)
    classes, attributes = dataset.class_ids[rows], dataset.attribute_ids[rows]

    assert all(len(np.unique(episode)) == episode.size for episode in rows)
    assert (classes == classes[..., :1]).all()
    assert all(len(set(episode)) == 3 for episode in classes[..., 0])
    if protocol == "shift":
        assert (attributes >= 0).all()
        assert (attributes[..., : shots + queries] == attributes[..., :1]).all()
        assert (attributes[..., shots + queries :] != attributes[..., :1]).all()
    fewer = sample_episodes(plan(dataset, episodes=7, **options))
    assert np.array_equal(fewer.queries, episodes.queries[:7])


def test_another_seed_gives_other_episodes():
    dataset = table_dataset(uniform(8))
    first, second = (sample_episodes(plan(dataset, seed=seed)) for seed in (0, 1))
    assert not np.array_equal(first.supports, second.supports)


def test_the_shifted_attribute_is_drawn_evenly_however_many_photos_it_has():
    dataset = table_dataset({name: {"red": 50, "rare": 1, "odd": 1} for name in "ab"})
    shifted = sample_episodes(plan(dataset, episodes=2000)).queries[..., 1].ravel()
    counts = Counter(dataset.photo(row).attribute for row in shifted)
    assert counts["rare"] == pytest.approx(2000, rel=0.06)

    dataset = table_dataset({name: {"red": 40, "blue": 2, "odd": 1} for name in "ab"})
    episodes = sample_episodes(plan(dataset, episodes=4000))
    from_blue = dataset.attribute_ids[episodes.supports[..., 0]] == dataset.attributes.index("blue")
    counts = Counter(dataset.photo(row).attribute for row in episodes.queries[..., 1][from_blue])
    assert from_blue.mean() == pytest.approx(0.5, abs=0.03)
    assert counts["odd"] == pytest.approx(counts["red"], rel=0.1)


def test_a_copy_of_a_photo_is_never_its_query():
    dataset = table_dataset(uniform(2, attributes=("",), photos=3))
    dataset.digests[1] = dataset.digests[0]
    episodes = sample_episodes(plan(dataset, episodes=200))
    assert not (dataset.digests[episodes.supports] == dataset.digests[episodes.queries]).any()


def test_defaults_fit_three_small_classes_without_attributes():
    fitted = plan(table_dataset(uniform(3, attributes=("",), photos=3)))
    assert (fitted.protocol, fitted.ways, fitted.queries) == ("standard", 3, 2)


def test_defaults_are_the_papers_where_the_data_allows():
    dataset = table_dataset(uniform(9, photos=20) | {"plain": {"": 30}})
    fitted = plan(dataset)
    assert (fitted.protocol, fitted.ways, fitted.excluded) == ("shift", 5, ("plain",))
    assert plan(dataset, protocol="standard").queries == 15


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ({"ways": 7}, "Use 4 ways"),
        ({"shots": 6, "protocol": "shift"}, "3 shots"),
        ({"queries": 9, "protocol": "standard"}, "7 queries"),
        ({"shots": 9}, "each have 10 distinct photos.* Use 7 shots"),
        ({"shots": 0}, "shots must be from 1"),
        ({"episodes": -1}, "episodes must be from 1"),
    ],
)
def test_an_impossible_request_says_what_would_fit(options, cure):
    with pytest.raises(FewshiftError, match=cure):
        plan(table_dataset(uniform(4)), **options)


def test_classes_and_support_attributes_can_be_picked_by_hand():
    fitted = plan(table_dataset(uniform(6)), shots=2)
    episode = pick_episode(fitted, {"c4": "green", "c1": "red"})
    chosen = {name: {p.attribute for p in photos} for name, photos in episode.supports.items()}
    assert list(chosen.items()) == [("c4", {"green"}), ("c1", {"red"})]
    assert [episode.attribute_in_support(query) for query in episode.queries] == [True, False] * 2
    with pytest.raises(FewshiftError, match="These can: red, green"):
        pick_episode(fitted, {"c4": "blue", "c1": ""})


@pytest.mark.parametrize("count", [4, 5, 9, 12, 40])
def test_training_splits_by_class_and_keeps_test_classes(count):
    dataset = table_dataset(uniform(count))
    split = split_for_training(dataset, seed=1)
    assert sorted(split.train + split.val + split.test) == sorted(dataset.classes)
    assert len(split.train) >= 2
    assert len(split.test) >= min(5, count // 2)
    assert split == split_for_training(dataset, seed=1)


def test_held_out_test_classes_can_form_shift_episodes():
    dataset = table_dataset(uniform(5) | uniform(20, attributes=("",), prefix="plain"))
    assert set(split_for_training(dataset, seed=0).test) == set(uniform(5))


def test_three_classes_are_scored_whole_but_cannot_train():
    dataset = table_dataset(uniform(3))
    assert scored_classes(dataset) == dataset.classes
    with pytest.raises(FewshiftError, match="needs no training"):
        split_for_training(dataset, seed=0)
