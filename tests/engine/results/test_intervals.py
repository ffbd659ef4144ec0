import numpy as np
import pytest

from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import sample_episodes
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Estimate, Evaluation, mean_over_seeds
from helpers import table_dataset

DATA = table_dataset({f"c{i}": {"red": 8, "green": 8} for i in range(6)})
CENTRES = np.random.default_rng(0).normal(size=(6, 16))


def scored(world, widths=(16,), noise=1.4, **options):
    """Fresh photos of the same classes, under nearest means on the first ``width`` features."""
    generator = np.random.default_rng(world + 1)
    features = CENTRES[DATA.class_ids] + noise * generator.normal(size=(len(DATA), 16))
    settings = EpisodeSettings(**{"episodes": 600, "seed": world, **options})
    episodes = sample_episodes(plan_episodes(DATA, DATA.classes, settings))
    for width in widths:
        means = features[episodes.supports, :width].mean(2)
        products = features[episodes.queries, :width] @ means[:, None].mT
        yield Evaluation(f"{width}", episodes, 2 * products - (means**2).sum(-1)[:, None, None])


@pytest.mark.parametrize("options", [{}, {"protocol": "standard", "shots": 5, "queries": 3}])
def test_the_headline_interval_covers_other_photos_and_ci95_does_not(options):
    comparisons = [Comparison(tuple(scored(world, (16, 10), **options))) for world in range(40)]
    scores = [c.evaluations[0].estimates[c.evaluations[0].metric] for c in comparisons]
    for estimates in (scores, [c.difference() for c in comparisons]):
        values, narrow, wide = np.array([(e.value, e.ci95, e.ci95_photos) for e in estimates]).T
        errors = abs(values - values.mean())
        assert (errors <= narrow).mean() < 0.6
        assert (errors <= wide).mean() >= 0.87
        assert wide.mean() < 1.4 * 1.96 * values.std()


def test_more_episodes_of_the_same_photos_do_not_narrow_it_or_prove_a_perfect_score():
    few, many = (next(scored(0, episodes=n)).estimates["hm"] for n in (1000, 16000))
    assert many.ci95 < few.ci95 / 3
    assert many.ci95_photos > 0.8 * few.ci95_photos
    perfect = next(scored(0, noise=0.01)).estimates["hm"]
    assert (perfect.ci95, str(perfect)) == (0, "100.0 ± 1.9")


def test_seeds_give_students_interval_and_keep_the_photos_part():
    mean = mean_over_seeds([Estimate(value, 3, 5) for value in (10, 12, 14)])
    assert (mean.value, mean.sd, str(mean)) == (12, 2, "12.0 ± 2.0")
    assert mean.ci95 == pytest.approx(4.303 * 2 / 3**0.5, abs=1e-3)
    assert mean.ci95_photos == pytest.approx(np.hypot(mean.ci95, 4))


def test_a_lead_that_other_photos_could_undo_is_not_a_win():
    comparisons = (Comparison(tuple(scored(w, (15, 16), episodes=4000))) for w in range(20))
    close = next(c for c in comparisons if c.difference().ci95 < c.difference().value < 1.9)
    assert "too close to tell apart" in close.verdict()


@pytest.mark.parametrize("protocol", ["shift", "standard"])
def test_each_photo_is_on_one_side_and_the_sides_add_up_to_the_difference(protocol):
    comparison = Comparison(tuple(scored(0, (8, 16), protocol=protocol)))
    gained, lost = comparison.better_in(1, 0), comparison.better_in(0, 1)
    assert gained.points - lost.points == pytest.approx(comparison.difference().value)
    assert len(gained.records) > len(lost.records) > 0
    assert not {r.photo for r in gained.records} & {r.photo for r in lost.records}
    before, after = comparison.evaluations
    for record in gained.records:
        place = before.episodes.episode(record.episode).queries.index(record.photo)
        assert (
            after.correct[record.episode].flat[place] > before.correct[record.episode].flat[place]
        )
