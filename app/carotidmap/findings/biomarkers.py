"""Single numbers for each scan and region."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.manifest import Artery
from carotidmap.core.measures import Measure
from carotidmap.core.surface import THICKNESS, sample
from carotidmap.core.template import WHOLE as WHOLE
from carotidmap.findings.contrasts import arm_of
from carotidmap.findings.selection import measured
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.study.model import MappedStudy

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
"""Those of every study. `biomarker_names` adds the volumes of its components."""
Row = dict[str, float]


class Extent:
    """The part of one artery that all its visits share."""

    def __init__(self, mapped: MappedStudy, artery: Artery) -> None:
        self.mapped, self.scans = mapped, mapped.study.arteries[artery]
        self.shared: Mask = mapped.maps.areas[list(self.scans)].min(0) > 0
        if mapped.settings.measure is not None:
            self.shared &= np.isfinite(measured(mapped, self.scans).value).all(0)
        self._own = mapped.kind.own_biomarkers(mapped, self.scans, self.shared) if self.shared.any() else None

    def _volumes(self, scan: int) -> Floats:
        """(N,) mm³ under each landmark."""
        template, maps = self.mapped.template, self.mapped.maps
        if not template.has_area or np.isnan(maps.inner[scan]).all():
            return np.full(len(template.points), np.nan)
        return template.volumes(maps.shapes[scan], maps.inner[scan])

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
        mapped, plaque = self.mapped, self.mapped.kind.plaque_thickness
        thickness = self._traced_thickness(scan, repeat) if repeat else mapped.maps.thickness[scan]
        values = thickness if mapped.settings.measure == THICKNESS else measured(mapped, (scan,)).value[0]
        standard, volumes = standard_regions(mapped), cache(partial(self._volumes, scan))
        for name, region in regions.items():
            at = region & self.shared
            areas = mapped.maps.areas[scan, at].astype(float)
            row: Row = {"area": areas.sum()}
            if at.any():
                row["mean_value"] = float(weighted_mean(values[at], areas))
                row["max_value"] = float(np.fmax.reduce(values[at]))
                if plaque is not None and np.isfinite(thickness[at]).any():
                    row["plaque_area"] = areas[thickness[at] > plaque].sum()
                if self._own:
                    is_standard = name in standard and np.array_equal(region, standard[name])
                    row |= self._own(scan, at, name if is_standard else "", repeat)
                if not repeat:  # the thickness lines are those of the mean boundaries
                    if "wall_volume" not in row:
                        row["wall_volume"] = volumes()[at].sum()
                    for part in _components(mapped):
                        share = mapped.maps.values[part.name][scan, at] / np.maximum(thickness[at], 1e-6)
                        if part.volume_name not in row and np.isfinite(share).any():
                            row[part.volume_name] = np.nansum(share * volumes()[at])
            yield dict.fromkeys(biomarker_names(mapped), np.nan) | row


def _components(mapped: MappedStudy) -> list[Measure]:
    return [measure for measure in mapped.measures if measure.is_component]


def biomarker_names(mapped: MappedStudy) -> tuple[str, ...]:
    """The columns of a study's `biomarkers` that hold one."""
    return (*BIOMARKERS, *(part.volume_name for part in _components(mapped)))


def standard_regions(mapped: MappedStudy) -> dict[str, Mask]:
    """The whole map, then the template's own parts."""
    return {WHOLE: np.ones(len(mapped.template.points), bool), **mapped.template.regions}


def biomarkers(mapped: MappedStudy, regions: dict[str, Mask] | None = None) -> pd.DataFrame:
    """One row for each scan and region: subject, side, visit, group, region, each biomarker, and area.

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
    names = biomarker_names(mapped)
    values = table[list(names)].to_numpy(float)[rows]
    return values.reshape(len(mapped.keys), -1), [(region, name) for region in regions for name in names]
