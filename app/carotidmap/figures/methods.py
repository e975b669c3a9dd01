"""The methods paragraph, from the settings that an analysis really used."""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.manifest import Artery
from carotidmap.core.text import counted, sentence
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.groups import GroupResult
from carotidmap.findings.pointwise_change import is_pointwise
from carotidmap.findings.wording import model_note, multiplicity_note
from carotidmap.study.model import MappedStudy

DISCLAIMER = "CarotidMap is for research, not a medical device."
REGISTERED = "Visits were registered to each other."
_THICKNESS = {
    "normal": "along the surface normal",
    "in-plane": "within each slice, between symmetrically corresponding points",
    "radial": "along rays from the centre",
    "closest": "as the distance to the closest point of the other surface",
}


def methods(mapped: MappedStudy, group: GroupResult | None = None) -> str:
    """How the maps were made and, for a `group`, how its contrast was tested."""
    parts = [
        _mapping(mapped, range(len(mapped.keys))),
        _matching(mapped),
        _subject_test(mapped),
        _group_test(group) if group else "",
    ]
    if group and isinstance(mapped, Analysis) and mapped.findings.endpoints["p"].notna().any():
        table = mapped.findings.endpoints
        parts += [model_note(group.contrast, table), multiplicity_note(table)]
    return " ".join(filter(None, parts))


def patient_methods(mapped: MappedStudy, artery: Artery, tested: bool) -> str:
    """Only what bears on one artery's page, which names nobody else."""
    scans = mapped.study.arteries[artery]
    parts = [_mapping(mapped, scans), REGISTERED if artery in mapped.layout.registrations else ""]
    return " ".join(filter(None, [*parts, _subject_test(mapped, "The") if tested else ""]))


def _mapping(mapped: MappedStudy, scans: Sequence[int]) -> str:
    settings, kind = mapped.settings, mapped.kind
    text = (
        f"{counted(len(scans), 'scan was', 'scans were')} mapped with CarotidMap "
        f"{mapped.layout.computed_by} onto {kind.describe_template(mapped)}."
    )
    if len(set(np.linalg.det(mapped.maps.poses[list(scans)]) < 0)) > 1:
        text += " Sides were mirrored to match."
    if "thickness" in mapped.maps.values and settings.thickness in _THICKNESS:
        text += f" {sentence(kind.words.thickness)} was measured {_THICKNESS[settings.thickness]}."
    if settings.measure not in (None, "thickness"):
        text += f" The measure analysed was {settings.measure}."
    return text


def _matching(mapped: MappedStudy) -> str:
    settings, found = mapped.settings, mapped.correspondence
    text = REGISTERED + " " if mapped.layout.registrations else ""
    if len(found.history) < 2:
        return f"{text}Landmarks were not optimised by description length." if len(mapped.keys) > 1 else ""
    how = f"smooth warps of {settings.modes} modes a direction"
    if settings.method == "published":
        master = "" if found.master is None else f" and {mapped.keys[found.master]} as master"
        how = f"the published steepest descent{master}"
    (_, _, initial), (iterations, _, final) = found.history[[0, -1]]
    return (
        f"{text}Correspondence was optimised by minimum description length (method {settings.method}, "
        f"with {how}; thickness weight {settings.thickness_weight or 0:g}, "
        f"λcut {mapped.layout.eigenvalue_cut:.2g}, tolerance {settings.tolerance:g}), which went from "
        f"{initial:.1f} to {final:.1f} in {iterations:.0f} iterations"
        f". {found.reason}"
    )


def _subject_test(mapped: MappedStudy, whose: str = "Each subject's") -> str:
    if mapped.settings.measure is None or len(mapped.study.arteries) == len(mapped.keys):
        return ""
    if isinstance(mapped, Analysis) and any(map(is_pointwise, mapped.findings.arteries.values())):
        return (
            f"{whose} change was tested at every landmark against tracing error plus a rescan SD, at a "
            "false discovery rate of 5 %."
        )
    shared, unit = mapped.settings.rescan_sd, mapped.measure.unit
    floor = "" if shared is None else f", and taken as at least a rescan SD of {f'{shared:g} {unit}'.strip()}"
    return (
        f"{whose} change map was searched for focal change by generalised least squares, with the error's "
        f"spectrum and local size learned from the scans{floor}. Diffuse change was tested separately, "
        "and the two tests share a family-wise error rate of 5 %."
    )


def _group_test(group: GroupResult) -> str:
    if not group.permutations:
        return "No group test was run."
    return (
        f"The group contrast ({group.description}) was tested in {len(group.subjects)} people, sides "
        f"averaged, by {'all ' if group.exact else ''}{group.permutations:,} permutations of whole people, "
        "with area-weighted threshold-free cluster enhancement and a family-wise error rate of 5 %."
    )
