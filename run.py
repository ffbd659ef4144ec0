"""Set Fewshift up in ``.venv``, then run it. Needs only Python 3.11 to 3.14.

python3 run.py             open the app
python3 run.py test        run the tests
python3 run.py torch       install the torch that fits this machine; or name one, such as cu126
python3 run.py COMMAND...  run a fewshift command
"""

import hashlib
import importlib.util
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH_INDEX = "https://download.pytorch.org/whl"
USUAL_BUILD = {"linux": "cu130", "win32": "cpu"}.get(sys.platform, "")
"""That of the torch on PyPI. A Mac has only one."""
CUDA_BUILDS = (("cu130", 580, 7.5, float("inf")), ("cu126", 528 if os.name == "nt" else 525, 5, 9))
"""Each with its oldest driver, and its oldest and newest compute capability."""
FITTED = ENVIRONMENT / "torch-fitted"
DEBIAN_PACKAGES = """
    fonts-dejavu-core libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libwayland-cursor0
    libwayland-egl1 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xinerama0 libxcb-xkb1 libxkbcommon-x11-0
""".split()  # noqa: SIM905


def install_system_packages() -> None:
    """Qt's wheels bring everything that they need on Windows and macOS, but not on Linux."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n"]
    listing = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    installed = {line.removesuffix("t64") for line in listing.splitlines()}
    missing = [name for name in DEBIAN_PACKAGES if f"installed {name}" not in installed]
    if importlib.util.find_spec("ensurepip") is None:
        missing.append(f"python3.{sys.version_info.minor}-venv")
    if missing:
        print("Installing system packages:", *missing, file=sys.stderr)
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        subprocess.run([*apt, "update"], stdout=sys.stderr, check=False)
        install = [*apt, "install", "--yes", "--no-install-recommends", *missing]
        subprocess.run(install, stdout=sys.stderr, check=True)


def fitting_build() -> str:
    """Empty if the driver does not answer, which a restart may cure.

    uv's ``--torch-backend=auto`` goes by the driver alone, and so gives old cards CUDA 13.
    """
    if not USUAL_BUILD:
        return ""
    if not shutil.which("nvidia-smi"):
        return "cpu"
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, errors="replace").stdout
    cards = re.findall(r"^(\d+\.\d+), (\d+)", answer, re.MULTILINE)
    if not cards:
        return ""
    served = {
        build: sum(int(driver) >= since and low <= float(card) <= high for card, driver in cards)
        for build, since, low, high in CUDA_BUILDS
    }
    return max(served, key=served.__getitem__) if any(served.values()) else "cpu"


def site_packages(pattern: str) -> list[Path]:
    folder = "Lib/site-packages" if os.name == "nt" else "lib/python*/site-packages"
    return list(ENVIRONMENT.glob(f"{folder}/{pattern}"))


def installed_build() -> str | None:
    """None if there is no torch. PyPI's wheels name their build only in this file."""
    for file in site_packages("torch/version.py"):
        build = re.search(r"__version__ = '[^+']+\+([\w.]+)", file.read_text())
        return build[1] if build else ""
    return None


