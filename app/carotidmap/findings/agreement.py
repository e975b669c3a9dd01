"""How well each biomarker repeats: from one scan to the next, and from one reader to another."""

from dataclasses import asdict, fields
from itertools import combinations

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, nanmean
from carotidmap.findings.biomarkers import Extent, biomarker_names, biomarkers, by_scan, standard_regions
from carotidmap.findings.contrasts import Contrast, default_contrast
from carotidmap.findings.people import gather
from carotidmap.statistics.reliability import Agreement, agreement
from carotidmap.study.model import MappedStudy

_PAIR = ["comparison", "region", "biomarker", "subject", "side", "first", "second"]


def _pairs(
    mapped: MappedStudy, comparison: str, columns: list[tuple[str, str]], scan: int, both: Floats
) -> list[tuple[object, ...]]:
    artery, known = mapped.keys[scan].artery, np.flatnonzero(np.isfinite(both).all(0))
    return [(comparison, *columns[k], *artery, *both[:, k]) for k in known]


def rescan_pairs(mapped: MappedStudy, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Each artery's biomarkers at the default contrast's two visits: the points of a Bland-Altman plot.

    Their agreement is that of rescanning only if nothing truly changed in between.
    """
    default, rows = default_contrast(mapped), []
    if default.outcome == "change":
        values, columns = by_scan(mapped, biomarkers(mapped) if table is None else table)
        name = f"Visits {' and '.join(default.visits or ('first', 'last'))}"
        for own in gather(mapped, Contrast("change", default.visits)).sides.values():
            for side in own:
                rows += _pairs(mapped, name, columns, side.scans[0], values[list(side.scans)])
    return pd.DataFrame(rows, columns=_PAIR)


def reader_pairs(mapped: MappedStudy) -> pd.DataFrame:
    """The biomarkers of each scan by each two of its readers, a reader's own repeats averaged."""
    regions, names, rows = standard_regions(mapped), biomarker_names(mapped), []
    columns = [(region, name) for region in regions for name in names]
    for artery, scans in mapped.study.arteries.items():
        readers = {i: [reader for _, reader in mapped.layout.scans[i].tracings] for i in scans}
        if not (shared := [i for i in scans if len(set(readers[i]) - {""}) > 1]):
            continue
        extent = Extent(mapped, artery)
        for scan in shared:
            traced = np.array(
                [
                    [row[name] for row in extent.rows(scan, regions, repeat + 1) for name in names]
                    for repeat in range(len(readers[scan]))
                ]
            )
            if not mapped.measure.has_repeats:
                traced[:, [name.endswith("_value") for _, name in columns]] = np.nan
            for two in combinations(sorted(set(readers[scan]) - {""}), 2):
                both = np.stack([nanmean(traced[np.array(readers[scan]) == reader]) for reader in two])
                rows += _pairs(mapped, f"Readers {' and '.join(two)}", columns, scan, both)
    return pd.DataFrame(rows, columns=_PAIR)


def agreement_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """Summarise `rescan_pairs` or `reader_pairs`: one row for each comparison, region and biomarker.

    Columns after those: pairs, bias (second minus first), lower_limit, upper_limit, cv, icc.
    """
    first, second = pairs["first"].to_numpy(float), pairs["second"].to_numpy(float)
    found = sorted(pairs.groupby(_PAIR[:3]).indices.items(), key=lambda item: item[1][0])
    rows = [(*name, *asdict(agreement(first[at], second[at])).values()) for name, at in found if len(at) > 1]
    return pd.DataFrame(rows, columns=[*_PAIR[:3], *(field.name for field in fields(Agreement))])
