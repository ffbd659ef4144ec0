import numpy as np
import pytest

from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.episodes.sampler import sample_episodes
from fewshift.results.breakdown import MIXED, NO_ATTRIBUTE, Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.evaluation import Evaluation, harmonic_mean
from fewshift.results.findings import find_weak_pairs
from helpers import table_dataset

COLOURS = ("red", "green", "blue", "yellow")


def simulated(world, *, planted=(), photos=12, noise=1.0, **options):
    """Nearest prototypes on Gaussian features.

    Classes differ in difficulty, and so do photos. In each ``planted`` class, red and green photos
    lie on opposite sides of the class's centre, which makes that one pair weak.
    """
    generator = np.random.default_rng(world)
    dataset = table_dataset({f"c{i}": dict.fromkeys(COLOURS, photos) for i in range(8)})
    centres = generator.normal(size=(8, 32)) * generator.uniform(0.7, 1.1, (8, 1))
    spread = noise * generator.uniform(0.7, 1.3, (len(dataset), 1))
    features = centres[dataset.class_ids] + spread * generator.normal(size=(len(dataset), 32))
    for class_id in planted:
        side = np.array([1, -1, 0, 0])[dataset.attribute_ids] * (dataset.class_ids == class_id)
        features += 0.65 * side[:, None] * generator.normal(size=32)
    episodes = sample_episodes(plan_episodes(dataset, dataset.classes, EpisodeSettings(**options)))
    prototypes, queries = features[episodes.supports].mean(2), features[episodes.queries]
    scores = 2 * queries @ prototypes[:, None].mT - (prototypes**2).sum(-1)[:, None, None]
    return Evaluation("simulated", episodes, scores)


@pytest.mark.parametrize("planted", [[3], range(8)])
def test_a_planted_weak_pair_is_the_top_finding(planted):
    tops = [find_weak_pairs(Breakdown(simulated(seed, planted=planted)))[:1] for seed in range(20)]
    pairs = [{top.cell.support_attribute, top.cell.query_attribute} for [top] in filter(None, tops)]
    assert pairs.count({"red", "green"}) >= 19


@pytest.mark.parametrize(
    ("photos", "noise"), [(4, 1.0), (12, 1.0), (40, 1.0), (12, 0.6), (12, 1.6)]
)
def test_nothing_is_claimed_when_no_pair_is_weak(photos, noise):
    breakdowns = (Breakdown(simulated(seed, photos=photos, noise=noise)) for seed in range(20))
    assert sum(bool(find_weak_pairs(breakdown)) for breakdown in breakdowns) <= 2


def test_a_finding_reads_as_a_sentence_with_its_counts():
    finding = find_weak_pairs(Breakdown(simulated(0, planted=[3])))[0]
    cell = finding.cell
    assert finding.sentence.startswith(
        f"With only {cell.support_attribute} c3 photos as support, {cell.query_attribute} c3 photos"
    )
    assert f"{cell.errors} of {cell.queries} queries, on 12 different photos" in finding.evidence


def test_the_cells_add_up_to_ssa_and_dsa():
    evaluation = simulated(0, queries=2)
    breakdown = Breakdown(evaluation)
    for cells in (breakdown.cells(), breakdown.class_cells):
        for name, shifted in (("ssa", False), ("dsa", True)):
            queries, errors = np.sum(
                [(c.queries, c.errors) for c in cells if c.is_shifted == shifted], 0
            )
            assert queries == 2000 * 5 * 2
            assert 100 - 100 * errors / queries == pytest.approx(
                evaluation.estimates[name].value, abs=1e-9
            )
    assert breakdown.confusion[1].trace() == evaluation.correct.sum()


def test_repeating_the_same_photos_does_not_buy_certainty():
    few, many = (
        Breakdown(simulated(0, photos=3, episodes=n)).cells("c0")[1] for n in (1000, 20000)
    )
    assert many.queries > 10 * few.queries
    assert many.sample_size < 9
    assert many.is_thin


def test_every_failed_photo_leads_to_an_episode_in_which_it_failed():
    evaluation = simulated(0, planted=[3])
    breakdown = Breakdown(evaluation)
    cell = breakdown.worst_group
    records = breakdown.photos(breakdown.select_cell(cell))
    assert (len(records), sum(r.errors for r in records)) == (cell.photos, cell.errors)
    for record in (record for record in records if record.errors):
        episode = evaluation.episodes.episode(record.episode)
        given = evaluation.predicted[record.episode].ravel()[episode.queries.index(record.photo)]
        assert list(episode.supports)[given] == record.predicted != cell.label
        assert episode.supports[cell.label][0].attribute == cell.support_attribute


def test_standard_episodes_name_mixed_and_missing_attributes():
    dataset = table_dataset({"a": {"red": 5, "green": 5}, "b": {"": 10}})
    episodes = sample_episodes(plan_episodes(dataset, "ab", EpisodeSettings("standard", shots=2)))
    breakdown = Breakdown(Evaluation("", episodes, np.zeros((*episodes.queries.shape, 2))))
    assert {cell.support_attribute for cell in breakdown.cells("a")} == {"red", "green", MIXED}
    assert [cell.query_attribute for cell in breakdown.cells("b")] == [NO_ATTRIBUTE]


def test_hm_is_taken_once_over_all_episodes_and_its_interval_covers_other_seeds():
    evaluations = [simulated(0, episodes=300, seed=seed) for seed in range(40)]
    ssa, dsa, hm = (evaluations[0].estimates[name] for name in ("ssa", "dsa", "hm"))
    assert hm.value == pytest.approx(2 * ssa.value * dsa.value / (ssa.value + dsa.value))
    assert hm.ci95 == pytest.approx(1.96 * np.std([e.score for e in evaluations]), rel=0.3)
    assert harmonic_mean(np.zeros(2)) == 0


def test_a_comparison_is_paired():
    first, second = simulated(0), simulated(0, noise=0.95)
    comparison = Comparison((first, second))
    difference = comparison.difference()
    assert difference.value == pytest.approx(second.score - first.score)
    assert 0 < difference.ci95 < first.estimates["hm"].ci95 / 2 < difference.value
    cured, harmed = (comparison.better_in(*pair).points for pair in ((1, 0), (0, 1)))
    assert cured - harmed == pytest.approx(difference.value)
    with pytest.raises(ValueError, match="same episodes"):
        Comparison((first, simulated(0, shots=2)))
