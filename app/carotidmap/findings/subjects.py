"""One summary row for each artery, and one for each of its plaques at each visit."""

import numpy as np
import pandas as pd

from carotidmap.core.arrays import nanmean
from carotidmap.core.manifest import Artery
from carotidmap.findings.artery_result import ArteryResult, Interval
from carotidmap.findings.biomarkers import WHOLE, biomarkers, by_scan
from carotidmap.findings.composition import CAP, CAP_RESOLVED, Makeup, composition_names
from carotidmap.findings.contrasts import arm_of, default_contrast
from carotidmap.findings.identity import doubts, withheld
from carotidmap.findings.results import artery_results
from carotidmap.findings.selection import measured
from carotidmap.statistics.pointwise import combine, ratio
from carotidmap.study.model import MappedStudy

PLAQUE_COLUMNS = (
    *("subject", "side", "plaque", "visit", "place", "peak_thickness", "area", "length", "volume"),
    *(
        "change",
        "change_lower",
        "change_upper",
        "volume_change",
        "volume_change_lower",
        "volume_change_upper",
    ),
    *("status", "landmark"),
)


def quality_flags(mapped: MappedStudy, artery: Artery) -> tuple[str, ...]:
    """Every doubt about an artery's scans and their registration, in a few words each."""
    layout, keys = mapped.layout, [mapped.keys[i] for i in mapped.study.arteries[artery]]
    flags = list(doubts(mapped).get(artery, ()))
    if artery not in withheld(mapped):
        flags = [f"accepted in review: {flag}" for flag in flags]
    flags += [flag for key in keys for flag in layout.flags.get(key, ())]
    if artery in layout.registrations:
        flags.append(layout.registrations[artery].doubt)
    if artery in layout.unconfirmed and not any("ICA" in flag for flag in flags):
        flags.append("anatomy not confirmed")
    return tuple(dict.fromkeys(filter(None, flags)))


def _span_flags(mapped: MappedStudy, scans: tuple[int, ...], usual: tuple[str, ...]) -> list[str]:
    """Marks a change that starts after the study's `usual` pair of visits does, or ends before."""
    if len(scans) < 2 or len(usual) < 2:
        return []
    place, (first, last) = mapped.study.manifest.visits.index, (mapped.keys[scans[k]].visit for k in (0, -1))
    if place(first) <= place(usual[0]) and place(last) >= place(usual[1]):
        return []
    return [f"shorter span: {first} to {last}, not {' to '.join(usual)}"]


def _columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_lower": interval.lower, f"{name}_upper": interval.upper}


def _published_share(mapped: MappedStudy, scans: tuple[int, ...]) -> float:
    """% of the tested landmarks that Eq. 16 and 17 flag."""
    change = combine(measured(mapped, (scans[0], scans[-1])), np.array([[-1.0], [1.0]]))
    return float(100 * nanmean(np.where(np.isfinite(change.t), np.abs(change.value) > change.margin, np.nan)))


def subject_table(
    mapped: MappedStudy, table: pd.DataFrame | None = None, results: dict[Artery, ArteryResult] | None = None
) -> pd.DataFrame:
    """One row for each artery, over all its visits. `table` and `results` save computing them.

    wall_volume, mean_value and max_value are those of the first visit; landmark is the largest change's.
    """
    values, columns = by_scan(mapped, biomarkers(mapped) if table is None else table)
    whole = {name: values[:, k] for k, (region, name) in enumerate(columns) if region == WHOLE}
    arm, usual, rows = arm_of(mapped), default_contrast(mapped).visits, []
    for artery, result in (results or artery_results(mapped)).items():
        scans = mapped.study.arteries[artery]
        first, last, compared = scans[0], scans[-1], len(scans) > 1 and result.verdict != "withheld"
        areas = mapped.maps.areas[[first, last]].astype(float).mean(0)
        focal = result.focal[0] if result.focal else None
        volume = Interval()
        if compared:  # the volume errs as the mean thickness does
            volumes, means = whole["wall_volume"][[first, last]], whole["mean_value"][[first, last]]
            per_mm = ratio(volumes.sum(), means.sum()) if mapped.measure.has_repeats else np.nan
            step, margin = (
                volumes[1] - volumes[0],
                per_mm * (result.mean_change.upper - result.mean_change.value),
            )
            volume = Interval(step, step - margin, step + margin)
        rows.append(
            {
                **artery._asdict(),
                "group": arm.get(artery.subject, ""),
                "earlier": mapped.keys[first].visit,
                "later": mapped.keys[last].visit if len(scans) > 1 else "",
                "verdict": result.verdict,
                **_columns("largest_change", result.largest_change),
                "largest_place": focal.place if focal else "Throughout" if result.diffuse_significant else "",
                "landmark": focal.landmark if focal else -1,
                "significant_area": areas[result.significant].sum()
                if np.isfinite(result.se).any()
                else np.nan,
                "detectable": result.smallest_detectable,
                **_columns("trend", result.trend),
                **{name: whole[name][first] for name in ("wall_volume", "mean_value", "max_value")},
                **_columns("wall_volume_change", volume),
                **_columns("mean_change", result.mean_change),
                "published_share": _published_share(mapped, scans) if compared else np.nan,
                "sentence": result.sentence,
                "flags": "; ".join([*_span_flags(mapped, scans, usual), *quality_flags(mapped, artery)]),
            }
        )
    return pd.DataFrame(rows)


def plaque_table(mapped: MappedStudy, results: dict[Artery, ArteryResult]) -> pd.DataFrame:
    """One row for each plaque and visit. The last visit's row has the change since the first."""
    rows, names = [], composition_names(mapped)
    for artery, result in results.items():
        makeups = {scan: Makeup(mapped, scan) for scan in result.scans if names and result.plaques}
        for number, plaque in enumerate(result.plaques, 1):
            # A plaque's volume is of what all its visits measured, and so are its components'.
            measured_at = np.isfinite(mapped.maps.thickness[list(result.scans)]) & result.plaque_mask(number)
            alike = measured_at[measured_at.any(1)].all(0) & result.plaque_mask(number)
            for visit, scan in enumerate(result.scans):
                last = 0 < visit == len(result.scans) - 1
                rows.append(
                    {
                        **artery._asdict(),
                        "plaque": number,
                        "visit": mapped.keys[scan].visit,
                        "place": plaque.place,
                        "peak_thickness": plaque.peak[visit],
                        **{name: getattr(plaque, name)[visit] for name in ("area", "length", "volume")},
                        **_columns("change", plaque.change if last else Interval()),
                        **_columns("volume_change", plaque.volume_change if last else Interval()),
                        "status": plaque.status if last else "",
                        "landmark": plaque.landmark,
                    }
                )
                if makeups and np.isfinite(plaque.volume[visit]):
                    rows[-1] |= makeups[scan].described(alike, plaque.volume[visit])
    return pd.DataFrame(rows, columns=[*PLAQUE_COLUMNS, *names, *([CAP_RESOLVED] if CAP in names else [])])
