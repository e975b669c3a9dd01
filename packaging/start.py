"""Sets CarotidMap up in .venv if need be, then runs it. Needs Python 3.11 or later and nothing else.

python3 packaging/start.py demo        the demo; any other arguments of `carotidmap` work too
python3 packaging/start.py test        every check; arguments after `test` run pytest alone, with them
"""

from __future__ import annotations

import ctypes.util
import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
STAMP = VENV / "carotidmap-installed.txt"
OLDEST_PYTHON = (3, 11)

CHECKS: dict[str, list[str | Path]] = {
    "wheel": [PYTHON, ROOT / "packaging" / "check_wheel.py"],
    "lint": [SCRIPTS / "ruff", "check", "."],
    "format": [SCRIPTS / "ruff", "format", "--check", "."],
    "types": [PYTHON, "-m", "mypy"],
    "import order": [SCRIPTS / "lint-imports"],
    "tests": [PYTHON, "-m", "pytest", "-q", "-n", "2", "--dist", "loadfile"],
}


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"CarotidMap needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    asks_help = bool({"-h", "--help", "--version"} & set(arguments))
    if sys.platform == "linux" and not asks_help and not system_packages(testing) and testing:
        return 1
    if install("[test]" if testing else "") and not testing and not asks_help:
        compile_kernels()
    if testing:
        return (
            subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT) if arguments[1:] else test()
        )
    command = [str(PYTHON), "-m", "carotidmap", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # so that signals reach the program itself
    return subprocess.call(command)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def succeeds(command: list[str | Path], **options: Any) -> bool:
    """Run a step of the set-up, keeping standard output for the program itself."""
    return subprocess.call(command, **{"stdout": sys.stderr, "cwd": ROOT, **options}) == 0


def system_packages(testing: bool) -> bool:
    """Install the missing Linux libraries if that needs no password; otherwise say how. True if none lack."""
    display = runpy.run_path(str(ROOT / "app" / "carotidmap" / "gui" / "display.py"))
    missing = display["missing_packages"]()
    if not any(ctypes.util.find_library(driver) for driver in ("GLX_mesa", "GLX_nvidia")):
        missing.append(display["GL_DRIVER"])
    missing += [tool.lower() for tool in ("Xvfb", "xauth") if testing and not shutil.which(tool)]
    if not missing:
        return True
    sudo = "sudo " if os.geteuid() else ""
    command = display["install_command"](missing, sudo)
    permitted = not sudo or (
        shutil.which("sudo") and succeeds(["sudo", "-n", "true"], stderr=subprocess.DEVNULL)
    )
    if command and permitted:
        say(f"Installing system libraries: {command}")
        if succeeds(["sh", "-c", command], env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}):
            return True
    remedy = f"Run:\n    {command}" if command else f"Install what Debian calls {', '.join(missing)}."
    say(f"The window and its tests need system libraries that are missing. {remedy}")
    return False


def install(extra: str) -> bool:
    """Bring .venv up to date with pyproject.toml. False if it already was."""
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    if PYTHON.exists() and STAMP.exists() and STAMP.read_text() in (state + extra, state + "[test]"):
        return False
    say(f"Installing CarotidMap and its libraries (about 1.5 GB) in {VENV}. This is needed once.")
    pip: list[str | Path] = [PYTHON, "-m", "pip"]
    usable = PYTHON.exists() and succeeds([*pip, "--version"], stdout=subprocess.DEVNULL)
    if not usable and not succeeds([sys.executable, "-m", "venv", "--clear", VENV]):
        sys.exit("Python cannot make an environment. On Debian run:\n    sudo apt-get install python3-venv")
    # uv is several times as fast, but it would ignore a mirror that pip has been told to use.
    mirror = b".index-url=" in subprocess.run([*pip, "config", "list"], capture_output=True).stdout
    uv: list[str | Path] = [
        PYTHON,
        "-m",
        "uv",
        "pip",
        "install",
        "-q",
        "--compile-bytecode",
        "--python",
        PYTHON,
    ]
    fast = not mirror and succeeds([*pip, "install", "-q", "uv"]) and succeeds([*uv, "-e", f".{extra}"])
    if not fast and not succeeds([*pip, "install", "-e", f".{extra}"]):
        sys.exit("The installation failed; pip's messages are above.")
    succeeds([PYTHON, "-m", "compileall", "-q", "app"])
    STAMP.write_text(state + extra)
    return True


def compile_kernels() -> None:
    """Analyse a tiny study, so that numba's cache is full before the user's first analysis."""
    say("Compiling the numerical kernels. This is needed once.")
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            "simulate -o . --subjects 6 --repeats 2",
            "run . -o results --no-figures --spacing 1",
        ):
            subprocess.run([PYTHON, "-m", "carotidmap", *arguments.split()], cwd=folder, capture_output=True)


def check(name: str) -> tuple[str, bool, float]:
    """Its name, whether it passed, and its seconds."""
    say(f"== {name}")
    began = time.monotonic()
    return name, subprocess.call(CHECKS[name], cwd=ROOT) == 0, time.monotonic() - began


def test() -> int:
    """Run every check, even after one fails."""
    with ThreadPoolExecutor(2) as pool:  # the tests keep two cores busy, and each of the others one
        outcomes = list(pool.map(check, [name for name in CHECKS if name != "tests"]))
    outcomes.append(check("tests"))
    for name, passed, seconds in outcomes:
        say(f"{name:14}{'passed' if passed else 'FAILED'} in {seconds:.0f} s")
    return int(not all(passed for _, passed, _ in outcomes))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
