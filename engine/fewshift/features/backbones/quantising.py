"""Tracing a network to ONNX, and giving it to ONNX Runtime's quantisers."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from PIL import Image
from torch import Tensor, nn

from fewshift.data.reader import stop_onnx_telemetry
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import Network

_OPSET = 20
_CROPS = 32


def trace(
    module: nn.Module, source: str, shape: Sequence[int], outputs: Sequence[str]
) -> onnx.ModelProto:
    stop_onnx_telemetry()  # The exporter may import ONNX Runtime.
    for talker in ("torch.onnx", "onnxscript"):
        logging.getLogger(talker).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (torch.zeros(*shape),),
            input_names=[source],
            output_names=outputs,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


@torch.no_grad()
def write_network(backbone: Backbone, network: Network, path: Path) -> None:
    """From one photo's ``pixels`` to its ``maps``, with those of the backbone's layers."""
    network.layers = backbone.record.layers
    for parent in list(network.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, _TokenByToken(child))
    model = trace(network, "pixels", (1, backbone.size, backbone.size, 3), ["maps"])
    if network.layers:
        quantise_products(model, path, reduce_range=False)
    else:
        _quantise_convolutions(model, path, backbone.size)


def quantise_products(model: onnx.ModelProto, path: Path, *, reduce_range: bool) -> None:
    """Each matrix product finds the range of its input as it runs."""
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(_ready(model), path, ["MatMul"], per_channel=True, reduce_range=reduce_range)


def unsigned(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same results at about half the speed, in a file that needs no option to be safe.

    By default, signed weights overflow on x86 processors without VNNI.
    """
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:  # Weights and their zero points move alike.
            moved = numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
            tensor.CopyFrom(numpy_helper.from_array(moved, tensor.name))
    return model


def _quantise_convolutions(model: onnx.ModelProto, path: Path, size: int) -> None:
    """Convolutions are fast only with ranges that are known beforehand."""
    from onnxruntime.quantization import QuantType, quantize_static

    quantize_static(
        _ready(model),
        path,
        _FixedPictures(size),
        op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )


def _ready(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization import quant_utils

    model.graph.ClearField("value_info")  # The quantiser infers shapes, and may transpose weights.
    quant_utils.add_pre_process_metadata(model)  # The exporter has optimised it already.
    return model


class _TokenByToken(nn.Module):
    """The same linear layer, whose product sees every token scaled to at most 1.

    The quantiser takes one range for all tokens, and a few of SigLIP 2's are so large that the
    others would round to nothing.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.transposed = nn.Parameter(layer.weight.T.contiguous(), requires_grad=False)
        self.bias: Tensor | None = layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        largest = tokens.abs().amax(-1, keepdim=True).clamp_min(1e-12)
        product = (tokens / largest) @ self.transposed * largest
        return product if self.bias is None else product + self.bias


class _FixedPictures:
    """Recoloured crops of the sample photos that scikit-learn and Matplotlib ship."""

    def __init__(self, size: int) -> None:
        self._crops = _crops(size)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(({"pixels": crop[None]} for crop in self._crops), None)


def _crops(size: int) -> Iterator[NDArray[np.float32]]:
    from matplotlib.cbook import get_sample_data
    from sklearn.datasets import load_sample_images

    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    with Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False))) as portrait:
        photos.append(portrait.convert("RGB"))
    generator = np.random.default_rng(0)
    for photo in photos * _CROPS:
        sides = generator.uniform(0.3, 1, 2) * photo.size
        left, top = generator.uniform(0, photo.size - sides)
        box = (left, top, left + sides[0], top + sides[1])
        crop = photo.resize((size, size), Image.Resampling.BILINEAR, box)
        yield np.asarray(crop, np.float32).take(generator.permutation(3), 2)
