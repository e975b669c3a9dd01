"""The tests and estimates for one artery: focal change, diffuse change, and its plaques."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats, Mask
from carotidmap.findings.artery_result import ArteryResult, FocalChange, Interval, blank_result
from carotidmap.findings.plaques import find_plaques
from carotidmap.findings.series import ChangeMap, Series
from carotidmap.statistics.clusters import connected
from carotidmap.statistics.focal import FOCAL_ALPHA, FocalModel
from carotidmap.statistics.focal_estimate import FocalEstimate, estimate_focal, point_sd, sum_sd
from carotidmap.statistics.map_error import Belief, borrowed
from carotidmap.statistics.pointwise import ALPHA

FEWEST_LANDMARKS = 30
"""A smaller map cannot show its own error."""
TOO_LITTLE = "The visits have too little of the surface in common to test for change."
NOTHING_SHARED = "The visits have no part of the surface in common."
DIFFUSE_Z = float(-special.ndtri((ALPHA - FOCAL_ALPHA) / 2))
"""The diffuse test has what the focal one leaves of the chance of any false finding."""
NORMAL_95 = float(-special.ndtri(ALPHA / 2))
MOST_LENDING_VISITS = 3
LOWEST_OUTLINE = 0.2
"""Of a change's height. Below it, the fitted flank is more the model's than the wall's."""


@dataclass(frozen=True, eq=False)
class OutsideError:
    """What is known of the error from outside the artery's own maps. SDs are those of a change."""

    spectra: tuple[Belief, ...] = ()  # of other arteries of the study
    local_sd: float = 0.0  # of what a scan's tracings share, less what the whole surface shares
    diffuse_sd: float = np.nan  # of what the whole surface shares; NaN leaves diffuse change untested


Job = tuple[Series, OutsideError, float | None]
"""The last is the thickness from which wall is plaque, if plaques are wanted."""


def spectrum_of(series: Series) -> Belief:
    """The spectrum of one artery's error, for others to borrow."""
    change = ChangeMap(series)
    return _model(change, change.trend).spectrum


def _model(
    change: ChangeMap, values: Floats, spectra: tuple[Belief, ...] = (), sd: float = 0.0
) -> FocalModel:
    modes = change.modes
    return FocalModel(
        modes, modes.to_cells(values), change.covariates, change.least_sd, sd, borrowed(spectra)
    )


def _between_visits(change: ChangeMap) -> tuple[Belief, ...]:
    """A middle visit's departure from the line between its neighbours is mostly error, so lends its own."""
    times, found = change.series.times, []
    variance = np.median(np.sum(change.weights**2, 0))
    for visit in range(1, min(len(times) - 1, MOST_LENDING_VISITS + 1)):
        before, now, after = times[visit - 1 : visit + 2]
        share = (now - before) / (after - before) if after > before else 0.5
        weights = np.array([share - 1, 1, -share])
        departure = weights @ change.values[visit - 1 : visit + 2] * np.sqrt(variance / (weights @ weights))
        if np.isfinite(departure).mean() > 0.9:
            found.append(_model(change, np.nan_to_num(departure, nan=np.nanmedian(departure))).spectrum)
    return tuple(found)


def _stated_sd(change: ChangeMap, outside: OutsideError) -> float:
    """The SD of a cell's change that a stated rescan SD and the repeated tracings add up to."""
    if not outside.local_sd:
        return 0.0
    tracing = sum(
        np.nanmedian(weights**2 * se[change.at] ** 2)
        for weights, se in zip(change.weights, change.series.tracing_se, strict=False)
        if np.isfinite(se[change.at]).any()
    )
    return float(np.sqrt(outside.local_sd**2 * np.median(np.sum(change.weights**2, 0)) / 2 + tracing))


