"""Maps of carotid wall thickness, its change and the significance of that change.

The names below load on first use, so that the command line and the window start at once.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Artery": "core.manifest",
    "Cancelled": "core.errors",
    "Contrast": "findings.contrasts",
    "Design": "simulation.cohort",
    "Endpoint": "findings.plan",
    "InputError": "core.errors",
    "Monitor": "core.monitor",
    "Plan": "findings.plan",
    "Region": "findings.regions",
    "ScanKey": "core.manifest",
    "Settings": "study.settings",
    "analyze": "findings.analysis",
    "biomarkers": "findings.biomarkers",
    "conclude": "findings.analysis",
    "demo_study": "demo",
    "estimate_rescan_sd": "findings.rescans",
    "extend": "study.mapping",
    "group_test": "findings.groups",
    "load_study": "storage.studies",
    "map_study": "study.mapping",
    "model_quality": "correspondence.quality",
    "open_project": "storage.project",
    "optimise": "study.optimising",
    "read_plan": "storage.plan_file",
    "save_project": "storage.project",
    "shape_model": "correspondence.quality",
    "simulate": "simulation.cohort",
    "subject_change": "findings.change",
    "write_cohort": "simulation.files",
    "write_figures": "figures.output",
    "write_mat": "storage.exports",
    "write_npz": "storage.exports",
    "write_plan": "storage.plan_file",
    "write_report": "figures.report",
    "write_results": "storage.exports",
    "write_surfaces": "storage.surface_files",
    "write_table": "storage.exports",
    "write_workbook": "storage.exports",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'carotidmap' has no attribute {name!r}")
    return getattr(import_module(f"carotidmap.{_HOMES[name]}"), name)
