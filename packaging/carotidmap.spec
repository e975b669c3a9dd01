"""PyInstaller recipe for a folder that runs without Python: `pyinstaller packaging/carotidmap.spec`."""

import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

HERE = Path(SPECPATH)
SOURCE, RESOURCES = HERE.parent / "app", HERE.parent / "resources"
ICON = None if sys.platform == "linux" else str(RESOURCES / "icon.png")
UNUSED_VTK = ("all", "gtk", "qt", "test", "tk", "web", "wx")

modules = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): path
    for path in SOURCE.rglob("*.py")
    if not path.name.startswith("__")
}

analysis = Analysis(
    [str(HERE / "bundle_entry.py")],
    pathex=[str(SOURCE)],
    # All of these are imported by name, when first needed.
    hiddenimports=[
        *modules,
        *collect_submodules("vtkmodules", lambda name: name.split(".")[-1] not in UNUSED_VTK),
        *(f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf", "svg")),
        *collect_submodules("pydicom.pixels"),
        "_rl_accel",
        "gdcm",
        "isal.igzip_lib",
        "python_calamine",
    ],
    datas=[
        (str(RESOURCES), "carotidmap/resources"),
        (str(HERE.parent / "docs"), "carotidmap/docs"),
        (str(SOURCE / "carotidmap" / "__init__.pyi"), "carotidmap"),
        *(entry for name in ("pydicom", "pyvista", "pyvistaqt") for entry in copy_metadata(name)),
    ],
    excludes=["vtk", "vtkmodules.all", "tkinter", "IPython", "hypothesis", "mypy", "pytest"],
    # numba keys its cache on a source file. Without one, each working directory would compile afresh.
    module_collection_mode={name: "py" for name, path in modules.items() if "@kernel" in path.read_text("utf-8")},
)
archive = PYZ(analysis.pure)


def program(name, console):
    return EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=ICON)


# Windows and macOS tell a program for the terminal from one for the desktop.
programs = [program("carotidmap", console=True)]
if sys.platform != "linux":
    programs.append(program("carotidmap-window", console=False))
extras = [
    ("carotidmap.desktop", str(HERE / "carotidmap.desktop"), "DATA"),
    ("carotidmap.png", str(RESOURCES / "icon.png"), "DATA"),
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, extras, name="carotidmap")
if sys.platform == "darwin":
    plist = {"CFBundleExecutable": "carotidmap-window", "LSBackgroundOnly": False}
    BUNDLE(folder, name="CarotidMap.app", icon=ICON, info_plist=plist)
