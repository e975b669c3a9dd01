"""One summary row for each artery."""

import numpy as np
import pandas as pd

from carotidmap.core.arrays import known_mean
from carotidmap.core.manifest import Artery
from carotidmap.findings.biomarkers import WHOLE, biomarkers, by_scan
from carotidmap.findings.change import subject_change
from carotidmap.findings.contrasts import arm_of
from carotidmap.statistics.pointwise import ratio, weighted_mean
from carotidmap.study.model import MappedStudy


def quality_flags(mapped: MappedStudy, artery: Artery) -> tuple[str, ...]:
    """Every doubt about an artery's scans and their registration, in a few words each."""
    layout, keys = mapped.layout, [mapped.keys[i] for i in mapped.study.arteries[artery]]
    flags = [flag for key in keys for flag in layout.flags.get(key, ())]
    if artery in layout.registrations:
        flags.append(layout.registrations[artery].doubt)
    if artery in layout.unconfirmed and not any("ICA" in flag for flag in flags):
        flags.append("ICA not confirmed")
    return tuple(dict.fromkeys(filter(None, flags)))


def subject_table(mapped: MappedStudy, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """One row for each artery, from its first visit to its last. `table` saves computing `biomarkers`.

    wall_volume, mean_value and max_value are those of the first visit; landmark is the largest change's.
    """
    values, columns = by_scan(mapped, biomarkers(mapped) if table is None else table)
    whole = {name: values[:, k] for k, (region, name) in enumerate(columns) if region == WHOLE}
    arm, rows = arm_of(mapped), []
    for artery, scans in mapped.study.arteries.items():
        result, first, last = subject_change(mapped, artery), scans[0], scans[-1]
        areas, peak = known_mean(mapped.maps.areas[[first, last]].astype(float)), result.largest
        volumes, tested = whole["wall_volume"], np.isfinite(result.p_published)
        rows.append(
            {
                **artery._asdict(),
                "group": arm.get(artery.subject, ""),
                "earlier": mapped.keys[first].visit,
                "later": mapped.keys[last].visit if result.scans else "",
                **{name: whole[name][first] for name in ("wall_volume", "mean_value", "max_value")},
                "wall_volume_change": volumes[last] - volumes[first] if result.scans else np.nan,
                "mean_change": float(weighted_mean(result.change, areas)),
                "largest_change": np.nan if peak is None else result.change[peak],
                "largest_place": "" if peak is None else mapped.template.describe(peak),
                "landmark": -1 if peak is None else peak,
                "significant_area": areas[result.significant].sum()
                if np.isfinite(result.p).any()
                else np.nan,
                "published_share": float(100 * ratio(result.published.sum(), tested.sum())),
                "flags": "; ".join(quality_flags(mapped, artery)),
            }
        )
    return pd.DataFrame(rows)
