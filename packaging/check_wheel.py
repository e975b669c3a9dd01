"""Builds the wheel, installs it outside the checkout, and uses it: the demo, `run` and the window.

Run it with the project's environment, whose libraries the installed copy borrows.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PIP = (sys.executable, "-m", "pip", "-q", "--disable-pip-version-check")
LONGEST = 400
"""Seconds for any one step."""

RESOURCES = """
import sys
from carotidmap.core.resources import resource
for name in sys.argv[1:]:
    assert resource(name).is_file() and resource(name).resolve().is_relative_to(sys.prefix), resource(name)
"""
MANUAL = """
import sys
from carotidmap.core.resources import manual_folder
assert manual_folder().is_relative_to(sys.prefix), manual_folder()
for name in sys.argv[1:]:
    assert (manual_folder() / name).is_file(), name
"""
WINDOW = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QApplication
from carotidmap.cli import main

def close_once_drawn():
    for window in application.topLevelWidgets():
        if any(view.isVisible() and view.isValid() for view in window.findChildren(QOpenGLWidget)):
            window.grab().save("window.png")
            application.exit()

application = QApplication([])
timer = QTimer(interval=500, timeout=close_once_drawn)
timer.start()
sys.exit(main(sys.argv[1:]))
"""


def install(folder: Path) -> Path:
    """Returns the folder of the new environment's programs."""
    paths = sysconfig.get_paths("venv", {"base": str(folder / "venv")})
    venv.create(folder / "venv", symlinks=os.name != "nt")
    python = Path(paths["scripts"], "python.exe" if os.name == "nt" else "python")
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    subprocess.run([*PIP, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


def use(scripts: Path, folder: Path) -> None:
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "PYTHONPATH", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment |= {f"XDG_{kind}_HOME": str(folder / "home") for kind in ("CONFIG", "DATA", "STATE", "CACHE")}

    def step(*command: str | Path, writes: str = "") -> None:
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=LONGEST)
        if missing := [name for name in writes.split() if not any(folder.glob(name))]:
            sys.exit(f"The installed wheel did not write {', '.join(missing)}")

    program, python, resources = scripts / "carotidmap", scripts / "python", ROOT / "resources"
    shipped = [path.relative_to(resources) for path in resources.rglob("[!.]*") if path.is_file()]
    step(python, "-c", RESOURCES, *shipped)
    step(python, "-c", MANUAL, *(path.relative_to(ROOT / "docs") for path in (ROOT / "docs").rglob("*.*")))
    step(program, "demo", "-o", "demo", writes="demo/report.html demo/figures/*.pdf demo/figures/*.png")
    step(program, "simulate", "-o", "cohort", "--subjects", "3", "--repeats", "2")
    step(program, "run", "cohort/study.csv", "-o", "out", "--no-figures", writes="out/maps.npz")
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"] if sys.platform == "linux" else []
    step(*screen, python, "-c", WINDOW, "out/study.carotid", writes="window.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        use(install(Path(scratch).resolve()), Path(scratch).resolve())
    print("The wheel works outside the checkout.")
