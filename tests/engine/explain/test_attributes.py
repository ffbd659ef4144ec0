"""Finding and naming attributes in photos that have none."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter
from safetensors.numpy import load_file
from sklearn.metrics import adjusted_mutual_info_score

import fewshift
from fewshift.data.dataset import NONE
from fewshift.data.names import photos_of
from fewshift.explain.attributes import find_attributes
from fewshift.explain.attributes.by_words import typed_values
from fewshift.explain.attributes.looks import Looks, less_class
from fewshift.features.backbones.shipped import SHIPPED
from fewshift.results.breakdown import Breakdown
from fewshift.results.findings import no_findings
from fewshift.words.attributes import vocabulary
from fewshift_app.launch import main
from helpers import draw_textures, table_dataset

NAMES = [term.name for term in vocabulary()]


@pytest.fixture
def half_blurred(tmp_path, stand_in_hub):
    for path in draw_textures(tmp_path / "data", 24).rglob("*[02468].png"):
        Image.open(path).filter(ImageFilter.GaussianBlur(2.5)).save(path)
    return fewshift.load_dataset(tmp_path / "data")


def is_blurred(path):
    return int(path[-5]) % 2 == 0


def made_up_looks(shifted=0.0, in_flight=0.0, is_everyday=True):
    """Every other photo is ``shifted`` along one direction, and suits "in flight" that much."""
    generator = np.random.default_rng(0)
    data = table_dataset({name: {"": 40} for name in "abcd"})
    has = np.arange(160) % 2
    points = generator.normal(size=(160, 16)) + shifted * has[:, None] * (np.arange(16) == 0)
    words = generator.normal(-2, 0.5, (160, len(NAMES)))
    words[:, NAMES.index("in flight")] += in_flight * has
    words[:, NAMES.index("perched")] += in_flight * (1 - has)
    qualities = generator.normal(0, 0.05, (160, 15))
    points = less_class(points, data.class_ids)
    return Looks(data, SHIPPED[0], np.arange(160), points, points, qualities, words, is_everyday)


def test_groups_run_across_classes_and_are_named_without_a_text_tower(half_blurred):
    found = fewshift.find_attributes(half_blurred)[0]
    assert set(found.values) == {"blurred", "ordinary"}
    assert all(map(is_blurred, found.paths("blurred")))
    assert found.counts()["blurred"] == 36


def test_the_command_tags_each_photo_once_and_reports_the_groups(half_blurred, tmp_path, capsys):
    line = ["failures", str(half_blurred.source), "--episodes", "50", "--json", "--groups"]
    assert main([*line, "words", "--save", str(tmp_path / "report.html")]) == 0
    tags = json.loads(capsys.readouterr().out)["tags"]
    assert sorted(tag["path"] for tag in tags) == sorted(half_blurred.paths)
    assert all((tag["attribute"] == "blurred") == is_blurred(tag["path"]) for tag in tags)
    assert "<h3>Blurred</h3>" in (tmp_path / "report.html").read_text(encoding="utf-8")

    assert main([*line, "clusters"]) == 0
    unnamed = [tag["attribute"] for tag in json.loads(capsys.readouterr().out)["tags"]]
    assert set(unnamed) == {"in group A", "in group B"}
    assert adjusted_mutual_info_score(unnamed, [tag["attribute"] for tag in tags]) == 1

    assert main([*line, "words", "--attribute", "pose"]) == 2
    assert "Choose “quality”" in capsys.readouterr().err


def test_groups_in_noise_give_no_finding(tmp_path, stand_in_hub):
    breakdown = fewshift.failures(draw_textures(tmp_path, 30), groups="clusters", episodes=300)
    assert breakdown.found[0].is_arbitrary
    assert breakdown.evaluation.is_shift
    assert fewshift.find_weak_pairs(breakdown) == []
    assert "no finding is claimed" in no_findings(breakdown)


def test_a_word_names_only_what_it_separates():
    (named,) = find_attributes(made_up_looks(shifted=10, in_flight=6))
    assert (named.kind, set(named.values)) == ("pose", {"in flight", "perched"})
    (weak,) = find_attributes(made_up_looks(shifted=10, in_flight=0.5))
    assert weak.values == ("in group A", "in group B")
    assert not weak.is_arbitrary
    (instrument,) = find_attributes(made_up_looks(shifted=10, in_flight=6, is_everyday=False))
    assert instrument.values == weak.values


def test_words_find_what_the_clusters_miss_and_leave_unclear_photos_out():
    looks = made_up_looks(in_flight=6)
    looks.words[:4] = -2
    pose, rest = find_attributes(looks)
    assert pose.counts() == {"in flight": 78, "perched": 78}
    assert rest.is_arbitrary
    assert (pose.groups[:4] == NONE).all()
    assert pose.tags()["0.jpg"].attribute == ""


def test_a_word_that_only_tells_the_classes_apart_is_no_attribute():
    looks = made_up_looks()
    looks.words[:80, NAMES.index("in flight")] += 8
    assert all(attribute.is_arbitrary for attribute in find_attributes(looks))


def test_the_rest_follow_a_few_corrections(half_blurred):
    with pytest.raises(fewshift.FewshiftError, match="cannot read words"):
        fewshift.find_attributes(half_blurred, "soft, crisp")
    known = {path: "soft" if is_blurred(path) else "crisp" for path in half_blurred.paths[:2]}
    (found,) = fewshift.find_attributes(half_blurred, "soft, crisp", corrections=known)
    assert set(found.paths("soft")) == set(filter(is_blurred, half_blurred.paths))


def test_finding_attributes_reads_none_that_the_data_has(shapes):
    hidden = replace(shapes, attributes=(), attribute_ids=np.full(len(shapes), NONE))
    first, second = (fewshift.find_attributes(data)[0] for data in (shapes, hidden))
    assert first.values == second.values
    assert (first.groups == second.groups).all()


def test_typed_values_and_their_sentences_read_plainly():
    assert typed_values(" in flight,perched ; perched,") == ("in flight", "perched")
    assert typed_values("with a ring") == ("with a ring", "without a ring")
    assert [photos_of("crow", name) for name in ("red", "in flight", "not wet", "")] == [
        "red crow photos",
        "crow photos in flight",
        "crow photos that are not wet",
        "crow photos",
    ]


def test_the_shipped_vectors_match_the_vocabulary():
    vectors = load_file(SHIPPED[-1].text_tower.attributes)["attributes"]
    assert vectors.shape == (len(NAMES), 768)
    assert len(set(NAMES)) == len(NAMES)


def test_a_photo_has_one_wrong_answer_wherever_it_is_shown(shapes):
    breakdown = Breakdown(fewshift.evaluate(shapes, episodes=300))
    cell = breakdown.worst_group
    beside = {r.photo: r.predicted for r in breakdown.photos(breakdown.select_cell(cell))}
    failures = breakdown.examples(cell).failures
    assert failures
    assert all(beside[record.photo] == record.predicted for record in failures)
