"""Explaining a prediction, mending an episode, tagging, maps and exports."""

import csv
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import fewshift
from fewshift import Cancelled
from fewshift.data.dataset import Photo
from fewshift.data.tags import Tag, with_tags, write_manifest
from fewshift.episodes.coverage import coverage_note, swap_supports
from fewshift.episodes.plan import EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.explain.advice import advise
from fewshift.explain.explanation import explain_query, generated_clouds, support_attention
from fewshift.explain.groups import dominant_colour, find_groups
from fewshift.explain.maps import map_dataset, map_episode
from fewshift.jobs import Partial
from fewshift.methods import method_class
from fewshift.models.classify import classify_episode
from fewshift.models.planning import plan_for
from fewshift.models.spec import ModelSpec
from fewshift.reports.tables import Table
from fewshift.results.evaluation import Estimate
from fewshift.training.train import ready_model
from helpers import Watcher


def model_of(data, method="protonet"):
    steps = {"steps": 2} if hasattr(method_class(method).Params, "steps") else {}
    return ready_model(data, ModelSpec(method, settings=steps), EpisodeSettings())


def episode_of(data, index=0, **options):
    plan = plan_for([], data, EpisodeSettings(episodes=index + 1, **{"queries": 2} | options))
    return sample_episodes(plan).episode(index)


def with_support(episode, photo):
    grown = (*episode.supports[photo.label], photo)
    return replace(episode, supports={**episode.supports, photo.label: grown})


@pytest.mark.parametrize("method", fewshift.method_names())
def test_every_method_explains_its_prediction(shapes, method):
    model, episode = model_of(shapes, method), episode_of(shapes)
    explanation = explain_query(model, episode, episode.queries[0])
    row = classify_episode(model, episode).rows[0]
    assert explanation.probabilities[0] == (row.nearest, pytest.approx(row.confidence, abs=1e-3))
    assert len(explanation.nearest_supports) == 5
    assert (explanation.heat.shape, explanation.heat.max()) == ((4, 4), 1)


def test_the_window_and_the_evaluation_score_an_episode_alike(shapes):
    evaluation = fewshift.evaluate(shapes, episodes=3, queries=2)
    predictions = classify_episode(model_of(shapes), evaluation.episodes.episode(2))
    assert [row.correct for row in predictions.rows] == evaluation.correct[2].ravel().tolist()


@pytest.mark.parametrize("method", ["mcd", "sgap"])
def test_a_querys_label_and_attribute_cannot_change_its_scores(shapes, method):
    episode = episode_of(shapes)
    blind = replace(episode, queries=tuple(Photo(query.path) for query in episode.queries))
    seen, unseen = (classify_episode(model_of(shapes, method), e) for e in (episode, blind))
    assert np.array_equal(seen.probabilities, unseen.probabilities)


def test_masking_the_marked_regions_costs_more_than_masking_others(shapes, tmp_path):
    model, episode = model_of(shapes), episode_of(shapes)
    generator = np.random.default_rng(0)
    masked = {"marked": [], "random": []}
    winners = []
    for number, query in enumerate(episode.queries):
        explanation = explain_query(model, episode, query)
        winners.append(list(episode.supports).index(explanation.probabilities[0][0]))
        cells = np.argsort(-explanation.heat.ravel())[:4], generator.permutation(16)[:4]
        for kind, chosen in zip(masked, cells, strict=True):
            image = Image.open(query.path)
            for y, x in 16 * np.column_stack(np.divmod(chosen, 4)):
                ImageDraw.Draw(image).rectangle((x, y, x + 15, y + 15), "grey")
            image.save(tmp_path / f"{kind}{number}.png")
            masked[kind].append(Photo(str(tmp_path / f"{kind}{number}.png")))
    marked, random = (
        classify_episode(model, replace(episode, queries=tuple(photos))).probabilities[
            range(20), winners
        ]
        for photos in masked.values()
    )
    assert marked.mean() < random.mean()


