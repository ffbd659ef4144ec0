"""An episode's classifier as an ONNX graph, from one photo's pixels to its label."""

import json
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from torch import Tensor, nn

from fewshift.exporting.parts import Parts
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.quantising import quantise_products, trace, unsigned
from fewshift.features.extraction import Extractor
from fewshift.heads.metric import pool
from fewshift.jobs import QUIET

FORMAT_VERSION = 1
_OUTPUTS = ("probabilities", "confidence", "unknown")


class _Classifier(nn.Module):
    """Runs the app's own modules, on the CPU in fp32, with the supports' work already done."""

    def __init__(self, parts: Parts, network: nn.Module) -> None:
        super().__init__()
        self.network, self.method, self.head = network, parts.method, parts.head
        self._parts, self._classifier = parts, parts.classifier()
        self.score = self._classifier.score  # Made now, since tracing would take in the fitting.

    def forward(self, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        verdicts = self._parts.judge(self._classifier, self.network(source[None]))
        return verdicts.probabilities[0], verdicts.confidence[0], verdicts.unknown[0]


class _Pooled(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        return pool(self.network(pixels[None]))[0]


@torch.no_grad()
def write_quantised(extractor: Extractor, path: Path) -> None:
    """A network from ``pixels`` to ``vector``, whose matrix products take integers."""
    size = extractor.backbone.size
    model = trace(_Pooled(extractor.float_network()), "pixels", (size, size, 3), ["vector"])
    # The full range of 8 bits would overflow on x86 processors without VNNI.
    quantise_products(model, path, reduce_range=True)


def _on_top_of(network: Path, parts: Parts) -> onnx.ModelProto:
    width = parts.lesson.vectors.shape[1]
    as_map = nn.Unflatten(1, (1, 1, width))
    head = trace(_Classifier(parts, as_map), "head_vector", (width,), _OUTPUTS)
    body = compose.add_prefix(onnx.load(network), "body_", rename_inputs=False)
    return compose.merge_models(body, head, [("body_vector", "head_vector")])


def _on_integers(parts: Parts) -> onnx.ModelProto:
    """On the very networks that the app runs, so that the file rounds as the app does."""
    extractor = parts.extractor
    shape = extractor.map_shape
    head = trace(_Classifier(parts, nn.Identity()), "head_maps", shape, _OUTPUTS)
    bodies = [
        compose.add_prefix(unsigned(onnx.load(file)), f"body{number}_", rename_inputs=False)
        for number, file in enumerate(extractor.int8_files(QUIET))
    ]
    node, graph = helper.make_node, head.graph
    steps = [node("Unsqueeze", ["pixels", "image_batch_axis"], ["body_pixels"])]
    for body in bodies:
        for step in body.graph.node:
            step.input[:] = ["body_pixels" if name == "pixels" else name for name in step.input]
        steps += body.graph.node
        graph.initializer.extend(body.graph.initializer)
    constants = {"body_start": [0], "body_end": [shape[-1]], "body_axis": [-1]}
    _add_constants(graph, constants)
    steps += [
        node("Concat", [body.graph.output[0].name for body in bodies], ["body_all"], axis=-1),
        node("Slice", ["body_all", *constants], ["body_read"]),
        node("Squeeze", ["body_read", "image_batch_axis"], ["head_maps"]),
    ]
    _prepend(graph, steps)
    return head


def _add_constants(graph: onnx.GraphProto, constants: dict[str, list[int]]) -> None:
    graph.initializer.extend(
        numpy_helper.from_array(np.array(values, np.int64), name)
        for name, values in constants.items()
    )


def _prepend(graph: onnx.GraphProto, steps: list[onnx.NodeProto]) -> None:
    for position, step in enumerate(steps):
        graph.node.insert(position, step)


@torch.no_grad()
def write_graph(parts: Parts, classes: tuple[str, ...], path: Path, network: Path | None) -> None:
    backbone = parts.extractor.backbone
    if network:
        model = _on_top_of(network, parts)
    elif parts.extractor.is_int8:
        model = _on_integers(parts)
    else:
        # Weights rounded as the app rounds them bring the two closer on near ties.
        whole = _Classifier(parts, parts.extractor.float_network().float())
        model = trace(whole, "pixels", (backbone.size, backbone.size, 3), _OUTPUTS)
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
            "method": "small" if parts.head else parts.method.name,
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
    _add_constants(graph, constants)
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
    _prepend(graph, steps)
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
