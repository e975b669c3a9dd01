"""Volumes and diameters of a region of the map, taken from the slices that all visits share."""

from collections.abc import Mapping

import numpy as np

from carotidmap.carotid.biomarkers import Profile, profile
from carotidmap.carotid.mapping.hidden import LONGEST_MOUTH
from carotidmap.carotid.scan import MAIN, CarotidScan
from carotidmap.core.arrays import Mask
from carotidmap.core.motions import transform
from carotidmap.core.surface import Maps
from carotidmap.core.template import WHOLE, Template

EDGE = 0.5
"""mm at each end of a region in which a missing value is the scan's own ragged end."""


class SliceBiomarkers:
    """For one artery's `scans`, keyed by their places in `maps`, which all reach the landmarks `shared`."""

    def __init__(
        self, template: Template, scans: Mapping[int, CarotidScan], maps: Maps, shared: Mask
    ) -> None:
        self._scans, self._s = scans, template.points[:, 1]
        self._half_row = np.diff(np.unique(self._s)).min() / 2
        # Matched landmarks tell how far apart the visits' bifurcations were found.
        levels = np.array([_mean_height(scan, maps, i, shared) for i, scan in scans.items()])
        reached = (maps.areas[list(scans)] > 0).all(0)
        filled_in = any(scan.unobserved is not None or scan.unreadable for scan in scans.values())
        self._unknown_rows = np.unique(self._s[reached & ~shared]) if filled_in else np.zeros(0)
        self._traced_alike = len({scan.has_eca for scan in scans.values()}) == 1
        self._shifts = dict(zip(scans, levels - levels.mean(), strict=True))
        self._profiles: dict[tuple[int, int], Profile] = {}
        heights = [self._profile(i, 0).heights for i in scans]
        self._bottom = max(each.min(initial=np.inf) for each in heights)
        self._top = min(each.max(initial=-np.inf) for each in heights)

    def _profile(self, scan: int, repeat: int) -> Profile:
        if (scan, repeat) not in self._profiles:
            self._profiles[scan, repeat] = profile(self._scans[scan], repeat, self._shifts[scan])
        return self._profiles[scan, repeat]

    def __call__(self, scan: int, region: Mask, name: str, repeat: int) -> dict[str, float]:
        """Each row of landmarks stands for half a step either way, so that the regions sum to the whole."""
        slices, s = self._profile(scan, repeat), self._s
        low = max(s[region].min() - self._half_row, s.min(), self._bottom)
        high = min(s[region].max() + self._half_row, s.max(), self._top)
        wall, lumen = slices.volume(slices.wall, low, high), slices.volume(slices.lumen, low, high)
        found = {
            "lumen_volume": lumen,
            "wall_index": wall / (wall + lumen) if lumen > 0 else np.nan,
            "lumen_diameter": slices.narrowest(low, high),
            "stenosis": slices.stenosis(self._top) if name == WHOLE else np.nan,
        }
        if not self._traced_alike and low < 0 and high > -LONGEST_MOUTH:  # only some take in the ECA's mouth
            found["lumen_volume"] = np.nan
        # Whole slices cannot give the wall under a drawn region, nor leave out what was not observed.
        whole = not np.any((self._unknown_rows > low + EDGE) & (self._unknown_rows < high - EDGE))
        if name and whole and self._traced_alike:
            found["wall_volume"] = wall
        elif name:
            found["wall_index"] = np.nan
        return found


def _mean_height(scan: CarotidScan, maps: Maps, place: int, shared: Mask) -> float:
    """Of a scan's shared landmarks, in its own slices."""
    points = transform(scan.pose @ np.linalg.inv(maps.poses[place]), maps.shapes[place, shared])
    return float(scan.outer.in_stack(points, np.full(len(points), MAIN))[:, 2].mean())