def pip(*arguments: object) -> None:
    command = [PYTHON, "-m", "pip", *map(str, arguments)]
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def ask_pip(*arguments: str) -> str:
    command = [PYTHON, "-m", "pip", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def build_to_fetch() -> str:
    """Empty to leave torch to pip. A torch that the user has picked is never replaced."""
    present = installed_build()
    if present is not None and (present != USUAL_BUILD or FITTED.exists()):
        return ""
    build = fitting_build()
    if build == USUAL_BUILD or (present is not None and build == "cpu"):
        return ""
    setting = r"^[^.\s]+\.(index-url|no-index|extra-index-url|find-links)="
    sources = set(re.findall(setting, ask_pip("config", "list"), re.MULTILINE))
    # With no card, the usual build is only larger, which is no reason to go elsewhere.
    return "" if sources & {"index-url", "no-index"} or (sources and build == "cpu") else build


def download_torch(build: str, folder: Path) -> list[Path]:
    """The wheels of torch and torchvision, or none. All else comes from pip's own index."""
    index = [] if build == USUAL_BUILD else ["--index-url", f"{TORCH_INDEX}/{build}"]
    impatient = ["--retries", "0", "--timeout", "3"]
    if index and f"+{build}" not in ask_pip("index", "versions", "torch", *index, *impatient):
        return []
    wanted = re.findall(r'"(torch(?:vision)?>=.+)"', (ROOT / "pyproject.toml").read_text("utf-8"))
    try:
        pip("download", "--no-deps", "--only-binary", ":all:", "--dest", folder, *index, *wanted)
    except subprocess.CalledProcessError:
        return []
    wheels = sorted(folder.glob("*.whl"))
    # One of pip's other sources may have won with a newer version of another build.
    return wheels if not index or all(f"+{build}-" in wheel.name for wheel in wheels) else []


def remove_torch() -> None:
    """With NVIDIA's libraries, whose packages for two versions of CUDA share files."""
    for stamp in ENVIRONMENT.glob("installed*"):
        stamp.unlink()
    patterns = ("torch-*.dist-info", "torchvision-*.dist-info", "nvidia_*.dist-info")
    names = [found.name.split("-")[0] for one in patterns for found in site_packages(one)]
    if names:
        pip("uninstall", "--yes", *names)


def install_project(extras: str, asked_build: str = "") -> None:
    stamp = ENVIRONMENT / f"installed{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted and not asked_build:
        return
    if not any(PYTHON.parent.glob("pip*")):
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    build = asked_build or build_to_fetch()
    with tempfile.TemporaryDirectory(dir=ENVIRONMENT) as folder:  # /tmp may be small.
        wheels = download_torch(build, Path(folder)) if build else []
        if wheels:
            remove_torch()
        elif asked_build:
            sys.exit(
                f"Cannot get the {build} build of torch, so nothing was changed. Check that name, "
                f"and that pip can reach {TORCH_INDEX} and its own index."
            )
        elif build:
            print(f"Cannot get the {build} build of torch; using the usual one.", file=sys.stderr)
        pip("install", "--editable", f".{extras}", *wheels)
    if wheels:
        FITTED.touch()
    stamp.write_text(wanted)


def change_torch(arguments: list[str]) -> None:
    if not USUAL_BUILD:
        sys.exit("There is only one build of torch for this system.")
    if not re.fullmatch(r"(cpu|xpu|cu\d+|rocm[\d.]+)?", " ".join(arguments)):
        sys.exit("Name one build of torch, such as cpu, cu126 or cu130, or none to have it chosen.")
    build = arguments[0] if arguments else fitting_build()
    if not build:
        sys.exit("nvidia-smi names no card. Update the driver and restart, or name a build.")
    if build == "cpu" and not arguments and shutil.which("nvidia-smi"):
        print("No CUDA build serves this card with this driver. A newer driver may help.")
    install_project("", build if arguments or build != installed_build() else "")
    FITTED.touch()
    print(f"torch is the {installed_build()} build.")


def check_python() -> None:
    """Elsewhere a dependency has no wheel, and pip would fail with a page of errors."""
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        command = "py -3.13" if os.name == "nt" else "python3.13"
        sys.exit(
            f"Fewshift needs Python 3.11 to 3.14, and this is {platform.python_version()}. "
            f"Install 3.13, then run: {command} run.py"
        )
    if sys.platform == "darwin" and platform.machine() != "arm64":
        sys.exit("On a Mac, torch needs Apple silicon and a Python that is built for it.")


def main(arguments: list[str]) -> int:
    check_python()
    testing = arguments[:1] == ["test"]
    try:
        install_system_packages()
        if arguments[:1] == ["torch"]:
            change_torch(arguments[1:])
            return 0
        install_project("[dev]" if testing else "")
    except subprocess.CalledProcessError as error:
        sys.exit(f"Setting up stopped at: {' '.join(map(str, error.cmd))}")
    # Ctrl+C reaches Fewshift too. Python would kill it here, before it had saved its checkpoint.
    signal.signal(signal.SIGINT, lambda *_: None)
    if testing:
        return subprocess.run([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT).returncode
    return subprocess.run([PYTHON, "-m", "fewshift_app.launch", *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
