"""An episode's classifier as an ONNX graph, from one photo's pixels to its label."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fewshift.data.reader import stop_onnx_telemetry
from fewshift.exporting.parts import Parts
from fewshift.features.backbones import Backbone
from fewshift.heads.metric import pool
from fewshift.models.classifier import Classifier

FORMAT_VERSION = 1
_OPSET = 20
_OUTPUTS = ("probabilities", "confidence", "unknown")


class _Classifier(nn.Module):
    """Runs the app's own modules, on the CPU in fp32, with the supports' work already done."""

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        # Weights rounded as the app rounds them bring the two closer on near ties.
        self.network = parts.extractor.float_network().float()
        self.method, self.strictness = parts.method, parts.strictness
        self.classifier = Classifier(
            parts.method, parts.extractor.backbone, parts.lesson, is_calibrated=parts.is_calibrated
        )
        self.score = self.classifier.score

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = self.network(pixels[None])
        codes = self.method.encode_queries(self.method.prepare(maps))
        verdicts = self.classifier.judge(
            self.score(codes[None])[0], codes, pool(maps), self.strictness
        )
        return verdicts.probabilities[0], verdicts.confidence[0], verdicts.unknown[0]


@torch.no_grad()
def _trace(parts: Parts) -> onnx.ModelProto:
    backbone = parts.extractor.backbone
    stop_onnx_telemetry()  # The exporter may import ONNX Runtime.
    for talker in ("torch.onnx", "onnxscript"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Classifier(parts).eval(),
            (torch.zeros(backbone.size, backbone.size, 3),),
            input_names=["pixels"],
            output_names=_OUTPUTS,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


def write_graph(parts: Parts, classes: tuple[str, ...], path: Path) -> None:
    backbone, model = parts.extractor.backbone, _trace(parts)
    _prepend_resizing(model.graph, backbone)
    _append_label(model.graph, classes)
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with the paths of this computer.
    model.graph.ClearField("metadata_props")
    helper.set_model_props(
        model,
        {
            "format": str(FORMAT_VERSION),
            "labels": json.dumps(classes),
            "method": parts.method.name,
            "backbone": backbone.name,
            "size": str(backbone.crop_from or backbone.size),
            "strictness": str(parts.strictness),
        },
    )
    path.write_bytes(model.SerializeToString())


def _prepend_resizing(graph: onnx.GraphProto, backbone: Backbone) -> None:
    """As Pillow's bilinear resize: antialiased, the width first, and rounded after each pass."""
    side = backbone.crop_from or backbone.size
    margin = (side - backbone.size) // 2
    constants = {
        "image_sides": [1, 3, side, side],  # Given by axes, ONNX Runtime's optimiser can lose it.
        "image_width": [side],
        "image_starts": [margin, margin],
        "image_ends": [margin + backbone.size] * 2,
        "image_axes": [0, 1],
        "image_batch_axis": [0],
    }
    graph.initializer.extend(
        numpy_helper.from_array(np.array(values, np.int64), name)
        for name, values in constants.items()
    )
    # Pillow rounds halves up, and in float32 they can fall just short.
    graph.initializer.append(numpy_helper.from_array(np.array(0.5001, np.float32), "image_half"))
    node = helper.make_node

    def resized(source: str, sides: str, name: str) -> list[onnx.NodeProto]:
        inputs = [source, "", "", sides]
        return [
            node(
                "Resize", inputs, [f"{name}_exact"], mode="linear", antialias=1, exclude_outside=1
            ),
            node("Add", [f"{name}_exact", "image_half"], [f"{name}_raised"]),
            node("Floor", [f"{name}_raised"], [name]),
        ]

    steps = [
        node("Cast", ["image"], ["image_float"], to=TensorProto.FLOAT),
        node("Transpose", ["image_float"], ["image_planes"], perm=[2, 0, 1]),
        node("Unsqueeze", ["image_planes", "image_batch_axis"], ["image_batch"]),
        node("Shape", ["image_batch"], ["image_rows"], end=3),
        node("Concat", ["image_rows", "image_width"], ["image_strip_sides"], axis=0),
        *resized("image_batch", "image_strip_sides", "image_strip"),
        *resized("image_strip", "image_sides", "image_resized"),
        node("Squeeze", ["image_resized", "image_batch_axis"], ["image_square_planes"]),
        node("Transpose", ["image_square_planes"], ["image_square"], perm=[1, 2, 0]),
        node("Slice", ["image_square", "image_starts", "image_ends", "image_axes"], ["pixels"]),
    ]
    for position, step in enumerate(steps):
        graph.node.insert(position, step)
    shape: list[str | int] = ["height", "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("image", TensorProto.UINT8, shape))


def _append_label(graph: onnx.GraphProto, classes: tuple[str, ...]) -> None:
    """The best class's name, or an empty string for an unknown photo."""
    graph.initializer.extend(
        [
            numpy_helper.from_array(np.array([*classes, ""], object), "label_names"),
            numpy_helper.from_array(np.array(len(classes), np.int64), "label_unknown"),
        ]
    )
    graph.node.extend(
        [
            helper.make_node("ArgMax", ["probabilities"], ["label_best"], keepdims=0),
            helper.make_node("Where", ["unknown", "label_unknown", "label_best"], ["label_index"]),
            helper.make_node("Gather", ["label_names", "label_index"], ["label"]),
        ]
    )
    graph.output.append(helper.make_tensor_value_info("label", TensorProto.STRING, []))
