import huggingface_hub
from huggingface_hub.utils import build_hf_headers

from fewshift.features.backbones import choose_backbone
from fewshift.jobs import QUIET


def test_a_download_tells_the_hub_nothing_about_the_programs_in_use(monkeypatch, tmp_path):
    agents = []

    def download(*_, **__):
        agents.append(build_hf_headers()["user-agent"])
        (tmp_path / "weights").touch()
        return str(tmp_path / "weights")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    choose_backbone("resnet18").weights_file(QUIET)
    assert [part.split("/")[0] for part in agents[0].split("; ")[1:]] == ["hf_hub", "python"]
