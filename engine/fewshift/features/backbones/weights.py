"""Loading weights into a backbone: whole or not at all, and without running their code."""

import math
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone
from fewshift.features.backbones.networks import Network

_CLASSIFIER_PARTS = ("fc", "head", "classifier")


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read safetensors or a torch checkpoint, unwrapped from its training state."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9).endswith(b"{")
            file.seek(0)  # Given a path, torch goes by its suffix, which a run's copy has lost.
            stored = (
                load_file(path) if is_safetensors else torch.load(file, "cpu", weights_only=True)
            )
    except pickle.UnpicklingError as error:
        raise FewshiftError(
            f"{path} holds more than tensors, and loading the rest could run code. If you trust "
            "it, open it yourself and save its state_dict alone."
        ) from error
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, SafetensorError) as error:
        raise FewshiftError(
            f"Cannot read weights from {path} ({error!r}). Give a whole state_dict, as torch.save "
            "or safetensors writes it."
        ) from error
    for wrapper in ("state_dict", "model_state_dict", "model", "net", "params"):
        if isinstance(stored, dict) and isinstance(stored.get(wrapper), dict):
            stored = stored[wrapper]
    if not isinstance(stored, dict):
        raise FewshiftError(f"{path} is not a state_dict: it holds a {type(stored).__name__}.")
    return {
        str(name).removeprefix("module.").removeprefix("vision_model."): tensor
        for name, tensor in stored.items()
        if isinstance(tensor, Tensor)
    }


def resample_positions(found: dict[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    """Fit a vision transformer's position embeddings to another image size."""
    if "pos_embed" in found:
        from timm.layers import resample_abs_pos_embed

        side = math.isqrt(expected["pos_embed"].shape[1] - 1)
        found["pos_embed"] = resample_abs_pos_embed(found["pos_embed"], [side, side])


def load_weights(network: Network, backbone: Backbone, path: Path) -> None:
    weights, faults = fitted_weights(read_weights(path), network, backbone)
    if faults:
        raise FewshiftError(
            f"{path} does not hold {backbone.record.title or backbone.name} weights: {faults[0]}, "
            f"one of {len(faults)} differences. Choose the backbone that it was trained with."
        )
    network.body.load_state_dict(weights)


def fitted_weights(
    stored: Mapping[str, Tensor], network: Network, backbone: Backbone
) -> tuple[dict[str, Tensor], list[str]]:
    """A state for the network, and each way in which ``stored`` is not one."""
    expected = network.body.state_dict()
    found = _without_prefix(stored, expected)
    if adapt := backbone.record.adapt_weights:
        adapt(found, expected)
    faults = [
        f"{name} should be {tuple(tensor.shape)} and is "
        + (str(tuple(found[name].shape)) if name in found else "missing")
        for name, tensor in expected.items()
        if (name not in found or found[name].shape != tensor.shape)
        and not name.endswith("num_batches_tracked")
    ]
    # A deeper ResNet has every tensor of a shallower one, so leftovers matter too.
    parts = {name.partition(".")[0] for name in expected} - set(_CLASSIFIER_PARTS)
    faults += [
        f"{name} is not part of it"
        for name in found
        if name not in expected and name.partition(".")[0] in parts
    ]
    return {name: found.get(name, expected[name]) for name in expected}, faults


def _without_prefix(
    found: Mapping[str, Tensor], expected: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """A training script may keep the network as one part of its own, such as ``encoder``."""
    needed = [name for name in expected if not name.endswith("num_batches_tracked")]
    starts = {name.removesuffix(needed[0]) for name in found if needed and name.endswith(needed[0])}
    whole = [start for start in starts if all(start + name in found for name in needed)]
    # Of two, such as a teacher and a student, only the user can say which.
    prefix = whole[0] if len(whole) == 1 else ""
    return {name.removeprefix(prefix): found[name] for name in found if name.startswith(prefix)}


def imagenet_classifier(path: Path, width: int) -> tuple[list[str], Tensor] | None:
    """The 1,000 ImageNet nouns and the direction that each has in the features, if stored.

    The layer is known by its shape: it may be ``fc``, ``head.fc`` or a 1×1 convolution.
    """
    for name, rows in read_weights(path).items():
        if name.endswith(".weight") and rows.shape in ((1000, width), (1000, width, 1, 1)):
            from timm.data import ImageNetInfo

            names = [*map(ImageNetInfo().index_to_description, range(1000))]
            return names, rows.flatten(1).float().clone()
    return None
