"""Single numbers for each scan and region."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.manifest import Artery
from carotidmap.core.surface import THICKNESS, sample
from carotidmap.core.template import WHOLE as WHOLE
from carotidmap.findings.composition import Makeup, components_of, composition_names
from carotidmap.findings.contrasts import arm_of
from carotidmap.findings.selection import measured, shared_volumes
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
"""Those of every study. `biomarker_names` adds those of its components."""
Row = dict[str, float]


class Extent:
    """The part of one artery that all its visits share."""

    def __init__(self, mapped: MappedStudy, artery: Artery) -> None:
        self.mapped, self.scans = mapped, mapped.study.arteries[artery]
        self.shared: Mask = mapped.maps.areas[list(self.scans)].min(0) > 0
        if mapped.settings.measure is not None:
            self.shared &= np.isfinite(measured(mapped, self.scans).value).all(0)
        self._own = mapped.kind.own_biomarkers(mapped, self.scans, self.shared) if self.shared.any() else None
        self._known_volumes: dict[int, Floats] = {}
        self._makeups: dict[int, Makeup] = {}

    @cached_property
    def has_own_volume(self) -> bool:
        """Whether the wall volume of a standard region comes from the scans, and not from the landmarks."""
        return bool(self._own and "wall_volume" in self._own(self.scans[0], self.shared, WHOLE, 0))

    def _volumes(self, scan: int) -> Floats:
        """(N,) mm³ under each landmark."""
        template, maps = self.mapped.template, self.mapped.maps
        if not template.has_area or np.isnan(maps.inner[scan]).all():
            return np.full(len(template.points), np.nan)
        if scan not in self._known_volumes:
            self._known_volumes[scan] = shared_volumes(self.mapped, scan)
        return self._known_volumes[scan]

    def _makeup(self, scan: int) -> Makeup:
        if scan not in self._makeups:
            self._makeups[scan] = Makeup(self.mapped, scan)
        return self._makeups[scan]

    def _traced_thickness(self, scan: int, repeat: int) -> Floats:
        """(N,) the thickness of one tracing alone."""
        mapped, template = self.mapped, self.mapped.template
        surface = mapped.layout.surfaces[scan]
        if surface.repeats is None:
            return mapped.maps.thickness[scan]
        places = template.points + mapped.correspondence.displacement[scan]
        pixels = template.to_chart(places[None], template.grid.landmarks)[0][0]
        outer, inner = sample(surface.repeats[..., repeat - 1], surface.own_pixels(pixels)).T
        return np.maximum(mapped.maps.thickness[scan] + inner - outer, 0)

    def rows(
        self, scan: int, regions: dict[str, Mask], repeat: int = 0, within: dict[str, Mask] | None = None
    ) -> Iterator[Row]:
        """The biomarkers of each region, for the mean boundaries or for one tracing (1, 2, ...).

        `within` cuts each region to a part of it.
        """
        mapped, plaque = self.mapped, self.mapped.kind.plaque_thickness
        thickness = self._traced_thickness(scan, repeat) if repeat else mapped.maps.thickness[scan]
        values = thickness if mapped.settings.measure == THICKNESS else measured(mapped, (scan,)).value[0]
        standard, names = standard_regions(mapped), biomarker_names(mapped)
        for name, region in regions.items():
            at = (within[name] if within else region) & self.shared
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
                        row["wall_volume"] = self._volumes(scan)[at].sum()
                    if components_of(mapped):
                        row |= self._makeup(scan).row(at, row["wall_volume"])
            yield dict.fromkeys(names, np.nan) | row


def biomarker_names(mapped: MappedStudy) -> tuple[str, ...]:
    """The columns of a study's `biomarkers` that hold one."""
    return (*BIOMARKERS, *composition_names(mapped))


def standard_regions(mapped: MappedStudy) -> dict[str, Mask]:
    """The whole map, then the template's own parts."""
    return {WHOLE: np.ones(len(mapped.template.points), bool), **mapped.template.regions}


def scan_labels(mapped: MappedStudy) -> list[dict[str, str]]:
    """The columns that name each scan in a table: subject, side, visit and group."""
    arm = arm_of(mapped)
    return [key._asdict() | {"group": arm.get(key.subject, "")} for key in mapped.keys]


def extents_of(mapped: MappedStudy) -> dict[Artery, Extent]:
    return {artery: Extent(mapped, artery) for artery in mapped.study.arteries}


def biomarkers(mapped: MappedStudy, regions: dict[str, Mask] | None = None) -> pd.DataFrame:
    """One row for each scan and region: subject, side, visit, group, region, each biomarker, and area.

    Each artery is measured over the extent that its own visits share.

    Args:
        mapped: An analysis, or a mapped study.
        regions: Landmark masks (N,) by name; by default the whole map and the template's own parts.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> bulb = cm.biomarkers(result, {"Bulb": abs(result.template.points[:, 1]) < 5})
        >>> len(bulb["wall_volume"])
        4
    """
    return own_values(mapped, extents_of(mapped), regions or standard_regions(mapped))


def own_values(mapped: MappedStudy, extents: dict[Artery, Extent], regions: dict[str, Mask]) -> pd.DataFrame:
    """The `biomarkers` table, for a caller that has other uses for the `extents`."""
    labels = scan_labels(mapped)
    return pd.DataFrame(
        labels[scan] | {"region": name} | row
        for extent in extents.values()
        for scan in extent.scans
        for name, row in zip(regions, extent.rows(scan, regions), strict=True)
    )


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
