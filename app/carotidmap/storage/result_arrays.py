"""Results as named arrays, and as the summary that describes them."""

import json
import platform
import sys
from dataclasses import asdict
from typing import Any

import numpy as np

from carotidmap import __version__
from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import ScanKey
from carotidmap.core.parallel import in_threads
from carotidmap.core.surface import THICKNESS
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.change import SubjectChange, subject_change
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.rescans import rescan_sd
from carotidmap.findings.results import artery_results
from carotidmap.storage.plan_file import plan_to_data
from carotidmap.study.corrections_file import to_entry
from carotidmap.study.model import MappedStudy


def manifest_order(mapped: MappedStudy) -> list[int]:
    """The places in `keys` of the scans, in the order of their first manifest rows."""
    place = {key: i for i, key in enumerate(mapped.keys)}
    return [place[key] for key in mapped.study.records if key in place]


def change_fields(change: SubjectChange) -> dict[str, Floats]:
    """One artery's maps (N,), by their names in every export."""
    return {
        "change": change.change,
        "change_estimate": change.estimate,
        "change_lower": change.lower,
        "change_upper": change.upper,
        "change_p": change.p,
        "change_p_published": change.p_published,
        "change_significant": change.significant,
        "change_detectable": change.detectable,
        "plaque": change.plaque_labels,
    }


def group_fields(group: GroupResult) -> dict[str, Floats]:
    """A group's maps (N,), by their names in every export."""
    names = ("effect", "se", "lower", "upper", "effect_size", "n", "p_published", "significant")
    renamed = {"group_p_corrected": group.p, "group_cluster": group.cluster_map}
    return {f"group_{name}": getattr(group, name) for name in names} | renamed


def map_arrays(mapped: MappedStudy) -> dict[str, Floats]:
    """The arrays of maps.npz; those of the group only for an `Analysis`."""
    order, maps, template = manifest_order(mapped), mapped.maps, mapped.template
    keys = [mapped.keys[i] for i in order]
    arrays = {part: np.array([getattr(key, part) for key in keys]) for part in ScanKey._fields}
    arrays |= {
        "template": template.points,
        "faces": template.faces,
        "cells": template.grid.cells,
        "flat": template.flat,
        "landmarks": np.fromiter(
            map(maps.landmarks_of, order), (np.float32, maps.shapes.shape[1:]), len(order)
        ),
        "thickness": maps.thickness[order],
        "thickness_se": maps.thickness_se[order],
        "areas": maps.areas[order],
        "poses": maps.poses[order],
        "mean_shape": mapped.mean_shape,
    }
    if others := [name for name in maps.values if name != THICKNESS]:
        arrays["measure_names"] = np.array(others)
        arrays["measures"] = np.stack([maps.values[name][order] for name in others])
    if "radius" in others:
        arrays["radius"] = maps.values["radius"][order]
    arteries = list(dict.fromkeys(key.artery for key in keys))
    arrays["artery_subject"], arrays["artery_side"] = np.array(arteries).T
    if not isinstance(mapped, Analysis):
        artery_results(mapped)  # on all cores; `subject_change` then has them
    for name, values in change_fields(subject_change(mapped, arteries[0])).items():
        arrays[name] = np.empty(
            (len(arteries), len(values)), np.float32 if values.dtype.kind == "f" else values.dtype
        )

    def fill(row: int) -> None:
        for name, values in change_fields(subject_change(mapped, arteries[row])).items():
            arrays[name][row] = values

    in_threads(fill, range(len(arteries)))
    if isinstance(mapped, Analysis):
        arrays |= group_fields(mapped.findings.group) | mapped.findings.change_maps
    return arrays


def summary(analysis: Analysis) -> dict[str, Any]:
    """The content of summary.json. Unknown numbers are None, as JSON has no NaN."""
    study, found, group = analysis.study, analysis.correspondence, analysis.findings.group
    lengths = found.history[:, 2] if len(found.history) else [None]
    content = {
        "kind": study.manifest.kind,
        "method": analysis.settings.method,
        "contrast": group.description,
        "primary": analysis.findings.primary,
        "description_length": {"initial": lengths[0], "final": lengths[-1]},
        "seconds": analysis.seconds,
        "optimiser": {
            "reason": found.reason,
            "finished": found.finished,
            "iterations": int(found.history[:, 0].max(initial=0)),
            "evaluations": found.evaluations,
            "master": None if found.master is None else str(analysis.keys[found.master]),
        },
        "scans": len(analysis.keys),
        "arteries": len(study.arteries),
        "template": {"name": analysis.template.name, "landmarks": len(analysis.template.points)},
        "group": asdict(group.contrast)
        | {
            "unit": group.unit,
            "people": len(group.subjects),
            "permutations": group.permutations,
            "exact": group.exact,
            "clusters": group.clusters.to_dict("records"),
        },
        "rescan_sd": dict(zip(("value", "source"), rescan_sd(analysis), strict=True)),
        "skipped": [key._asdict() | {"reason": why} for key, why in study.excluded.items()],
        "corrections": [to_entry(correction) for correction in study.corrections],
        "notices": analysis.notices,
        "plan": plan_to_data(analysis.plan),
        "settings": asdict(analysis.settings),
        "versions": {"carotidmap": __version__, "python": platform.python_version()}
        | {n: sys.modules[n].__version__ for n in ("numpy", "scipy", "pandas", "numba") if n in sys.modules},
    }
    return json.loads(
        json.dumps(content, default=lambda number: number.item()), parse_constant=lambda _: None
    )
