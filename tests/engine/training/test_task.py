import pytest

from fewshift.episodes.plan import EpisodeSettings
from fewshift.models.spec import ModelSpec
from fewshift.training.task import prepare_task
from helpers import table_dataset


@pytest.mark.parametrize("others", [["owl"], ["owl", "yak"]])
def test_a_validation_class_with_too_few_photos_is_named(others):
    splits = {"ant": 0, "bee": 0, "cat": 2, "dog": 2, "emu": 1} | dict.fromkeys(others, 1)
    dataset = table_dataset({name: {"": 1 if name == "emu" else 8} for name in splits})
    dataset.split_ids[:] = [splits[dataset.classes[number]] for number in dataset.class_ids]
    task = prepare_task(dataset, ModelSpec(), EpisodeSettings(shots=1))
    assert "To validate, “emu” would need 2 photos." in task.notes[-1]
