import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tifffile
import torch
from PIL import Image
from sklearn.model_selection import cross_val_score

import fewshift
from fewshift import FewshiftError, FewShotClassifier
from fewshift.data import reader
from fewshift.exporting.companions import write_reader


@pytest.mark.parametrize("method", ["auto", "protonet", "mcd", "tffcn", "proker"])
def test_an_exported_model_answers_as_predict_does_at_any_image_size(
    method, shapes, small_folder, tmp_path
):
    trained = method in ("mcd", "tffcn")
    options = (
        {"model": fewshift.train(shapes, method=method, settings={"steps": 5})}
        if trained
        else {"method": method}
    )
    out = tmp_path / "model.onnx"
    exported = fewshift.export(small_folder, out, **options)
    session = onnxruntime.InferenceSession(out)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == [*exported.labels]
    assert bytes(Path(fewshift.__file__).parent) not in out.read_bytes()

    for index, size in enumerate([(30, 47), (64, 64), (500, 333)]):
        image = Image.open(shapes.paths[40 * index]).resize(size)
        image.save(tmp_path / "photo.png")
        expected = fewshift.predict(small_folder, tmp_path / "photo.png", **options)
        probabilities, confidence, _, label = session.run(None, {"image": np.asarray(image)})
        np.testing.assert_allclose(probabilities, expected.probabilities[0], atol=0.03)
        assert confidence == pytest.approx(expected.rows[0].confidence, abs=0.03)
        assert (label.item() or None) == expected.rows[0].label


def test_the_unknown_rule_is_inside_the_file(small_folder, stand_in_hub, tmp_path):
    fewshift.export(small_folder, tmp_path / "strict.onnx", strictness=0.98)
    session = onnxruntime.InferenceSession(tmp_path / "strict.onnx")
    unknown, label = session.run(["unknown", "label"], {"image": np.zeros((50, 50, 3), np.uint8)})
    assert (unknown.item(), label.item()) == (True, "")


def test_a_model_that_disagrees_is_not_written(small_folder, stand_in_hub, tmp_path, monkeypatch):
    read = reader.read_pixels
    monkeypatch.setattr(reader, "read_pixels", lambda *given: read(*given)[::-1, ::-1])
    (tmp_path / "model.onnx").write_text("the previous model")
    with pytest.raises(FewshiftError, match="Nothing was exported"):
        fewshift.export(small_folder, tmp_path / "model.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the previous model"]


WITHOUT_FEWSHIFT = """
import json, os, sys
sys.modules.update(fewshift=None, torch=None, pillow_heif=None)

class Watch:
    def find_spec(self, name, *_):
        assert name != "onnxruntime" or os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.meta_path.insert(0, Watch())
from fewshift_reader_2 import Classifier

model = Classifier("model.onnx")
print(json.dumps([model.classify(path)[:2] for path in sys.argv[1:]]))
"""


def test_the_reader_beside_a_model_answers_as_the_app_does_and_sends_nothing(
    small_folder, stand_in_hub, tmp_path, monkeypatch
):
    supports = {}
    for folder in small_folder.iterdir():
        deep, thermal, cutout = (Image.open(path) for path in sorted(folder.glob("*/*.jpg"))[:3])
        paths = [tmp_path / f"{folder.name}{end}" for end in ("1.tif", "2.tif", "3.png")]
        tifffile.imwrite(paths[0], np.asarray(deep, np.uint16) * 16, photometric="rgb")
        tifffile.imwrite(paths[1], np.asarray(thermal.convert("L"), np.uint16) + 29_000)
        cutout.putalpha(cutout.convert("L").point(lambda level: 255 if level > 90 else 0))
        cutout.save(paths[2])
        supports[folder.name] = paths
    (tmp_path / "fewshift_reader.py").write_text("mine")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    bare, trace, traced_with = dict(os.environ), torch.onnx.export, []

    def watched(*given, **options):
        traced_with.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
        return trace(*given, **options)

    monkeypatch.setattr(torch.onnx, "export", watched)
    exported = fewshift.export(supports, tmp_path / "model.onnx")
    assert traced_with == ["1"]
    assert (tmp_path / "fewshift_reader.py").read_text() == "mine"
    assert write_reader(tmp_path) == Path(exported.reader)

    photos = [path for paths in supports.values() for path in paths]
    command = [sys.executable, "-c", WITHOUT_FEWSHIFT, *photos]
    answers = json.loads(subprocess.check_output(command, cwd=tmp_path, env=bare))
    for answer, row in zip(answers, fewshift.predict(supports, photos).rows, strict=True):
        assert answer == [row.label, pytest.approx(row.confidence, abs=0.03)]


def test_importing_neither_loads_onnx_runtime_nor_sets_its_variable():
    script = (
        "import os, sys; del os.environ['ORT_DISABLE_TELEMETRY']\n"
        "import fewshift.exporting.export, fewshift.exporting.graph\n"
        "print('onnxruntime' in sys.modules, 'ORT_DISABLE_TELEMETRY' in os.environ)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_class_folder_that_is_not_utf_8_is_named(small_folder, stand_in_hub, tmp_path):
    examples = shutil.copytree(small_folder, tmp_path / "examples")
    (examples / "cat").rename(examples / os.fsdecode(b"caf\xe9"))
    with pytest.raises(FewshiftError, match=r"folder “caf\\xe9” is not UTF-8"):
        fewshift.export(examples, tmp_path / "model.onnx")


def test_the_estimator_takes_paths_or_images_and_works_with_scikit_learn(
    small_folder, stand_in_hub
):
    paths = sorted(small_folder.glob("*/*/*.jpg"))
    numbers = np.array(
        [{"apple": 10, "car": 2, "cat": 7}[path.parent.parent.name] for path in paths]
    )
    images = [Image.open(path) for path in paths]
    classifier = FewShotClassifier().fit(images[::2], numbers[::2])

    assert classifier.classes_.tolist() == [2, 7, 10]
    assert (classifier.predict(paths[1::2]) == numbers[1::2]).mean() > 0.9
    np.testing.assert_allclose(
        classifier.predict_proba(images), classifier.predict_proba(paths), atol=0.02
    )
    restored = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(restored.predict_proba(paths), classifier.predict_proba(paths))
    assert cross_val_score(FewShotClassifier("protonet"), paths, numbers, cv=2).mean() > 0.4
    assert classifier.set_params(strictness=0.98).predict([Image.new("L", (9, 9))]).tolist() == [
        None
    ]
    with pytest.raises(FewshiftError, match=r"missing\.jpg"):
        classifier.predict(["missing.jpg"])
