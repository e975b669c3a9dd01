"""Plaques as objects: areas of wall at least as thick as the study's kind says, through the visits.

All visits share their landmarks, so one outline holds a plaque at all of them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from carotidmap.core.arrays import Floats, Ints, nanmean
from carotidmap.findings.artery_result import ArteryResult, Interval, Plaque
from carotidmap.findings.series import Series
from carotidmap.statistics.clusters import connected

SMOOTHING = 0.45
"""mm: the SD of a light blur, so that one slipped contour neither makes a plaque nor sets its peak."""
LEAST_AREA = 5.0
"""mm². A smaller area is not counted as a plaque."""
LEAST_SHARE = 0.25
"""Of a plaque. If a change that peaks elsewhere covers less, it is not that plaque's change."""
MEASURED_SHARE = 0.5
"""A visit that measured less of a plaque than this, beside the visit that measured most, gives it no size."""

SumInterval = Callable[[float, Floats], Interval]
"""The interval of a measured Σ weights × change, from that sum and its weights (N,)."""


def find_plaques(
    series: Series, result: ArteryResult, thickness: float | None, interval: SumInterval | None = None
) -> ArteryResult:
    """The result with its plaques; with none if `thickness` is None."""
    if thickness is None:
        return result
    values = _smoothed(series)
    # Noise alone lifts a wall over the line at one visit, so an outline needs the visits' mean to be over it,
    # or what that mean and the estimated change give for the first visit or the last.
    peak = nanmean(values) + np.abs(np.nan_to_num(result.estimate)) / 2
    areas = np.max(series.areas, 0)
    outlines = [
        members
        for members in connected(peak >= thickness, series.template.adjacency)
        if areas[members].sum() >= LEAST_AREA
    ]
    outlines.sort(key=lambda members: -peak[members].max())
    labels = np.zeros(len(peak), np.int16)
    for number, members in enumerate(outlines, 1):
        labels[members] = number
    volumes = [
        series.template.volumes(outer, inner, labels > 0)
        for outer, inner in zip(series.outer, series.inner, strict=True)
    ]
    plaques = tuple(
        _describe(series, result, members, values, np.array(volumes), thickness, interval)
        for members in outlines
    )
    return replace(result, plaques=plaques, plaque_labels=labels)


def _smoothed(series: Series) -> Floats:
    """(V, N) by steps of diffusion between neighbouring landmarks."""
    values = np.array(series.values).T
    known, typical = (
        np.isfinite(values),
        np.median(series.areas[0][series.areas[0] > 0] if series.areas[0].any() else 1),
    )
    links = (series.template.adjacency + sparse.eye_array(len(values), dtype=bool)).astype(np.float32)
    values, counts = np.nan_to_num(values), np.maximum(links @ known.astype(np.float32), 1)
    for _ in range(int(2 * SMOOTHING**2 / typical)):  # a step adds a variance of half a landmark's area
        values = np.where(known, (links @ values) / counts, 0)
    return np.where(known, values, np.nan).T


def _describe(
    series: Series,
    result: ArteryResult,
    members: Ints,
    values: Floats,
    volumes: Floats,
    thickness: float,
    interval: SumInterval | None,
) -> Plaque:
    own = values[:, members]
    landmark = int(members[np.fmax.reduce(own).argmax()])
    counts = np.isfinite(own).sum(1)
    seen = counts >= MEASURED_SHARE * counts.max()
    known = np.isfinite(values[seen])
    missed = known.any(0) & ~known.all(0)  # that would read as change, as would the part-cells at its edge
    alike = members[known.all(0)[members] & ~(series.template.adjacency @ missed)[members].astype(bool)]
    seen &= len(alike) > 0
    above = [alike[each >= thickness] for each in values[:, alike]]
    area = np.array([areas[at].sum() for areas, at in zip(series.areas, above, strict=True)])
    length = np.array(
        [series.template.length(shape, at) for shape, at in zip(series.outer, above, strict=True)]
    )
    volume = np.where(seen, volumes[:, alike].sum(1), np.nan)
    peak = np.fmax.reduce(values[:, alike], 1, initial=np.nan)

    significant = members[result.significant[members]]
    holds_peak = np.isin([each.landmark for each in result.focal], members).any()
    if not holds_peak and len(significant) < LEAST_SHARE * len(members):
        significant = significant[:0]
    most = significant[np.abs(result.estimate[significant]).argmax()] if len(significant) else landmark
    change, volume_change = result.at(int(most)), Interval()
    if interval and np.isfinite(volume[-1] - volume[0]):
        weights = np.zeros(values.shape[1])
        weights[alike] = volumes[[0, -1]][:, alike].sum(0) / np.maximum(values[[0, -1]][:, alike].sum(0), 0.1)
        volume_change = interval(volume[-1] - volume[0], weights)
    status = "no change found" if np.isfinite(change.value) else ""
    if len(significant):
        status = "thinned" if change.value < 0 else "new" if area[0] < LEAST_AREA else "thickened"
    return Plaque(
        landmark=landmark,
        place="",
        peak=tuple(np.where(seen, peak, np.nan).astype(float).tolist()),
        area=tuple(np.where(seen, area, np.nan).tolist()),
        length=tuple(np.where(seen, length, np.nan).tolist()),
        volume=tuple(volume.tolist()),
        change=change,
        volume_change=volume_change,
        status=status,
    )
