import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

import fewshift
from fewshift.data.copies import (
    candidates,
    copy_groups,
    count_copies,
    dataset_groups,
    episodes_fingerprint,
    search,
    thumbnails,
)
from fewshift.data.images import find_images
from fewshift.data.index import check_images
from fewshift.data.loading import load_dataset
from fewshift.episodes.episode import Episode
from fewshift.episodes.plan import EpisodeSettings, plan_episodes
from fewshift.errors import Cancelled, FewshiftError
from fewshift.explain.advice import advise
from fewshift.explain.health import check_supports
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.training.task import prepare_task
from helpers import Watcher, draw_bursts, draw_scene, shaken


@pytest.fixture(autouse=True)
def fresh_process():
    search._verdicts.clear()
    thumbnails._held.clear()


@pytest.fixture(scope="module")
def bursts(tmp_path_factory):
    return draw_bursts(tmp_path_factory.mktemp("data") / "bursts")


def groups_of(pictures, folder):
    paths = [str(folder / f"{number}.png") for number in range(len(pictures))]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    return copy_groups(paths, check_images(paths)).tolist()


def test_the_frames_of_each_scene_are_one_group_and_are_counted(bursts):
    dataset = load_dataset(bursts)
    assert dataset_groups(dataset).tolist() == (np.arange(48) // 4 * 4).tolist()
    assert dataset.notes[0].startswith("36 of 48 photos are near copies of others")


def test_bursts_score_as_single_frames_do(bursts, stand_in_hub, tmp_path):
    singles = shutil.copytree(bursts, tmp_path / "one", ignore=shutil.ignore_patterns("*-[123].*"))
    many, one = (fewshift.evaluate(d, method="protonet", episodes=50) for d in (bursts, singles))
    np.testing.assert_allclose(many.scores, one.scores, rtol=0.02, atol=0.02)
    assert "36 of 48" in many.provenance["notes"][0]
    assert one.provenance["notes"] == []
    assert len(fewshift.predict(singles, bursts, method="protonet").rows) == 48
    with pytest.raises(FewshiftError, match="Near copies count as one photo"):
        fewshift.evaluate(bursts, method="protonet", shots=5)


def test_no_frame_vouches_for_its_burst(bursts, stand_in_hub):
    dataset, model = load_dataset(bursts), load_model(ModelSpec("auto"))
    photos = dataset.photos_by_class()
    health = check_supports(model, Episode(photos))
    assert (health.tried, len(health.duplicates)) == (12, 36)
    assert health.accuracy < 70
    supports = {name: held[:1] for name, held in photos.items()}
    assert advise(model, Episode(supports), dataset).judges == 9
    queries = tuple(photo for held in photos.values() for photo in held[1:])
    assert advise(model, Episode(supports, queries)).judges == 9


def test_a_class_of_nothing_but_another_class_s_frames_can_be_checked(bursts, stand_in_hub):
    photos = load_dataset(bursts).photos_by_class()["a"]
    health = check_supports(
        load_model(ModelSpec("auto")), Episode({"a": photos[1:8], "b": photos[:1]})
    )
    assert health.tried == 2


def test_frames_of_held_out_scenes_never_train_or_validate(tmp_path, stand_in_hub):
    generator = np.random.default_rng(0)
    for seed, split in enumerate(("train", "val", "test")):
        draw_bursts(tmp_path / split, [f"{split} a", f"{split} b"], frames=1, seed=seed)
    for split, other in (("train", "val"), ("train", "test"), ("val", "test")):
        with Image.open(tmp_path / other / f"{other} a" / "0-0.jpg") as scene:
            shaken(scene, generator).save(tmp_path / split / f"{split} b" / f"leak {other}.jpg")
    dataset = load_dataset(tmp_path)
    task = prepare_task(dataset, ModelSpec("protonet"), EpisodeSettings())
    used = {*task.train_rows, *task.plan.pool.rows, *task.validation_rows}
    unused = {dataset.paths[row] for row in {*range(len(dataset))} - used}
    assert unused == {*find_images([tmp_path / "test"]), *map(str, tmp_path.rglob("leak*"))}


def test_only_data_with_near_copies_gets_new_episodes_and_cache_keys(bursts, shapes):
    plan = plan_episodes(shapes, shapes.classes, EpisodeSettings("standard"))
    assert sorted(plan.pool.rows) == [*range(len(shapes))]
    assert (shapes.notes, episodes_fingerprint(shapes)) == ((), shapes.fingerprint)
    dataset = load_dataset(bursts)
    assert episodes_fingerprint(dataset) != dataset.fingerprint


def test_runs_and_scores_from_before_the_grouping_are_not_served(
    tmp_path, stand_in_hub, monkeypatch
):
    dataset = load_dataset(draw_bursts(tmp_path / "data", "abcd", frames=2))
    task = prepare_task(dataset, ModelSpec("protonet"), EpisodeSettings())
    run, backbone = task.key(), task.backbone_key()
    monkeypatch.setattr("fewshift.data.copies.dataset_groups", lambda _: np.arange(len(dataset)))
    assert task.key() != run
    assert task.backbone_key() == backbone


def test_products_in_another_colour_or_print_and_blank_tiles_stay_apart(tmp_path):
    def shirt(colour, logo=None):
        picture = Image.new("RGB", (180, 240), "white")
        pen = ImageDraw.Draw(picture)
        pen.rectangle((55, 50, 125, 195), colour)
        pen.polygon([(55, 50), (125, 50), (155, 100), (25, 100)], colour)
        if logo:
            pen.ellipse((98, 80, 112, 94), logo)
        return picture

    generator = np.random.default_rng(0)
    colours = ["darkred", "navy", "black", "grey", "silver", "darkgreen"]
    pictures = [*map(shirt, colours), shirt("navy", "white"), shirt("navy", "red")]
    pictures += [Image.new("RGB", (64, 64), (20, 40, blue)) for blue in (90, 91)]
    pictures += [Image.fromarray(generator.integers(90, 96, (64, 64), np.uint8)) for _ in range(2)]
    again = pictures[6].resize((90, 120))
    assert groups_of([*pictures, again], tmp_path) == [*range(12), 6]


def test_different_things_before_a_fixed_camera_stay_apart(tmp_path):
    pictures = [draw_scene(np.random.default_rng(0)) for _ in range(3)]
    for picture, colour in zip(pictures, ("white", "black"), strict=False):
        ImageDraw.Draw(picture).ellipse((56, 56, 72, 72), colour)
    assert groups_of(pictures, tmp_path) == [0, 1, 2]


def test_frames_that_were_each_saved_many_times_still_join(tmp_path):
    generator = np.random.default_rng(0)
    scene = draw_scene(generator)
    frames = [shaken(scene, generator) for _ in range(2)]
    pictures = [frame.resize((side, side)) for frame in frames for side in range(100, 108)]
    assert groups_of(pictures, tmp_path) == [0] * 16


def test_a_large_set_is_searched_in_blocks(bursts, monkeypatch):
    monkeypatch.setattr(candidates, "_MOST_FOR_ALL_PAIRS", 16)
    monkeypatch.setattr(candidates, "_BLOCK", 12)
    paths = np.random.default_rng(0).permutation(find_images([bursts])).tolist()
    assert count_copies(copy_groups(paths, check_images(paths))) == 36


def test_repeat_calls_read_no_photo_and_a_damaged_cache_is_rebuilt(bursts, home, monkeypatch):
    paths = find_images([bursts])
    digests = check_images(paths)
    groups = copy_groups(paths, digests).tolist()
    thumbnails._held.clear()
    with monkeypatch.context() as patch:
        patch.setattr(thumbnails, "read_unchanged", None)
        assert copy_groups(paths, digests).tolist() == groups
        assert copy_groups(paths[:4] + paths[:1], digests[:4] + digests[:1]).tolist() == [0] * 5
    next(home.rglob("copies-*.sqlite")).write_bytes(b"not a database" * 100)
    assert copy_groups(paths, digests).tolist() == groups
    assert copy_groups([], []).tolist() == []


def test_a_missing_photo_or_a_cancelled_search_leaves_no_wrong_answer(bursts):
    paths = find_images([bursts])[:2]
    digests = check_images(paths)
    with pytest.raises(Cancelled):
        copy_groups(paths, digests, Watcher(lambda event: True))
    assert copy_groups([paths[0], "gone.jpg"], digests).tolist() == [0, 1]
    assert copy_groups(paths, digests).tolist() == [0, 0]
