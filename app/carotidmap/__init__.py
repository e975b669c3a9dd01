"""Maps of carotid wall thickness, its change and the significance of that change.

The names below load on first use, so that the command line and the window start at once.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "core.errors",
    "Monitor": "core.monitor",
    "Settings": "study.settings",
    "analyze": "study.pipeline",
    "load_study": "study.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'carotidmap' has no attribute {name!r}")
    return getattr(import_module(f"carotidmap.{_HOMES[name]}"), name)
