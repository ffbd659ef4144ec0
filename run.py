"""Set Fewshift up in ``.venv``, then run it. Needs only Python 3.11 to 3.14.

python3 run.py             open the app
python3 run.py test        run the tests
python3 run.py COMMAND...  run a fewshift command
"""

import hashlib
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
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


def install_project(extras: str) -> None:
    stamp = ENVIRONMENT / f"installed{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if not any(PYTHON.parent.glob("pip*")):
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    pip = [PYTHON, "-m", "pip", "install", "--editable", f".{extras}"]
    subprocess.run(pip, cwd=ROOT, stdout=sys.stderr, check=True)
    stamp.write_text(wanted)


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
