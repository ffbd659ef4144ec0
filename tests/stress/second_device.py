"""Run every method on a pretend GPU, which computes on the CPU but keeps a GPU's rules.

    python tests/stress/second_device.py

It refuses what CUDA or MPS would: an operation on tensors of two devices, ``numpy()`` without
``cpu()``, float64, and an operation for which this torch lists no MPS kernel. It says nothing
about a real GPU's numbers or speed.
"""

import os
import sys
import tempfile
import traceback
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

import fewshift.api
from fewshift.data.demo import COLOUR_NAMES, GLYPHS
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.explain import advice, explanation, health
from fewshift.explain.check import check_classifier
from fewshift.explain.groups import find_groups
from fewshift.explain.maps import map_episode
from fewshift.exporting import graph
from fewshift.features import backbones
from fewshift.jobs import QUIET, JobContext
from fewshift.models.classify import classify_episode
from fewshift.models.encoded import encode_episode
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from fewshift.runtime import devices, parallel
from helpers import draw_folder

_setup_privateuseone_for_python_backend("gpu")
GPU = torch.device("gpu:0")
TAKES_CPU_TENSORS = {"copy_", "_to_copy", "index", "index_put_", "index_put", "_index_put_impl_"}
PAPER = {"image_size": 32, "pretrain_epochs": 1, "episode_epochs": 1, "episodes_per_epoch": 2}
used = set()


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, real):
        made = torch.Tensor._make_wrapper_subclass(
            cls, real.shape, real.stride(), real.storage_offset(), dtype=real.dtype, device=GPU
        )
        made.real_values = real
        return made

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy) if isinstance(self, torch.nn.Parameter) else copy

    def __reduce_ex__(self, protocol):
        return self.real_values.__reduce_ex__(protocol)

    def __getitem__(self, index):
        return super().__getitem__(
            torch.as_tensor(index) if isinstance(index, list | np.ndarray) else index
        )

    def tolist(self):
        return self.real_values.tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return dispatch(function, arguments, options or {})


