"""Finds out, before Qt can abort, whether a window can open, and says how to put it right.

Uses the standard library alone: the start script reads this file before anything is installed.
"""

import ctypes
import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
}
"""What Qt links to on Linux, and the Debian package of each."""
GL_DRIVER = "libgl1-mesa-dri"
_FEDORA = {GL_DRIVER: "mesa-dri-drivers", "xvfb": "xorg-x11-server-Xvfb", "xauth": "xorg-x11-xauth"} | {
    package: f"'{library}()(64bit)'" for library, package in LIBRARIES.items()
}
PATIENCE = 15
"""Seconds that a display has to answer."""


def display_problem() -> str | None:
    """Why no window can open here, with the remedy; None if one can."""
    if sys.platform != "linux":
        return None
    x11, wayland = os.environ.get("DISPLAY"), os.environ.get("WAYLAND_DISPLAY")
    if wayland and not Path(os.environ.get("XDG_RUNTIME_DIR", ""), wayland).exists():
        wayland = None
    if not x11 and not wayland:
        return "There is no display. Use a desktop session or `ssh -X` for the window."
    if missing := missing_packages():
        return f"The window needs system libraries that are missing. {_remedy(missing)}"
    if x11 and not _answers(x11):
        return f"The display {x11} does not answer, or refuses this user. Check the DISPLAY variable."
    if x11 and os.environ.get("QT_XCB_GL_INTEGRATION") != "xcb_egl" and not _has_opengl(x11):
        return f"The display {x11} has no working OpenGL 3.2 driver. {_remedy([GL_DRIVER])}"
    return None


def missing_packages() -> list[str]:
    """The Debian names of the `LIBRARIES` that do not load."""
    missing = []
    for library, package in LIBRARIES.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def install_command(packages: Iterable[str], sudo: str = "sudo ") -> str | None:
    """The shell command that installs packages, given by their Debian names; None on other systems."""
    if shutil.which("apt-get"):
        install = "apt-get install -y --no-install-recommends"
        return f"{sudo}apt-get update && {sudo}{install} {' '.join(packages)}"
    if shutil.which("dnf"):
        return f"{sudo}dnf install -y {' '.join(_FEDORA[package] for package in packages)}"
    return None


def _remedy(packages: list[str]) -> str:
    command = install_command(packages, "sudo " if os.geteuid() else "")
    return f"Run:\n    {command}" if command else f"Install what Debian calls {', '.join(packages)}."


def _connect(display: str) -> int | None:
    open_display = ctypes.CDLL("libX11.so.6").XOpenDisplay
    open_display.restype = ctypes.c_void_p
    return open_display(os.fsencode(display))


def _answers(display: str) -> bool:
    """The connection stays open, or a bare X server would restart just as Qt connects."""
    found: list[int | None] = []
    attempt = threading.Thread(target=lambda: found.append(_connect(display)), daemon=True)
    attempt.start()
    attempt.join(PATIENCE)
    return any(found)


def _has_opengl(display: str) -> bool:
    """Tried in a process of its own, as a broken driver crashes whoever loads it."""
    child = os.fork()
    if child == 0:
        works = False
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE)
            works = _make_context(display)
        finally:
            os._exit(not works)
    return os.waitpid(child, 0)[1] == 0


def _make_context(display: str) -> bool:
    """Of the kind that VTK will ask for."""
    pointer, gl = ctypes.c_void_p, ctypes.CDLL("libGL.so.1")
    gl.glXChooseFBConfig.restype, gl.glXGetProcAddress.restype = ctypes.POINTER(pointer), pointer
    connection = pointer(_connect(display))
    screen = ctypes.CDLL("libX11.so.6").XDefaultScreen(connection)
    configs = gl.glXChooseFBConfig(connection, screen, None, ctypes.byref(ctypes.c_int()))
    signature = ctypes.CFUNCTYPE(pointer, pointer, pointer, pointer, ctypes.c_int, pointer)
    create = signature(gl.glXGetProcAddress(b"glXCreateContextAttribsARB"))
    version = (ctypes.c_int * 5)(0x2091, 3, 0x2092, 2, 0)  # GLX_CONTEXT_MAJOR_VERSION and MINOR
    return bool(configs and create(connection, configs[0], None, True, version))