def assess(job: Job) -> ArteryResult:
    """The numbers for one series. Its scans, places and words are the caller's to fill in."""
    series, outside, plaque_thickness = job
    shared = series.shared
    if len(series.values) < 2 or shared.sum() < FEWEST_LANDMARKS:
        blank = blank_result(len(shared), series.measure.unit, TOO_LITTLE if shared.any() else NOTHING_SHARED)
        return find_plaques(series, blank, plaque_thickness)
    change = ChangeMap(series)
    modes = change.modes
    model = _model(
        change, change.trend, outside.spectra + _between_visits(change), _stated_sd(change, outside)
    )
    focal = estimate_focal(model)

    whole_sd = float(np.nan_to_num(outside.diffuse_sd))
    offset_se = float(np.hypot(focal.offset_se, outside.diffuse_sd))
    score = abs(focal.offset) / offset_se / DIFFUSE_Z
    belief = float(np.nan_to_num(min(score, 1) ** 6))  # all but nothing until the offset nears significance
    offset = belief * focal.offset
    offset_margin = NORMAL_95 * np.sqrt(belief * whole_sd**2 + (1 - belief) * focal.offset**2 / 2)

    bumps = modes.to_landmarks(focal.value) if model.bumps else np.zeros(len(change.areas))
    estimate = bumps + offset + _bend(change)
    below, above = (
        np.hypot(modes.spreading @ np.abs(limit - focal.value), offset_margin)
        for limit in (focal.lower, focal.upper)
    )
    detectable = modes.spreading @ focal.detectable
    result = ArteryResult(
        scans=(),
        unit=series.measure.unit,
        verdict="",
        sentence="",
        estimate=change.spread(estimate),
        lower=change.spread(estimate - below),
        upper=change.spread(estimate + above),
        significant=shared & (score >= 1),
        se=change.spread(np.hypot(modes.spreading @ point_sd(model), whole_sd)),
        df=np.full(1, np.inf, np.float32),
        detectable=change.spread(detectable),
        smallest_detectable=float(np.median(focal.detectable)),
        diffuse=_interval(focal.offset, offset_se),
        diffuse_significant=bool(score >= 1),
        mean_change=_interval(
            series.mean_change(),
            np.hypot(sum_sd(model, modes.weights / modes.weights.sum()), outside.diffuse_sd),
        ),
        plaque_labels=np.zeros(len(shared), np.int16),
    )
    result = _with_focal_changes(result, change, model, focal, bumps)

    def sd_of_sum(weights: Floats) -> float:
        on_cells = np.bincount(modes.cells, weights[shared])
        return float(np.hypot(sum_sd(model, on_cells), whole_sd * on_cells.sum()))

    return find_plaques(series, result, plaque_thickness, lambda value, w: _interval(value, sd_of_sum(w)))


def _interval(value: float, se: float) -> Interval:
    return Interval(float(value), float(value - NORMAL_95 * se), float(value + NORMAL_95 * se))


def _bend(change: ChangeMap) -> Floats | float:
    """(M,) what the last visit less the first has beyond the straight line, where that is significant."""
    beyond = change.values[-1] - change.values[0] - change.trend
    if np.abs(beyond).max() < change.least_sd:
        return 0.0
    return change.modes.to_landmarks(estimate_focal(_model(change, beyond)).value)


def _with_focal_changes(
    result: ArteryResult, change: ChangeMap, model: FocalModel, focal: FocalEstimate, bumps: Floats
) -> ArteryResult:
    """Outline each bump at half its height, or lower if it is so tall that its flanks are significant too."""
    if not model.bumps:
        return result
    modes, adjacency = change.modes, change.series.template.adjacency
    threshold, landmarks = modes.spreading @ focal.threshold, np.flatnonzero(change.at)
    spared: Mask = np.zeros(len(change.at), bool)
    outlined, found = spared.copy(), []
    for bump in sorted(model.bumps, key=lambda bump: bump.p):
        sign, own = np.sign(bump.height), np.flatnonzero(modes.cells == bump.cell)
        centre = own[np.argmax(sign * bumps[own])]
        top = sign * bumps[centre]
        inside = change.spread(sign * bumps >= np.clip(threshold, LOWEST_OUTLINE * top, top / 2)) > 0
        members = next((m for m in connected(inside, adjacency) if landmarks[centre] in m), None)
        if members is None or top <= 0 or outlined[landmarks[centre]]:
            continue
        peak = int(members[np.argmax(sign * result.estimate[members])])
        height = result.at(peak)
        if (
            result.diffuse_significant
            and sign * result.diffuse.value < 0
            and height.lower <= 0 <= height.upper
        ):
            spared[members] = True  # no change of its own: the diffuse change did not reach here
        elif all(peak != other.landmark for other in found):
            area = change.series.mean_areas[members[~outlined[members]]].sum()
            found.append(FocalChange(peak, "", float(area), height, bump.p))
            outlined[members] = True
    return replace(
        result,
        significant=result.significant & ~spared | outlined,
        focal=tuple(sorted(found, key=lambda each: -abs(each.peak.value))),
    )
