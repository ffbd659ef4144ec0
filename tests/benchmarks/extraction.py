"""From files to features, beside the usual ways. Fewshift also checks, hashes and stores."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import torch
from figures import Figure
from generated import phone_photos
from PIL import Image
from safetensors.torch import load_file
from timing import DEVICE, ON_GPU, empty_cache, seconds, side_by_side
from torch.utils.data import DataLoader
from torchvision import models, transforms

import fewshift
from fewshift.features.backbones import BACKBONES
from fewshift.features.extraction import Extractor
from fewshift.jobs import QUIET
from fewshift.runtime.devices import DTYPES

WORKERS = min(16, os.cpu_count())
OPERATIONS = {"resnet18": 3.63e9, "dinov2": 12.25e9, "siglip2": 35.8e9}
"""For one photo, counting a multiply and an add as two."""
OLDER_CPUS = {"no bf16": "AVX512_CORE_VNNI", "AVX2 only": "AVX2"}


class PlainPhotos(torch.utils.data.Dataset):
    def __init__(self, paths, *steps):
        backbone = BACKBONES["resnet18"]
        finish = [transforms.ToTensor(), transforms.Normalize(backbone.mean, backbone.std)]
        self.paths, self.transform = paths, transforms.Compose([*steps, *finish])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index


def resnet(data):
    if ON_GPU:
        return _against_torchvision("ResNet-18", data.paths[:20_000], 3)
    return _with_and_without_integers("ResNet-18", data.paths[:600], 4)


def older_cpus(data):
    """Both sides run with oneDNN held to older instructions. ONNX Runtime cannot be held back, so
    `predict` stands only for a processor that has VNNI.
    """
    figures = []
    for name, instructions in () if ON_GPU else OLDER_CPUS.items():
        child = [sys.executable, __file__, name, str(data.source)]
        output = subprocess.check_output(
            child, env=os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
        )
        figures += [Figure(*figure) for figure in json.loads(output) if "ratio" in figure[0]]
    return figures


def phone(data):
    with tempfile.TemporaryDirectory() as folder:
        paths = phone_photos(data.paths[: 256 if ON_GPU else 64], Path(folder))
        megabytes = sum(Path(path).stat().st_size for path in paths) / len(paths) / 1e6
        return _against_torchvision(
            f"12-megapixel JPEGs of {megabytes:.1f} MB", paths, 4 if ON_GPU else 8
        )[:2]


def transformers(data):
    paths, figures = data.paths[: 3000 if ON_GPU else 64], []
    for name, card in _model_cards().items():
        figures += _compared(BACKBONES[name].title, name, paths, 2, partial(card, paths))[0]
    return figures


def predict(data, title="", target=5, count=300):
    """Three supports for each of ten classes. The model cards only compute the features."""
    rows = [data.rows_of([name]) for name in data.classes[:10]]
    supports = {data.classes[i]: [data.paths[r] for r in held[:3]] for i, held in enumerate(rows)}
    taught = [path for paths in supports.values() for path in paths]
    queries = [path for path in data.paths if path not in taught][: count - len(taught)]
    cards = _model_cards().values()

    def usual():
        for card in cards:
            card([*taught, *queries][: count // 3])

    def ours():
        with empty_cache():
            fewshift.predict(supports, queries)

    fewshift.predict(supports, queries[:2])
    name = f"Default predict of {count:,} photos{title}"
    return [side_by_side(name, target, usual, ours, usual_share=1 / 3)]


def _model_cards():
    """Their processor and fp32 model, in batches. Weights do not change their time."""
    import transformers as hub

    @torch.no_grad()
    def run(processor, model, paths):
        for start in range(0, len(paths), 32):
            images = [Image.open(path) for path in paths[start : start + 32]]
            model(**processor(images=images, return_tensors="pt").to(DEVICE)).pooler_output.cpu()

    dinov2 = hub.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    cards = {
        "dinov2": (hub.BitImageProcessor(size={"shortest_edge": 256}), hub.Dinov2Model(dinov2)),
        "siglip2": (hub.SiglipImageProcessor(), hub.SiglipVisionModel(hub.SiglipVisionConfig())),
    }
    return {name: partial(run, card[0], card[1].to(DEVICE).eval()) for name, card in cards.items()}


def precisions(data):
    """One run of each method, scored on identical episodes from features in each precision."""
    with tempfile.TemporaryDirectory() as folder:
        for method in ("protonet", "mcd", "tffcn"):
            run = fewshift.train(data, method=method, out=Path(folder, method))
            yield _cost_of_integers(data, f"{method} on ResNet-18", "", model=run)
    for method, backbone in product(("protonet", "auto"), ("dinov2", "siglip2")):
        title = f"{method} on {BACKBONES[backbone].title}"
        target = "<= 0.3" if (method, backbone) == ("auto", "siglip2") else ""
        yield _cost_of_integers(data, title, target, method=method, backbone=backbone)


def _cost_of_integers(data, title, target, **model):
    exact, rounded = (
        fewshift.evaluate(data, precision=name, device="cpu", **model).score
        for name in ("float", "int8")
    )
    detail = f"{exact:.2f}, {rounded:.2f}"
    return Figure(f"Points that {title} loses in int8", exact - rounded, target, detail)


def _with_and_without_integers(title, paths, target):
    """int8 can cost more accuracy than the targets allow, so it is shown without one."""
    integers = _against_torchvision(f"{title}, int8", paths, target, "int8")
    return _against_torchvision(title, paths, target) + [f._replace(target="") for f in integers]


def _against_torchvision(title, paths, target, precision="auto"):
    plain = models.resnet18(num_classes=1000).eval()
    plain.load_state_dict(load_file(BACKBONES["resnet18"].weights_file(QUIET)), strict=False)
    plain.fc, results = torch.nn.Identity(), []
    plain.to(DEVICE)

    @torch.inference_mode()
    def usual():
        photos = PlainPhotos(paths, transforms.Resize((224, 224)))
        size = min(32, len(paths) // WORKERS)
        loader = DataLoader(photos, batch_size=size, num_workers=WORKERS, pin_memory=ON_GPU)
        results.append(torch.cat([plain(batch.to(DEVICE)) for batch, _ in loader]).cpu())

    (ratio, share), features = _compared(title, "resnet18", paths, target, usual, precision)
    cosine = torch.cosine_similarity(results[0], torch.from_numpy(features)).min().item()
    return [ratio, Figure("  lowest cosine to fp32", cosine), share]


def _compared(title, backbone, paths, target, usual, precision="auto"):
    results = []

    def ours(count=None):
        with empty_cache():
            results.append(
                fewshift.embed(paths[:count], backbone=backbone, precision=precision).features
            )

    ours(None if ON_GPU else 8)
    ratio = side_by_side(f"{title}, {len(paths):,} photos", target, usual, ours)
    used = Extractor.open(BACKBONES[backbone], DEVICE, QUIET, precision).precision
    reached, most = OPERATIONS[backbone] * len(paths) / seconds(ours), _product_rate(used)
    detail = f"{reached / 1e9:,.0f} of {most / 1e9:,.0f} billion operations a second, {used}"
    return [
        ratio,
        Figure("  share of the matrix-multiply rate", reached / most, "", detail),
    ], results[-1]


def _product_rate(precision):
    side = 8192 if ON_GPU else 2048
    matrix = (torch.randn(side, side, device=DEVICE) * 20).to(DTYPES.get(precision, torch.int8))
    multiply = torch.mm if precision in DTYPES else torch._int_mm
    return 2 * side**3 / min(seconds(lambda: multiply(matrix, matrix)) for _ in range(6))


if __name__ == "__main__":
    older = torch.cpu.get_capabilities() | {"avx512_bf16": False, "amx_bf16": False}
    torch.cpu.get_capabilities = lambda: older
    name, data = sys.argv[1], fewshift.load_dataset(sys.argv[2])
    figures = _against_torchvision(f"ResNet-18, {name}", data.paths[:300], 4)
    print(json.dumps(figures + (predict(data, ", no bf16", 2.5, 150) if name == "no bf16" else [])))
