"""A training is found again unless its outcome would differ."""

import json
from pathlib import Path

import pytest
import torch

import fewshift
from fewshift.episodes.plan import EpisodeSettings
from fewshift.heads.conformance import random_episode
from fewshift.methods import method_class
from fewshift.models.spec import ModelSpec
from fewshift.runtime.devices import seeded
from fewshift.training import keys
from fewshift.training.task import prepare_task
from helpers import build_method, logits_of, table_dataset

BEHAVIOUR = Path(__file__).parents[2] / "fixtures" / "method-behaviour.json"


def paper_task(backbone):
    dataset = table_dataset({f"class {n}": {"red": 6, "blue": 6} for n in range(20)})
    spec = ModelSpec("protonet", backbone=backbone, recipe="paper", device="cpu")
    return prepare_task(dataset, spec, EpisodeSettings())


@pytest.mark.parametrize(
    ("backbone", "key"),
    [
        ("conv4", "fed5d80bcf8ae8c9"),
        ("resnet12", "cb72bf19b3439205"),
        ("resnet18", "970fc9701f73332d"),
    ],
)
def test_pretraining_from_the_first_release_keeps_its_key(backbone, key, in_fp32, monkeypatch):
    monkeypatch.setattr(keys, "package_versions", lambda: {"fewshift": "9.9", "torch": "2.14"})
    assert paper_task(backbone).backbone_key() == key


def test_a_shipped_method_is_keyed_on_its_revision_and_not_its_source(monkeypatch):
    monkeypatch.setattr(keys, "file_digest", lambda file: pytest.fail(f"{file} was read"))
    before = paper_task("conv4").key()
    monkeypatch.setattr(method_class("protonet"), "revision", 1000)
    assert paper_task("conv4").key() != before


def behaviour(name):
    """A few logits and the loss, with and without the additions."""
    values, episode = [], random_episode()
    for additions in (True, False):
        method = build_method(name, additions=additions)
        values += logits_of(method, episode).diagonal().tolist()
        with seeded(0), torch.no_grad():
            values.append(float(sum(method.train().losses(episode).values())))
    return [float(f"{value:.6g}") for value in values]


@pytest.mark.parametrize("name", fewshift.method_names())
def test_behaviour_changes_only_with_the_revision(name, in_fp32):
    method = method_class(name)
    if "revision" not in vars(method):
        pytest.skip("It is keyed on its source.")
    entry, found = f"{name} {method.revision}", behaviour(name)
    known = json.loads(BEHAVIOUR.read_bytes())
    assert entry in known, f'Replace its line in {BEHAVIOUR.name} with "{entry}": {found}'
    assert found == pytest.approx(known[entry], rel=1e-3, abs=1e-4), "Raise its revision."
