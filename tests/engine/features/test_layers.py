"""Middle layers and a partner backbone, from extraction to the exported file."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

import fewshift
from fewshift.api.inputs import read_supports
from fewshift.data import reader
from fewshift.data.dataset import Photo
from fewshift.data.images import find_images, read_image
from fewshift.data.index import check_images
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.explain.explanation import explain_query
from fewshift.exporting.export import export_classifier
from fewshift.features import backbones
from fewshift.features.backbones import networks
from fewshift.features.backbones.record import BackboneRecord, Layer, Pooling
from fewshift.jobs import QUIET
from fewshift.models.classify import classify_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.runtime import gpu_workers
from fewshift.runtime.devices import seeded
from fewshift_app.launch import main
from helpers import Watcher

LAYERS = tuple(Layer(block, pooling, 2) for block, pooling in zip((1, 2, 2), Pooling, strict=True))


def transformer(width):
    return timm.models.VisionTransformer(
        32, 8, embed_dim=width, depth=3, num_heads=2, num_classes=0
    )


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.setattr(backbones, "BACKBONES", dict(backbones.BACKBONES))
    monkeypatch.setattr(backbones, "_records", dict(backbones._records))
    for name, width, partner in (("second", 16, ""), ("first", 32, "second")):
        with seeded(width):
            save_file(transformer(width).state_dict(), tmp_path / name)
        record = BackboneRecord(
            name=name,
            title=name,
            size=32,
            build=lambda backbone: networks._TimmNetwork(
                backbone, transformer(backbone.record.width)
            ),
            weights=tmp_path / name,
            layers=LAYERS,
            width=width,
            partner=partner,
        )
        fewshift.register_backbone(record)
    return load_model(ModelSpec("auto", backbone="first", precision="fp32"))


def test_one_pass_gives_every_view_and_serves_methods_that_read_none(model, small_folder):
    paths = find_images([small_folder])[:3]
    vectors = model.extractor.features(paths, check_images(paths), maps=False, context=QUIET)
    assert [view.width for view in model.method.shape.views] == [32] * 4 + [16] * 4
    watcher = Watcher()
    plain = fewshift.embed(paths, backbone="first", precision="fp32", context=watcher).features
    assert "Extracting features" not in [getattr(event, "stage", "") for event in watcher.events]
    np.testing.assert_array_equal(vectors[:, 0, 0, :32], plain)

    network = model.extractor.own_network()
    pixels = np.array(read_image(paths[0], 32).resize((32, 32), 2))
    images = ((torch.from_numpy(pixels) - network.mean) / network.std).permute(2, 0, 1)[None]
    blocks = network.encode_blocks(images.to(next(network.parameters())), {1, 2})[2]
    first, second = (torch.nn.functional.layer_norm(blocks[n][0].float(), [32]) for n in (1, 2))
    np.testing.assert_allclose(vectors[0, 0, 0, 32:64], first.mean(0), atol=0.02)
    np.testing.assert_allclose(vectors[0, 0, 0, 96:128], second.std(0, correction=0), atol=0.02)


def test_the_heat_map_covers_the_layers_too(model, small_folder):
    episode = Episode(read_supports(small_folder, QUIET)[0])
    heat = explain_query(model, episode, Photo(find_images([small_folder])[0])).heat
    assert (heat.shape, heat.max()) == ((4, 4), 1)


def test_the_export_keeps_what_unlabelled_and_rejected_photos_taught(
    model, small_folder, shapes_folder, tmp_path
):
    supports = {name: held[::2] for name, held in read_supports(small_folder, QUIET)[0].items()}
    folder = find_images(shapes_folder / "test" / name for name in supports)
    others = OtherPhotos(folder, find_images([shapes_folder / "val"])[:2])
    episode = Episode(supports, tuple(map(Photo, [*others.rejected, *folder[::4]])))
    taught, alone = (classify_episode(model, episode, others=given) for given in (others, None))
    assert np.abs(taught.probabilities - alone.probabilities).max() > 0.1

    teaching = Teaching(Episode(supports), others, 0.5)
    export_classifier(model, teaching, tmp_path / "model.onnx")
    shipped = reader.Classifier(tmp_path / "model.onnx")
    answers = [shipped.classify(photo.path) for photo in episode.queries]
    assert [answer.label for answer in answers[:2]] == [None, None]
    assert [answer.label for answer in answers] == [row.label for row in taught.rows]
    np.testing.assert_allclose([a.probabilities for a in answers], taught.probabilities, atol=0.05)


def test_unlabelled_is_a_flag_and_a_keyword_of_auto_alone(shapes, small_folder, capsys):
    folders = [str(shapes.source / "test" / name) for name in ("apple", "car")]
    flags = [part for folder in folders for part in ("--unlabelled", folder)]
    command = ["predict", "--support", str(small_folder), folders[0], *flags]
    assert main([*command, "--json"]) == 0
    printed = [row["confidence"] for row in json.loads(capsys.readouterr().out)["predictions"]]
    taught, alone = (
        [row.confidence for row in fewshift.predict(small_folder, folders[0], **given).rows]
        for given in ({"unlabelled": folders}, {})
    )
    assert printed == pytest.approx(taught) != alone
    assert main([*command, "--method", "protonet"]) == 2
    assert "does not learn from unlabelled photos" in capsys.readouterr().err


def test_int8_serves_both_transformers_with_their_layers_and_is_what_they_export(
    model, small_folder, tmp_path
):
    data, spec = fewshift.load_dataset(small_folder), ModelSpec("auto", backbone="first")
    rounded = load_model(replace(spec, precision="int8", device="cpu"))
    photos = data.paths, data.digests.tolist()
    plain = replace(rounded.extractor, layered=()).features(*photos, maps=False, context=QUIET)
    fast, exact = (
        one.extractor.features(*photos, maps=False, context=QUIET)[:, 0, 0]
        for one in (rounded, model)
    )
    ends = np.cumsum([32] * 4 + [16] * 3)
    for ours, theirs in zip(np.split(fast, ends, 1), np.split(exact, ends, 1), strict=True):
        assert 0 < np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) < 0.05
    np.testing.assert_array_equal(plain[:, 0, 0], fast[:, :32])

    teaching = Teaching(Episode(read_supports(small_folder, QUIET)[0]), OtherPhotos(), 0.5)
    exported = export_classifier(rounded, teaching, tmp_path / "model.onnx")
    assert exported.checked > 0
    assert exported.largest_difference < 0.01
    types = {tensor.data_type for tensor in onnx.load(tmp_path / "model.onnx").graph.initializer}
    assert onnx.TensorProto.UINT8 in types
    assert onnx.TensorProto.INT8 not in types  # It would overflow on some processors.


def test_int8_is_the_default_only_for_auto_on_a_cpu_and_where_the_record_says_so(
    model, monkeypatch
):
    def precision(asked="auto"):
        return load_model(ModelSpec("auto", backbone="first", precision=asked, device="cpu"))

    assert not precision().extractor.is_int8
    record = replace(backbones._records["first"], prefers_int8=True)
    monkeypatch.setitem(backbones._records, "first", record)
    assert [one.precision for one in precision().extractor.layered] == ["int8"] * 2
    assert not any(one.is_int8 for one in precision("float").extractor.layered)
    assert not load_model(ModelSpec("protonet", backbone="first", device="cpu")).extractor.is_int8
    monkeypatch.setattr(gpu_workers, "device", lambda: torch.device("mps"))
    assert not precision().extractor.is_int8


@torch.no_grad()
def test_siglip_s_head_gives_what_its_own_code_does():
    config = transformers.SiglipVisionConfig(
        hidden_size=24, intermediate_size=32, num_hidden_layers=1, num_attention_heads=3
    )
    with seeded(0):
        built = transformers.SiglipVisionModel(config)
        body, tokens = getattr(built, "vision_model", built), torch.randn(2, 9, 24)
        body.head.attention.in_proj_bias.normal_()
    views = networks._SiglipNetwork(backbones.BACKBONES["siglip2"], body)._head(tokens, tokens)
    torch.testing.assert_close(views[:, 0], body.head(tokens))
    torch.testing.assert_close(views[:, 1:].flatten(0, 1), body.head(tokens.view(18, 1, 24)))
