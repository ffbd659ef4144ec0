import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from sklearn.model_selection import cross_val_score

import fewshift
from fewshift import FewshiftError, FewShotClassifier
from fewshift.exporting import onnx_session


@pytest.mark.parametrize("method", ["auto", "protonet", "mcd", "tffcn"])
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
    read = onnx_session.read_image
    monkeypatch.setattr(onnx_session, "read_image", lambda *given: read(*given).rotate(180))
    (tmp_path / "model.onnx").write_text("the previous model")
    with pytest.raises(FewshiftError, match="Nothing was exported"):
        fewshift.export(small_folder, tmp_path / "model.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the previous model"]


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
