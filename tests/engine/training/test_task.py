"""What a training really does, and whether its run says so."""

import json

import pytest

import fewshift
from fewshift import FewshiftError
from fewshift.data.demo import GLYPHS
from fewshift.data.loading import load_dataset
from fewshift.episodes.plan import EpisodeSettings
from fewshift.models import adaptation
from fewshift.models.runs import RECORD_FILE
from fewshift.reports.scores import scores_table
from fewshift.training import episodic
from helpers import Watcher, draw_folder

NONE = {"steps": 0}


@pytest.fixture(scope="module")
def eight_folder(tmp_path_factory):
    return draw_folder(
        tmp_path_factory.mktemp("data") / "eight", dict([*GLYPHS["train"].items()][:8])
    )


@pytest.fixture
def eight(eight_folder, stand_in_hub):
    return load_dataset(eight_folder)


@pytest.mark.parametrize(("scores", "untrained"), [((70, 60, 70), True), ((70, 75, 60), False)])
def test_a_run_that_kept_step_0_says_that_it_is_untrained(eight, monkeypatch, scores, untrained):
    coming = iter(scores)
    monkeypatch.setattr(episodic, "validation_score", lambda *_: next(coming))
    run = fewshift.train(eight, settings={"steps": 2})
    result = fewshift.evaluate(eight, model=run, episodes=5)
    assert run.is_untrained == result.summary()["untrained"] == untrained
    assert result.title == ("MCD on eight (untrained)" if untrained else "MCD on eight")
    assert ("(untrained)" in scores_table(result).plain()) == untrained


def test_a_method_with_no_weights_is_not_called_untrained(eight):
    run = fewshift.train(eight, method="protonet")
    assert (run.best_step, run.is_untrained, run.title) == (0, False, run.name)


def test_the_split_follows_its_own_seed_and_otherwise_the_seed(eight):
    first, second = (EpisodeSettings(seed=seed).split(eight) for seed in (0, 1))
    assert first.test != second.test
    assert EpisodeSettings(seed=1, split_seed=0).split(eight) == first
    run = fewshift.train(eight, settings=NONE, seed=1, split_seed=0)
    assert (run.seed, run.split_seed, tuple(run.classes["test"])) == (1, 0, first.test)


def test_too_few_classes_are_told_before_training_and_kept_beside_the_score(eight):
    watcher = Watcher()
    run = fewshift.train(eight, settings=NONE, ways=5, context=watcher)
    assert "Trains on 2-way 1-shot standard episodes of 2 classes" in watcher.notes
    assert "too few to learn from, and make episodes 2-way, not 5-way" in " ".join(run.notes)
    assert run.validation_text.endswith("HM, 2-way on 2 classes")

    record = json.loads((run.path / RECORD_FILE).read_text())
    for name in ("checksums", "split_seed", "chosen_splits", "validation_task"):
        del record[name]
    (run.path / RECORD_FILE).write_text(json.dumps(record | {"format": 1}))
    old = fewshift.open_run(run.path)
    assert old.is_untrained
    assert old.validation_text.endswith("HM, on 2 classes")


def test_a_run_records_the_chosen_classes_and_is_tested_on_them(shapes):
    own = shapes.classes_in("train")
    test, val, train = own[:2], own[2:4], shapes.classes_in("test")[:3]
    chosen = {"train_classes": list(train), "val_classes": val, "test_classes": test}
    run = fewshift.train(shapes, settings=NONE, **chosen)
    assert run.classes == {"train": [*train], "val": [*val], "test": [*test]}
    assert fewshift.evaluate(shapes, model=run, episodes=5).episodes.plan.classes == test
    with pytest.raises(FewshiftError, match="cannot be tested on them"):
        fewshift.evaluate(shapes, model=run, test_classes=[*test, train[0]])


@pytest.mark.parametrize("part", ["train", "val", "test"])
def test_one_chosen_part_is_kept_out_of_the_others(shapes, eight, part):
    for dataset in (shapes, eight):
        names = dataset.classes[1:4]
        parts = EpisodeSettings(**{f"{part}_classes": names}).split(dataset).parts
        everyone = [name for classes in parts.values() for name in classes]
        assert parts[part] == names
        assert len(everyone) == len(set(everyone))
        assert min(len(parts["train"]), len(parts["test"])) >= 2


def test_a_method_that_adapts_never_learns_from_a_chosen_test_class(shapes, monkeypatch):
    met, read = set(), adaptation.base_classes

    def watched(extractor, dataset, rows, context):
        met.update(dataset.photo(row).label for row in rows)
        return read(extractor, dataset, rows, context)

    monkeypatch.setattr(adaptation, "base_classes", watched)
    monkeypatch.setattr(adaptation, "FEWEST_TO_LEARN_FROM", 2)
    own = shapes.classes_in("train")
    options = {"method": "auto", "backbone": "resnet18", "episodes": 5}
    assert (
        fewshift.evaluate(shapes, test_classes=own[:2], **options).episodes.plan.classes == own[:2]
    )
    assert met == set(own[2:])


def test_a_choice_that_cannot_work_is_refused(eight):
    a, b, c, *_ = names = eight.classes
    for chosen, cause in (
        ({"train_classes": [a, b], "test_classes": [b, c]}, "both the training and the test"),
        ({"test_classes": [a, "nothing"]}, "no class named 'nothing'"),
        ({"test_classes": f"{a},{b}"}, "at least two classes"),
        ({"test_classes": names[1:]}, "do not leave two to train on"),
        ({"train_classes": names[1:]}, "two others to test on"),
        ({"split_seed": -1}, "split_seed must be"),
    ):
        with pytest.raises(FewshiftError, match=cause):
            fewshift.train(eight, **chosen)
