"""Biomarkers over the same part of the map in everyone, so that a shorter scan never reads as less wall.

Nothing here looks at anyone's arm.
"""

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Mask, nanmean
from carotidmap.core.manifest import Artery
from carotidmap.core.text import first_few
from carotidmap.findings.biomarkers import WHOLE, Extent, biomarker_names, scan_labels, standard_regions
from carotidmap.findings.people import in_doubt
from carotidmap.statistics.pointwise import ratio, weighted_mean
from carotidmap.study.model import MappedStudy

MAY_FALL_SHORT = 0.15
"""The share of people who may miss a landmark of the common extent. It is less than the smaller of arms
of 1 to 5, and from four people up it is at least one person."""
LEAST_COVERAGE = 0.5
"""An artery that reaches less of a region's common extent has no value there."""
FULL_COVERAGE = 0.99
REFERENCES = 8
"""Full-length arteries on which the effect of a shorter extent is measured."""


def common_extents(
    mapped: MappedStudy, extents: dict[Artery, Extent], regions: dict[str, Mask]
) -> dict[str, Mask]:
    """The part (N,) of each region that nearly everyone reaches at all their visits.

    A named region that lies mostly beyond that was chosen on purpose. It keeps what half the people reach.
    """
    people, doubted = dict[str, list[Mask]](), in_doubt(mapped)
    for artery, extent in extents.items():
        if extent.shared.any() and artery not in doubted:
            people.setdefault(artery.subject, []).append(extent.shared)
    lacking = sum((1 - np.mean(sides, 0) for sides in people.values()), np.zeros(len(mapped.template.points)))
    allowed = max(int(MAY_FALL_SHORT * len(people)), 1) if len(people) >= 4 else 0
    # A landmark at a scan's very edge stands for half the usual area, so its neighbours have to be there too.
    links = mapped.template.adjacency
    lacking = np.maximum(lacking, np.maximum.reduceat(lacking[links.indices], links.indptr[:-1]))
    standard, found = standard_regions(mapped), {}
    for name, region in regions.items():
        found[name], by_half = region & (lacking <= allowed), region & (lacking <= len(people) / 2)
        if name not in standard and found[name].sum() < LEAST_COVERAGE * by_half.sum():
            found[name] = by_half
    return found


def endpoint_values(
    mapped: MappedStudy, extents: dict[Artery, Extent], regions: dict[str, Mask]
) -> pd.DataFrame:
    """A `biomarkers` table over each region's common extent, with the `coverage` of it in %.

    The few arteries that fall short of it are measured where they reach. To that is added what full-length
    arteries lose, on average and at the same visit, by being cut to the same part.
    """
    names, common, labels = (
        biomarker_names(mapped),
        common_extents(mapped, extents, regions),
        scan_labels(mapped),
    )
    weights = np.array(list(common.values())) * mapped.maps.mean_areas
    coverage = {artery: ratio(weights @ extent.shared, weights.sum(1)) for artery, extent in extents.items()}
    references, rows, doubted = {}, [], in_doubt(mapped)
    for k, name in enumerate(regions):
        reach = {artery: each[k] for artery, each in coverage.items() if artery not in doubted}
        references[name] = _references(extents, reach, common[name])
    for artery, extent in extents.items():
        losses = {
            name: _losses(extent, references[name], name, regions[name], common[name])
            for name, share in zip(regions, coverage[artery], strict=True)
            if LEAST_COVERAGE <= share < FULL_COVERAGE
        }
        for scan in extent.scans:
            found = zip(regions, coverage[artery], extent.rows(scan, regions, within=common), strict=True)
            for name, share, row in found:
                if not share >= LEAST_COVERAGE:
                    row |= dict.fromkeys(names, np.nan)
                elif name in losses:
                    loss = losses[name].get(mapped.keys[scan].visit, losses[name][None])
                    row |= {each: row[each] + amount for each, amount in zip(names, loss, strict=True)}
                rows.append(labels[scan] | {"region": name} | row | {"coverage": 100 * share})
    return pd.DataFrame(rows)


def extent_notices(table: pd.DataFrame) -> list[str]:
    """Names the arteries of an `endpoint_values` table that are too short for a region's endpoints."""
    short = table[table["coverage"] < 100 * LEAST_COVERAGE].drop_duplicates(["region", "subject", "side"])
    return [
        f"Left out of the endpoints of {'the whole map' if region == WHOLE else region} (under half of "
        f"its common extent was scanned): {first_few(list(map(Artery, rows['subject'], rows['side'])), 5)}."
        for region, rows in short.groupby("region", sort=False)
    ]


def _references(extents: dict[Artery, Extent], coverage: dict[Artery, float], common: Mask) -> list[Extent]:
    """Arteries that reach the most of an extent, at the most visits, spread from thinnest to thickest."""
    if not common.any() or not coverage:
        return []
    enough = min(FULL_COVERAGE, float(np.median(list(coverage.values()))))
    full = [extents[artery] for artery, share in coverage.items() if share >= max(enough, LEAST_COVERAGE)]
    visits = max((len(extent.scans) for extent in full), default=0)
    attending = [extent for extent in full if len(extent.scans) == visits]
    if 2 * len(attending) >= min(len(full), REFERENCES):
        full = attending

    def size(extent: Extent) -> tuple[float, float]:
        maps, scan = extent.mapped.maps, extent.scans[0]
        thickness = weighted_mean(maps.thickness[scan], maps.areas[scan] * common)
        return float(np.nan_to_num(thickness)), float(maps.areas[scan, common].sum())

    count = min(REFERENCES, len(full))
    ranked = sorted(full, key=size)
    return [ranked[int((k + 0.5) * len(full) / count)] for k in range(count)]


def _losses(
    short: Extent, references: list[Extent], name: str, region: Mask, common: Mask
) -> dict[str | None, Floats]:
    """What the references' biomarkers (K,) lose if cut like a short artery: by visit, and None for any."""
    mapped, names = short.mapped, biomarker_names(short.mapped)
    # The part is measured as the short artery's was: under another name, it counts as drawn by hand.
    part = name if short.has_own_volume else f"{name}, cut"
    losses: dict[str | None, list[Floats]] = {None: [np.full(len(names), np.nan)]}
    for extent in references:
        for scan in extent.scans:
            (whole,) = extent.rows(scan, {name: region}, within={name: common})
            (cut,) = extent.rows(scan, {part: region}, within={part: common & short.shared})
            for visit in (mapped.keys[scan].visit, None):
                losses.setdefault(visit, []).append(np.array([whole[each] - cut[each] for each in names]))
    return {visit: np.nan_to_num(nanmean(np.array(each))) for visit, each in losses.items()}