def test_mcd_shows_both_attentions_and_tffcn_its_generated_features(shapes):
    episode = episode_of(shapes)
    mcd, tffcn = model_of(shapes, "mcd"), model_of(shapes, "tffcn")
    label, [photo] = next(iter(episode.supports.items()))
    views = support_attention(mcd, episode)[photo.path]
    assert [view.word for view in views] == [label, photo.attribute]
    assert all(view.weights.sum() == pytest.approx(1) and 0 < view.gate < 1 for view in views)
    assert [cloud.generated.shape for cloud in generated_clouds(tffcn, episode)] == [(100, 2)] * 5
    assert not support_attention(tffcn, episode)
    assert not generated_clouds(mcd, episode)


def test_each_generated_feature_has_its_nearest_real_photo_which_is_no_support(shapes):
    model, episode = model_of(shapes, "tffcn"), episode_of(shapes)
    clouds = generated_clouds(model, episode, dataset=shapes)
    for cloud in clouds:
        assert {photo.label for photo in cloud.other_photos} == {cloud.label}
        assert len(cloud.other_photos) == len(cloud.others) == 17
        assert not {photo.path for photo in cloud.photos} & {p.path for p in cloud.other_photos}
        assert len(cloud.nearest) == 100
    assert any(len({c.other_photos[at].attribute for at in c.nearest}) > 1 for c in clouds)
    [alone, *_] = generated_clouds(model, replace(episode, queries=()))
    assert (alone.other_photos, len(alone.nearest)) == ((), 0)


def test_the_best_photo_gains_what_was_measured_on_other_photos(shapes):
    model, episode = model_of(shapes), episode_of(shapes)
    best = advise(model, episode, shapes).additions[0]
    used = {*episode.queries, best.photo, *(photos[0] for photos in episode.supports.values())}
    others = tuple(p for p in map(shapes.photo, shapes.rows_of(episode.supports)) if p not in used)
    before, after = (
        classify_episode(model, replace(e, queries=others))
        for e in (episode, with_support(episode, best.photo))
    )
    assert best.photo not in episode.queries
    assert best.gain == pytest.approx(after.accuracy - before.accuracy, abs=1)
    flips = list(after.flips_since(before).values())
    assert (
        flips.count(True) - flips.count(False)
        == round((after.accuracy - before.accuracy) * len(others) / 100)
        > 0
    )


def test_a_support_in_the_wrong_class_is_flagged(shapes):
    model, episode = model_of(shapes), episode_of(shapes, protocol="standard", queries=1)
    first, second = list(episode.supports)[:2]
    episode = replace(
        episode,
        supports={
            name: tuple(map(shapes.photo, shapes.rows_of([name])[::6])) for name in episode.supports
        },
    )
    stray = replace(shapes.photo(shapes.rows_of([second])[1]), label=first)
    episode = replace(
        episode, supports={**episode.supports, first: (episode.supports[first][0], stray)}
    )
    flagged = advise(model, episode, shapes).harmful[0]
    assert (flagged.photo, flagged.looks_like) == (stray, second)


def test_a_suggestion_cures_the_queries_that_it_says_it_will(shapes):
    model, episode = model_of(shapes), episode_of(shapes)
    change = max(advise(model, episode, shapes).additions, key=lambda change: len(change.fixes))
    after = classify_episode(model, with_support(episode, change.photo))
    flips = after.flips_since(classify_episode(model, episode))
    assert set() != change.fixes.keys() <= {path for path, is_right in flips.items() if is_right}
    assert min(change.fixes.values()) > 0.4


def test_a_lone_support_is_mapped_on_its_prototype(shapes):
    points = map_episode(model_of(shapes), episode_of(shapes))
    supports, prototypes = (points.xy[points.kinds == kind] for kind in ("support", "prototype"))
    assert np.array_equal(supports, prototypes)
    assert len(np.unique(points.xy, axis=0)) == len(points.xy) - 5


def test_supports_swap_to_another_attribute_and_narrow_ones_get_a_note(shapes):
    episode = episode_of(shapes, shots=2)
    label, photos = next(iter(episode.supports.items()))
    other = next(name for name in shapes.attributes if name != photos[0].attribute)
    swapped = swap_supports(episode, shapes, label, other)
    assert [photo.attribute for photo in swapped.supports[label]] == [other] * 2
    assert not set(swapped.supports[label]) & set(swapped.queries)
    assert f"cover only {other}" in coverage_note(swapped, shapes, label)
    assert coverage_note(with_support(swapped, photos[0]), shapes, label) == ""


