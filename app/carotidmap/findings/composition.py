"""How much of each plaque component lies under any part of the map, and how near the core is to the lumen.

Volumes are counted from the voxels, each under the landmark whose thickness line passes nearest.
Taking them from the thickness along the lines would overstate what lies near the lumen, where lines converge.
"""

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.composition import LIPID, Component, cap_limit
from carotidmap.core.measures import Measure
from carotidmap.core.motions import transform
from carotidmap.core.surface import Maps
from carotidmap.findings.selection import shared_volumes
from carotidmap.study.model import MappedStudy

CAP, CAP_RESOLVED = "cap_thickness", "cap_resolved"
LINE_STEP = 0.25  # mm between the points that stand for a thickness line
BESIDE = 0.75  # of the distance between landmarks: how far from the nearest line a voxel may lie


def components_of(mapped: MappedStudy) -> list[Measure]:
    return [measure for measure in mapped.measures if measure.is_component]


def composition_names(mapped: MappedStudy) -> tuple[str, ...]:
    """The columns that `Makeup.row` fills: none in a study with no components."""
    parts = components_of(mapped)
    names = [name for part in parts for name in (part.volume_name, part.share_name)]
    return (*names, CAP) if any(part.name == LIPID for part in parts) else tuple(names)


class _Lines:
    """One scan's thickness lines, in the coordinates of its file."""

    def __init__(self, maps: Maps, scan: int) -> None:
        from scipy.spatial import KDTree

        known = np.flatnonzero(np.isfinite(maps.thickness[scan]))
        to_file = np.linalg.inv(maps.poses[scan])
        starts, ends = (transform(to_file, points[scan, known]) for points in (maps.shapes, maps.inner))
        counts = (maps.thickness[scan, known] / LINE_STEP).astype(int) + 2
        line = np.repeat(np.arange(len(known)), counts)
        shares = (np.arange(len(line)) - (np.cumsum(counts) - counts)[line]) / (counts[line] - 1)
        self._tree = KDTree(starts[line] + shares[:, None] * (ends - starts)[line], balanced_tree=False)
        self._landmark = known[line]
        self._reach = BESIDE * np.sqrt(np.percentile(maps.areas[scan, known], 95)) + LINE_STEP / 2

    def under(self, points: Floats) -> tuple[Mask, Ints]:
        """Which points lie under the map, and the landmark of each that does."""
        distances, nearest = self._tree.query(points, distance_upper_bound=self._reach)
        return np.isfinite(distances), self._landmark[nearest[np.isfinite(distances)]]


class Makeup:
    """One scan's components by landmark. Repeated tracings are averaged."""

    def __init__(self, mapped: MappedStudy, scan: int) -> None:
        maps, composition = mapped.maps, mapped.kind.composition(mapped.layout.scans[scan])
        self._parts = [p for p in components_of(mapped) if np.isfinite(maps.values[p.name][scan]).any()]
        self._volumes = {part.name: np.zeros(maps.areas.shape[1]) for part in self._parts}
        self._caps: list[Floats] = []
        self.cap_limit = np.nan  # mm: a cap under this, which is two voxels, is not resolved
        if composition is None and self._parts:  # with no voxels, a share of each line has to serve
            thickness = maps.thickness[scan]
            under = shared_volumes(mapped, scan)
            for name in self._volumes:
                self._volumes[name] = np.nan_to_num(
                    under * maps.values[name][scan] / np.maximum(thickness, 1e-6)
                )
        tracings = composition.components if composition and self._parts else ()
        if not (found := [each for each in tracings if len(each.vertices)]):
            return
        lines = _Lines(maps, scan)
        for component in found:
            self._add(component, lines, sum(each.name == component.name for each in tracings))

    def _add(self, component: Component, lines: _Lines, tracings: int) -> None:
        volumes = self._volumes[component.name]
        landmarks = lines.under(transform(component.affine, np.argwhere(component.mask)))[1]
        volumes += (
            np.bincount(landmarks, minlength=len(volumes)) * abs(np.linalg.det(component.affine)) / tracings
        )
        if component.name == LIPID:
            mapped, landmarks = lines.under(component.vertices)
            self._caps.append(np.full(len(volumes), np.nan))
            np.fmin.at(self._caps[-1], landmarks, component.lumen_distance[mapped])
            self.cap_limit = cap_limit(component)

    def row(self, region: Mask, wall_volume: float) -> dict[str, float]:
        """Under some landmarks (N,): each component's mm³ and % of that wall, and the thinnest cap in mm."""
        row = {}
        for part in self._parts:
            row[part.volume_name] = volume = float(self._volumes[part.name][region].sum())
            row[part.share_name] = min(100 * volume / wall_volume, 100) if wall_volume > 0 else np.nan
        least = [np.nanmin(caps[region]) for caps in self._caps if np.isfinite(caps[region]).any()]
        if least:
            row[CAP] = float(np.mean(least))
        return row

    def described(self, region: Mask, wall_volume: float) -> dict[str, float | str]:
        """The `row`, and whether the voxels resolve its cap."""
        row = self.row(region, wall_volume)
        if CAP not in row:
            return dict(row)
        return {**row, CAP_RESOLVED: "yes" if row[CAP] >= self.cap_limit else "under two voxels"}