class Factories(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return dispatch(function, arguments, options or {})


def dispatch(function, arguments, options):
    leaves = tree_leaves((arguments, options))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    on_gpu = [isinstance(tensor, OnGpu) for tensor in tensors]
    target = next((leaf for leaf in leaves if isinstance(leaf, torch.device)), None)
    if not any(on_gpu) and not (target and target.type == GPU.type):
        return function(*arguments, **options)
    name = function.overloadpacket.__name__
    mixed = any(not there and t.dim() for t, there in zip(tensors, on_gpu, strict=True))
    is_allowed = name in TAKES_CPU_TENSORS and (on_gpu[0] or "index" not in name)
    if (
        any(on_gpu)
        and mixed
        and not is_allowed
        and name not in ("to", "_has_compatible_shallow_copy_type")
    ):
        raise RuntimeError(f"{function} mixes the CPU's tensors with the GPU's")
    used.add(function)

    def real(leaf):
        if isinstance(leaf, torch.device):
            return torch.device("cpu")
        return leaf.real_values if isinstance(leaf, OnGpu) else leaf

    result = function(*tree_map(real, arguments), **tree_map(real, options))
    if function._schema.is_mutable and name.endswith("_") and not name.startswith("_"):
        return arguments[0]
    if target and target.type == "cpu":
        return result

    def wrapped(leaf):
        if isinstance(leaf, torch.Tensor) and leaf.dtype == torch.float64:
            raise RuntimeError(f"{function} makes float64, which MPS lacks")
        return OnGpu(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return tree_map(wrapped, result)


def lacking_on_mps():
    table = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text()
    entries = {entry["func"].partition("(")[0]: entry for entry in yaml.load(table, yaml.CLoader)}
    for name in sorted(str(op).removeprefix("aten.").removesuffix(".default") for op in used):
        entry = entries.get(name, {})
        kernels = [entry, entries.get(entry.get("structured_delegate"), {})]
        keys = " ".join(key for kernel in kernels for key in kernel.get("dispatch", {}))
        if keys and "MPS" not in keys and "Composite" not in keys:
            yield name


@torch.library.impl("aten::_thnn_fused_lstm_cell", "AutogradPrivateUse1")
def lstm_cell(from_input, from_state, cell, *biases):
    """Only CUDA has this kernel, and only CUDA is asked for it."""
    enter, forget, fresh, leave = (from_input + from_state + sum(biases)).chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * fresh.tanh()
    return leave.sigmoid() * cell.tanh(), cell, from_input


def pretend():
    stand_in = backbones.choose_backbone("conv4", for_demo=True)
    for name in ("resnet18", "siglip2"):
        backbones.BACKBONES[name] = replace(stand_in, name=name)
    swaps = {devices.choose_device: lambda name="auto": GPU}
    # Modes are per thread.
    swaps[parallel.map_ahead] = lambda work, items, **_: (work(item) for item in items)
    JobContext.wait_for = lambda self, work: work()
    for module in [module for name, module in sys.modules.items() if name.startswith("fewshift.")]:
        for original, swap in swaps.items():
            if vars(module).get(original.__name__) is original:
                setattr(module, original.__name__, swap)
    tensor = torch.tensor
    torch.tensor = lambda data, device=None, **options: tensor(data, **options).to(device)
    OnGpu.new_tensor = lambda self, data: tensor(data).to(self)
    torch.inference_mode = torch.no_grad
    torch.gpu.get_amp_supported_dtype = lambda: [torch.float16]
    torch.__future__.set_overwrite_module_params_on_conversion(True)


def exercise(data, **options):
    run = fewshift.train(data, **options)
    fewshift.evaluate(data, model=run, episodes=3, shots=2)
    model = load_model(ModelSpec(run=str(run.path)))
    held = {name: [*map(data.photo, data.rows_of([name]))] for name in data.classes_in("test")}
    episode = Episode(
        {name: tuple(photos[:2]) for name, photos in held.items()},
        tuple(photos[-1] for photos in held.values()),
    )
    others = OtherPhotos(data.paths[:40], data.paths[-2:])
    classify_episode(model, episode, others=others)
    explanation.explain_query(model, episode, episode.queries[0])
    explanation.support_attention(model, episode)
    explanation.generated_clouds(model, episode)
    if not model.method.is_transductive:
        advice.advise(model, episode, data)
    health.check_supports(model, episode)
    map_episode(model, episode)
    if options["method"] == "protonet":
        find_groups("clusters", ModelSpec(device=str(model.device)), data)
    if options["method"] == "auto":
        taught = load_model(ModelSpec("auto", robust_to=("darker",)), for_demo=True)
        check_classifier(taught, Teaching(episode, others, 0.5), QUIET)
    if model.method.is_exportable:
        size = model.extractor.backbone.size
        parts = graph.Parts.of(model, encode_episode(model, episode, QUIET).lesson(QUIET), 0.5)
        graph._Classifier(parts, parts.extractor.float_network().float())(
            torch.zeros(size, size, 3)
        )


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        os.environ["FEWSHIFT_HOME"] = str(folder / "home")
        for split, glyphs in GLYPHS.items():
            draw_folder(folder / "data" / split, dict([*glyphs.items()][:3]), COLOUR_NAMES[:2])
        data = fewshift.load_dataset(folder / "data")
        pretend()
        cases = []
        for method in sys.argv[1:] or fewshift.method_names():
            has_steps = hasattr(fewshift.methods.method_class(method).Params, "steps")
            cases.append({"method": method, "settings": {"steps": 2} if has_steps else {}})
            if method in ("mcd", "tffcn"):
                extra = {"distill_epochs": 1} if method == "tffcn" else {}
                paper = {"recipe": "paper", "backbone": "conv4", "settings": PAPER | extra}
                cases.append({"method": method, **paper})
        failures = 0
        for case in cases:
            try:
                with Factories():
                    exercise(data, **case)
                print(case["method"], case.get("recipe", "quick"), "passed", flush=True)
            except Exception:
                failures += 1
                print(case, traceback.format_exc(-5)[:2000])
    lacking = list(lacking_on_mps())
    print(f"{len(used)} operations were used. Without an MPS kernel: {lacking or 'none'}.")
    return bool(failures or lacking)


if __name__ == "__main__":
    sys.exit(main())
