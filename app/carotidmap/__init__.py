"""Maps of carotid wall thickness, its change and the significance of that change.

The names below load on first use, so that the command line and the window start at once.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Artery": "core.manifest",
    "Cancelled": "core.errors",
    "Contrast": "study.contrasts",
    "Design": "simulation.cohort",
    "InputError": "core.errors",
    "Monitor": "core.monitor",
    "ScanKey": "core.manifest",
    "Settings": "study.settings",
    "analyze": "study.pipeline",
    "biomarkers": "study.biomarkers",
    "conclude": "study.pipeline",
    "demo_study": "study.demo",
    "estimate_rescan_sd": "study.change",
    "extend": "study.pipeline",
    "group_test": "study.groups",
    "load_study": "study.loading",
    "map_study": "study.pipeline",
    "model_quality": "correspondence.quality",
    "open_project": "study.project",
    "optimise": "study.pipeline",
    "save_project": "study.project",
    "shape_model": "correspondence.quality",
    "simulate": "simulation.cohort",
    "subject_change": "study.change",
    "write_cohort": "simulation.cohort",
    "write_figures": "figures.output",
    "write_mat": "study.exports",
    "write_npz": "study.exports",
    "write_report": "figures.report",
    "write_results": "study.exports",
    "write_surfaces": "study.surface_files",
    "write_table": "study.exports",
    "write_workbook": "study.exports",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'carotidmap' has no attribute {name!r}")
    return getattr(import_module(f"carotidmap.{_HOMES[name]}"), name)
