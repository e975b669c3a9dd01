"""Single numbers for each scan and region."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from carotidmap.carotid.biomarkers import Profile, profile
from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.manifest import Artery
from carotidmap.core.motions import transform
from carotidmap.core.surface import THICKNESS, sample
from carotidmap.findings.contrasts import arm_of
from carotidmap.findings.quantities import PLAQUE_THICKNESS
from carotidmap.findings.selection import measured
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.study.model import MappedStudy

WHOLE = "Whole"
BIOMARKERS = (
    "wall_volume",
    "lumen_volume",
    "mean_value",
    "max_value",
    "plaque_area",
    "wall_index",
    "lumen_diameter",
    "stenosis",
)
Row = dict[str, float]


class Extent:
    """The part of one artery that all its visits share, in landmarks and in slices."""

    def __init__(self, mapped: MappedStudy, artery: Artery) -> None:
        self.mapped, self.scans = mapped, mapped.study.arteries[artery]
        self.shared = (mapped.maps.areas[list(self.scans)] > 0).all(0)
        if mapped.settings.measure is not None:
            self.shared &= np.isfinite(measured(mapped, self.scans).value).all(0)
        self.sliced = mapped.study.manifest.kind == "carotid" and bool(self.shared.any())
        if self.sliced:
            # Matched landmarks tell how far apart the visits' bifurcations were found.
            levels = np.array([self._heights(i).mean() for i in self.scans])
            self._shifts = dict(zip(self.scans, levels - levels.mean(), strict=True))
            self._profiles = {i: profile(mapped.layout.scans[i], 0, self._shifts[i]) for i in self.scans}
            self._bottom = max(p.heights.min(initial=np.inf) for p in self._profiles.values())
            self._top = min(p.heights.max(initial=-np.inf) for p in self._profiles.values())

    def _heights(self, scan: int) -> Floats:
        to_slices = self.mapped.layout.scans[scan].pose @ np.linalg.inv(self.mapped.maps.poses[scan])
        return transform(to_slices, self.mapped.maps.shapes[scan, self.shared])[:, 2]

    def _from_slices(self, slices: Profile, region: Mask, whole: bool) -> Row:
        """Each row of landmarks stands for half a step either way, so that the regions sum to the whole."""
        s = self.mapped.template.points[:, 1]
        half = np.diff(np.unique(s)).min() / 2
        low = max(s[region].min() - half, s.min(), self._bottom)
        high = min(s[region].max() + half, s.max(), self._top)
        wall, lumen = slices.volume(slices.wall, low, high), slices.volume(slices.lumen, low, high)
        return {
            "wall_volume": wall,
            "lumen_volume": lumen,
            "wall_index": wall / (wall + lumen) if lumen > 0 else np.nan,
            "lumen_diameter": slices.narrowest(low, high),
            "stenosis": slices.stenosis(self._top) if whole else np.nan,
        }

    def _volumes(self, scan: int) -> Floats:
        """(N,) mm³ under each landmark: prisms between the surfaces, for which Simpson's rule is exact."""
        template, maps = self.mapped.template, self.mapped.maps
        if template.grid.cells.shape[1] != 3 or np.isnan(maps.inner[scan]).all():
            return np.full(len(template.points), np.nan)
        outer, inner = maps.shapes[scan][template.grid.cells], maps.inner[scan][template.grid.cells]
        layers = np.stack([outer, (outer + inner) / 2, inner])
        spans = np.cross(layers[:, :, 1] - layers[:, :, 0], layers[:, :, 2] - layers[:, :, 0]) / 2
        prisms = np.einsum("l,lfi,fi->f", np.array([1, 4, 1]) / 6, spans, (outer - inner).mean(1))
        return np.abs(template.to_landmarks(np.nan_to_num(prisms)))

    def _traced_thickness(self, scan: int, repeat: int) -> Floats:
        """(N,) the thickness of one tracing alone."""
        mapped, template = self.mapped, self.mapped.template
        repeats = mapped.layout.surfaces[scan].repeats
        if repeats is None:
            return mapped.maps.thickness[scan]
        places = template.points + mapped.correspondence.displacement[scan]
        pixels = template.to_chart(places[None], template.grid.landmarks)[0][0]
        outer, inner = sample(repeats[..., repeat - 1], pixels).T
        return np.maximum(mapped.maps.thickness[scan] + inner - outer, 0)

    def rows(self, scan: int, regions: dict[str, Mask], repeat: int = 0) -> Iterator[Row]:
        """The biomarkers of each region, for the mean boundaries or for one tracing (1, 2, ...)."""
        mapped = self.mapped
        thickness = self._traced_thickness(scan, repeat) if repeat else mapped.maps.thickness[scan]
        values = thickness if mapped.settings.measure == THICKNESS else measured(mapped, (scan,)).value[0]
        shadowed = self.sliced and any(mapped.layout.scans[i].unreadable for i in self.scans)
        if self.sliced:
            slices = self._profiles[scan]
            if repeat:
                slices = profile(mapped.layout.scans[scan], repeat, self._shifts[scan])
        standard = standard_regions(mapped)
        for name, region in regions.items():
            at, all_round = region & self.shared, name in standard and np.array_equal(region, standard[name])
            areas = mapped.maps.areas[scan, at].astype(float)
            row = dict.fromkeys(BIOMARKERS, np.nan) | {"area": areas.sum()}
            if at.any():
                row["mean_value"] = float(weighted_mean(values[at], areas))
                row["max_value"] = float(np.fmax.reduce(values[at]))
                if self.sliced:
                    row |= self._from_slices(slices, at, all_round and name == WHOLE)
                    if np.isfinite(thickness[at]).any():
                        row["plaque_area"] = areas[thickness[at] > PLAQUE_THICKNESS].sum()
                if not self.sliced or shadowed or not all_round:
                    row["wall_volume"] = np.nan if repeat else self._volumes(scan)[at].sum()
            yield row


def standard_regions(mapped: MappedStudy) -> dict[str, Mask]:
    """The whole map, then the template's own parts."""
    return {WHOLE: np.ones(len(mapped.template.points), bool), **mapped.template.regions}


def biomarkers(mapped: MappedStudy, regions: dict[str, Mask] | None = None) -> pd.DataFrame:
    """One row for each scan and region: subject, side, visit, group, region, the `BIOMARKERS`, and area.

    `regions` are named landmark masks (N,), such as one drawn on the map; by default `standard_regions`.
    """
    regions, arm, rows = regions or standard_regions(mapped), arm_of(mapped), []
    for artery in mapped.study.arteries:
        extent = Extent(mapped, artery)
        for scan in extent.scans:
            labels = mapped.keys[scan]._asdict() | {"group": arm.get(artery.subject, "")}
            found = zip(regions, extent.rows(scan, regions), strict=True)
            rows += [labels | {"region": name} | row for name, row in found]
    return pd.DataFrame(rows)


def by_scan(mapped: MappedStudy, table: pd.DataFrame) -> tuple[Floats, list[tuple[str, str]]]:
    """A `biomarkers` table as values (S, K) in the order of `keys`, and each column's (region, biomarker)."""
    labels = [table[name].tolist() for name in ("subject", "side", "visit", "region")]
    row_of, regions = (
        {label: i for i, label in enumerate(zip(*labels, strict=True))},
        dict.fromkeys(labels[3]),
    )
    rows = [row_of[*key, region] for key in mapped.keys for region in regions]
    values = table[list(BIOMARKERS)].to_numpy(float)[rows]
    return values.reshape(len(mapped.keys), -1), [(region, name) for region in regions for name in BIOMARKERS]
