"""The tests and estimates for one artery: focal change, diffuse change, and its plaques."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from carotidmap.core.arrays import Floats, Mask, robust_sd
from carotidmap.findings.artery_result import ArteryResult, FocalChange, Interval, blank_result
from carotidmap.findings.plaques import find_plaques
from carotidmap.findings.series import ChangeMap, Series
from carotidmap.statistics.clusters import connected
from carotidmap.statistics.focal import IRREGULARITY, FocalSearch, rough_fit, search_focal
from carotidmap.statistics.focal_estimate import FocalEstimate, estimate_focal, point_sd, sum_sd
from carotidmap.statistics.map_error import Belief, borrowed
from carotidmap.statistics.map_model import DIFFUSE_Z, MapModel
from carotidmap.statistics.pointwise import ALPHA
from carotidmap.statistics.surface_modes import SurfaceModes

FEWEST_LANDMARKS = 30
"""A smaller map cannot show its own error."""
TOO_LITTLE = "The visits have too little of the surface in common to test for change."
NOTHING_SHARED = "The visits have no part of the surface in common."
NORMAL_95 = float(-special.ndtri(ALPHA / 2))
MOST_LENDING_VISITS = 3
WORST_WITNESS = 1.6
"""If the boundaries' displacement scatters this many times more than thickness, posture was not undone."""
TOWERING = 5.0
"""SDs of the error, above which the estimate starts to follow the measured map."""
STEEP_SIDES = 0.11
"""Of a change's height: the SD that comes from the slant of the measuring lines on its sides."""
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


def spectrum_of(series: Series) -> tuple[Belief, SurfaceModes]:
    """The spectrum of one artery's error, for others to borrow, and its modes, for its own test."""
    change = ChangeMap(series)
    return rough_fit(_alone(change, change.trend)).spectrum, change.modes


def _alone(change: ChangeMap, values: Floats) -> MapModel:
    return MapModel(change.modes, change.modes.to_cells(values), change.foreknown)


def _search(change: ChangeMap, outside: OutsideError, has_plaques: bool) -> FocalSearch:
    """The search of the trend, with all that it can borrow."""
    values, shifts = change.modes.to_cells(change.trend), change.displacement()
    spectra, witness = outside.spectra + _between_visits(change), None
    if shifts is not None and robust_sd(shifts) <= WORST_WITNESS * max(
        robust_sd(values), change.foreknown.least_sd
    ):
        witness = rough_fit(MapModel(change.modes, shifts, change.foreknown))
        spectra += (witness.spectrum,)
    model = MapModel(
        change.modes,
        values,
        change.foreknown,
        prior=borrowed(spectra),
        stated_sd=_stated_sd(change, outside),
        offset_sd=outside.diffuse_sd,
    )
    return search_focal(model, witness, change.credit() if has_plaques else 1.0)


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
            filled = np.nan_to_num(departure, nan=np.nanmedian(departure))
            found.append(rough_fit(_alone(change, filled)).spectrum)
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
    search = _search(change, outside, plaque_thickness is not None)
    model = search.model
    focal, (diffuse, diffuse_se) = estimate_focal(search), model.offset_estimate()

    whole_sd = float(np.nan_to_num(outside.diffuse_sd))
    nearness = 1.0 if model.diffuse else np.nan_to_num(min(abs(diffuse) / diffuse_se / DIFFUSE_Z, 1))
    belief = nearness**4  # all but nothing until the offset nears significance
    offset = belief * diffuse
    offset_margin = NORMAL_95 * np.sqrt(
        belief * np.nan_to_num(diffuse_se) ** 2 + (1 - belief) * diffuse**2 / 4
    )

    bumps, point_se = modes.to_landmarks(focal.value), modes.spreading @ point_sd(model)
    # A change that towers over the error has a shape of its own, which the measured map shows best.
    detail = IRREGULARITY * np.maximum(np.abs(bumps) - TOWERING * point_se, 0)
    measured = detail**2 / (detail**2 + point_se**2)
    estimate = bumps + offset + measured * (change.trend - bumps - offset) + _bend(change)
    below, above = (
        np.sqrt(
            (modes.spreading @ (limit - focal.value)) ** 2
            + offset_margin**2
            + (NORMAL_95 * STEEP_SIDES * bumps) ** 2
            + measured * (NORMAL_95 * point_se) ** 2
        )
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
        significant=shared & model.diffuse,
        se=change.spread(np.hypot(point_se, whole_sd)),
        df=np.full(1, np.inf, np.float32),
        detectable=change.spread(detectable),
        smallest_detectable=float(np.median(focal.detectable)),
        diffuse=_interval(diffuse, diffuse_se),
        diffuse_significant=model.diffuse,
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
    weights = -change.weights
    weights[[0, -1]] += [[-1], [1]]
    size = np.sqrt(np.median(np.sum(weights**2, 0)) / 2)  # of its error, against that of a plain difference
    if size < 0.05:
        return 0.0
    beyond = np.nansum(weights * change.values, 0) / size
    return size * change.modes.to_landmarks(estimate_focal(search_focal(_alone(change, beyond))).value)


def _with_focal_changes(
    result: ArteryResult, change: ChangeMap, model: MapModel, focal: FocalEstimate, bumps: Floats
) -> ArteryResult:
    """Outline each bump at half its height, or lower if it is so tall that its flanks are significant too."""
    significant = sorted((bump for bump in model.bumps if bump.significant), key=lambda bump: bump.p)
    if not significant:
        return result
    modes, adjacency = change.modes, change.series.template.adjacency
    threshold, landmarks = modes.spreading @ focal.threshold, np.flatnonzero(change.at)
    spared: Mask = np.zeros(len(change.at), bool)
    outlined, found = spared.copy(), list[FocalChange]()
    for bump in significant:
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
