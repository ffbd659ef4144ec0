"""Episodes with unequal queries a class, and with all classes."""

import json

import numpy as np
import pytest

import fewshift
from fewshift import methods
from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import sample_episodes
from fewshift.errors import FewshiftError
from fewshift.heads.inputs import Needs
from fewshift.heads.method import Method
from fewshift.results.breakdown import Breakdown
from fewshift_app.launch import main
from helpers import table_dataset


def classes_of(photos, count=7):
    return table_dataset({f"c{n}": {"red": photos, "blue": photos} for n in range(count)})


def drawn(dataset, **options):
    return sample_episodes(plan_episodes(dataset, dataset.classes, EpisodeSettings(**options)))


def counts_of(episodes):
    return (episodes.targets[..., None] == np.arange(episodes.plan.ways)).sum((1, 2))


@pytest.mark.parametrize("protocol", ["shift", "standard"])
@pytest.mark.parametrize("dirichlet", [1e-4, 2])
def test_unequal_episodes_follow_the_rules(protocol, dirichlet):
    dataset, options = classes_of(6), {"protocol": protocol, "shots": 2, "queries": 3}
    episodes = drawn(dataset, dirichlet=dirichlet, episodes=200, **options)
    rows = np.concatenate([episodes.supports, episodes.queries], 2)
    assert all(len(np.unique(episode)) == episode.size for episode in rows)
    own = episodes.supports[np.arange(200)[:, None, None], episodes.targets, 0]
    assert np.array_equal(dataset.class_ids[own], dataset.class_ids[episodes.queries])
    if protocol == "shift":
        alike = dataset.attribute_ids[own] == dataset.attribute_ids[episodes.queries]
        assert (alike == (np.arange(6) < 3)).all()
    assert counts_of(episodes).std() > 1
    assert np.array_equal(episodes.supports, drawn(dataset, episodes=200, **options).supports)
    fewer = drawn(dataset, dirichlet=dirichlet, episodes=7, **options)
    assert np.array_equal(fewer.queries, episodes.queries[:7])


def test_the_shares_have_the_spread_of_their_distribution():
    episodes = drawn(classes_of(50), protocol="standard", dirichlet=2)
    shares = counts_of(episodes) / 75
    assert shares.mean(0) == pytest.approx(0.2, abs=0.01)
    assert shares.var(0) == pytest.approx(0.2 * 0.8 / (5 * 2 + 1), rel=0.12)
    assert not episodes.notes


def test_small_classes_leave_room_by_default_and_say_when_they_cannot():
    options = {"protocol": "standard", "dirichlet": 2}
    assert drawn(classes_of(5), **options).plan.queries == 3
    assert "more equal than was asked" in drawn(classes_of(5), queries=8, **options).notes[0]
    with pytest.raises(FewshiftError, match="cannot be unequal"):
        drawn(classes_of(5), queries=9, **options)


@pytest.mark.parametrize(
    "options",
    [{"dirichlet": v} for v in (-1, np.nan, np.inf, "2")] + [{"ways": 3, "all_classes": True}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(FewshiftError, match=r"dirichlet must|not both"):
        EpisodeSettings(**options)


def test_all_classes_are_in_every_episode_even_those_without_attributes():
    dataset = table_dataset({name: {"red": 3, "blue": 3} for name in "abcdef"} | {"g": {"": 4}})
    episodes = drawn(dataset, all_classes=True, episodes=20)
    assert (np.sort(dataset.class_ids[episodes.supports[..., 0]]) == np.arange(7)).all()
    assert drawn(classes_of(3), all_classes=True).plan.protocol == "shift"


def test_scores_and_breakdowns_follow_each_querys_own_class(shapes):
    result = fewshift.evaluate(shapes, queries=2, dirichlet=1, episodes=50)
    breakdown = Breakdown(result)
    assert np.array_equal(breakdown.wrong, breakdown.predicted_ids != breakdown.class_ids)
    shifted = breakdown.select(shifted=True)
    assert result.estimates["dsa"].value == pytest.approx(100 * (~breakdown.wrong[shifted]).mean())


def test_a_querys_place_tells_nothing_of_its_class(shapes, monkeypatch):
    monkeypatch.setattr(methods, "_registered", dict(methods._registered))

    @methods.register
    class Cheat(Method):
        name = title = summary = "cheat"
        needs = classmethod(lambda cls, params: Needs(training=False))

        def score(self, supports, members, queries):
            return members.repeat_interleave(queries.shape[1] // 5, 1).T.expand(
                len(queries), -1, -1
            )

    result = fewshift.evaluate(
        shapes, method="cheat", protocol="standard", dirichlet=2, episodes=200
    )
    assert result.score == pytest.approx(20, abs=2)


def test_the_command_takes_both_and_trains_as_it_does_without(shapes, capsys):
    flags = ["--all-classes", "--dirichlet", "2", "--episodes", "5", "--json"]
    assert main(["evaluate", str(shapes.source), "--set", "whiten=true", *flags]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["ways"], summary["dirichlet"]) == (len(shapes.classes_in("test")), 2)
    plain = fewshift.evaluate(shapes, settings={"whiten": True}, episodes=5)
    assert summary["run"] == plain.summary()["run"]