def test_a_map_holds_still_when_a_photo_is_added(shapes):
    model, episode = model_of(shapes, "tffcn"), episode_of(shapes)
    before = map_episode(model, episode)
    after = map_episode(
        model,
        with_support(episode, advise(model, episode, shapes).additions[0].photo),
        previous=before,
    )
    assert set(before.kinds) == {"support", "query", "prototype", "generated"}
    assert np.array_equal(before.xy[before.kinds == "query"], after.xy[after.kinds == "query"])
    wrong = [row for row in classify_episode(model, episode).rows if not row.correct]
    takers = [before.photos[index].label for index in before.taken_by[before.errors == 1]]
    assert takers == [row.nearest for row in wrong]


def test_a_large_map_forms_progressively_and_can_be_cancelled():
    demo = fewshift.demo_dataset()
    previews = []
    watcher = Watcher(
        lambda e: isinstance(e, Partial) and not previews.append(e.value) and len(previews) == 3
    )
    with pytest.raises(Cancelled):
        map_dataset(model_of(demo), demo, episode_of(demo), watcher)
    assert len(previews[0].photos) == len(demo) + 5
    assert not np.array_equal(previews[1].xy, previews[2].xy)


@pytest.mark.parametrize("colour", ["red", "green", "blue", "yellow", "black"])
def test_the_dominant_colour_is_the_objects_and_not_the_backgrounds(colour):
    image = Image.new("RGB", (90, 120), "white")
    ImageDraw.Draw(image).ellipse((25, 30, 65, 90), colour)
    assert dominant_colour(image) == colour


@pytest.fixture
def plain_folder(small_folder, tmp_path):
    """``class/`` only, with names that spreadsheets, HTML and LaTeX would each misread."""
    for name, source in zip(
        ("=1+1", "<b>x", "50%_off"), sorted(small_folder.iterdir()), strict=True
    ):
        folder = tmp_path / "plain" / name.replace("<b>", "&lt;b")
        folder.mkdir(parents=True)
        for number, path in enumerate(sorted(source.glob("*/*.jpg"))):
            shutil.copy(path, folder / f"{number}.jpg")
    return tmp_path / "plain"


@pytest.mark.parametrize("grouping", ["colour", "clusters"])
def test_found_groups_make_a_plain_folder_explorable_and_export(
    grouping, plain_folder, stand_in_hub
):
    data = fewshift.load_dataset(plain_folder)
    assert fewshift.failures(data, groups=grouping, episodes=20).evaluation.is_shift

    tags = find_groups(grouping, ModelSpec(), data)[0].tags() | {data.paths[0]: Tag("bruised")}
    write_manifest(data, tags, plain_folder.parent / "tags.csv")
    assert (
        fewshift.load_dataset(plain_folder.parent / "tags.csv").fingerprint
        == with_tags(data, tags).fingerprint
    )
    with (plain_folder.parent / "tags.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["labelled by"] for row in rows] == ["user"] + ["model"] * 23
    assert "'=1+1" in {row["class"] for row in rows}


def test_names_stay_text_in_every_table_format():
    table = Table(
        "T",
        ["Class", "HM"],
        [["<b>x</b>", Estimate(1.25, 0.5)], ["50%_off", None], ["=1+1|", -2.0]],
    )
    assert table.csv().splitlines() == [
        "Class,HM,HM ci95",
        "<b>x</b>,1.25,0.5",
        "50%_off,,",
        "'=1+1|,-2.0,",
    ]
    assert r"| \<b\>x\</b\> |" in table.markdown()
    assert r"50\%\_off" in table.latex()
    assert r"\textless{}b\textgreater{}x" in table.latex()
    assert "&lt;b&gt;x" in table.html()


def test_the_report_is_self_contained_and_escapes_names(shapes, tmp_path):
    hostile = replace(
        shapes, name="<script>", classes=tuple(f"<b>{name}</b> $x^$" for name in shapes.classes)
    )
    comparison = fewshift.compare(hostile, ["protonet", "mcd"], settings={"steps": 2}, episodes=300)
    fewshift.write_report(comparison.evaluations, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;b&gt;apple&lt;/b&gt;" in page
    assert set(re.findall(r'(?:src|href)="([^;"]*)', page)) == {
        "data:image/jpeg",
        "data:image/svg+xml",
    }
