"""Everything that is mapped of an unfolded scan: thickness, radius and the meshes' own values."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from carotidmap.carotid.mapping.chart import ROW_STEP, Chart
from carotidmap.carotid.mapping.hidden import beside_lost_lumen, on_unseen_saddle, unobserved, unreadable
from carotidmap.carotid.mapping.thickness import across_steps, along_normals, in_plane, repeat_offsets
from carotidmap.carotid.mapping.unfolding import Unfolded
from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan, Stack
from carotidmap.carotid.signed_distance import SignedDistance, levels_of
from carotidmap.core.arrays import Floats, Ints, unit
from carotidmap.core.surface import THICKNESS, MappedSurface

NORMAL_SMOOTHING = 0.6
"""mm. Slices are traced one by one, so the raw surface's normals are too rough to measure along."""
SLOPE_SMOOTHING = 0.9
SIDEWAYS = 0.4
"""Depth, for each mm sideways, that a branch's centre line will give up to reach its own side of the CCA."""
SHALLOWEST = 0.7
"""Of the branch's radius. Its centre line keeps at least so far inside the lumen."""


def measure(scan: CarotidScan, chart: Chart, surface: Unfolded, thickness: str) -> MappedSurface:
    """Measure at every covered pixel. `thickness` is "normal" or "in-plane"."""
    covered, wall, lumen = surface.covered, scan.wall, scan.lumen
    assert lumen is not None
    points, places = surface.position[covered], scan.own_places(chart.places[covered])
    flat = lumen.in_stack(points, places)

    def image(values: Floats) -> Floats:
        out = np.full((*covered.shape, *values.shape[1:]), np.nan, np.float32)
        out[covered] = values
        return out

    hidden = unreadable(scan, flat) | unobserved(scan, points) | on_unseen_saddle(scan, flat)
    values, ends, repeats, slope = {}, None, None, None
    if wall is None:
        values["radius"] = _radius(lumen, points)
    else:
        rough = image(unit(SignedDistance(wall)(points, places, margin=0.1)[1]))
        normals = unit(
            chart.smoothed(rough, np.isfinite(rough[..., 0]), NORMAL_SMOOTHING / ROW_STEP)[covered]
        )
        if thickness == "in-plane":
            lines = in_plane(wall, lumen, points, places, normals)
        else:
            lines = across_steps(wall, lumen, points, places, along_normals(lumen, points, places, normals))
        blind = beside_lost_lumen(scan, flat, chart.places[covered])
        blind |= unobserved(scan, points + lines.lengths[:, None] * lines.directions)
        values[THICKNESS] = lengths = np.where(
            hidden | blind | (lines.lengths > _widths(wall)[places]), np.nan, lines.lengths
        )
        ends = points + lengths[:, None] * lines.directions
        if len(scan.tracings) > 1:
            offsets = [
                repeat_offsets(s, at, places, lines.directions) for s, at in ((wall, points), (lumen, ends))
            ]
            repeats = image(np.stack(offsets, 1))
        slope = _slope(chart, surface.position, image(lengths))
    for name, carried in scan.values.items():
        assert scan.samples is not None
        values[f"{name} (file)" if name in values else name] = _carry(scan.samples, carried, points)
    return MappedSurface(
        position=surface.position.astype(np.float32),
        covered=covered,
        pose=scan.pose,
        values={name: image(np.where(hidden, np.nan, each)) for name, each in values.items()},
        inner=None if ends is None else image(ends),
        repeats=repeats,
        slope=slope,
    )


def _widths(stack: Stack) -> Floats:
    """(2,) diameter of each branch at its origin. A longer thickness line has found no lumen of its own."""
    areas = stack.areas()[stack.heights > stack.split]
    if not len(areas):
        return np.full(2, np.inf)
    return 2 * np.sqrt(np.nan_to_num(areas[np.isfinite(areas).argmax(0), [MAIN, SIDE]], nan=np.inf) / np.pi)


def _slope(chart: Chart, position: Floats, thickness: Floats) -> Floats:
    """Shi's t′ as the size of the smoothed thickness gradient on the wall: free of pose and of units."""
    smooth = chart.smoothed(thickness[..., None], np.isfinite(thickness), SLOPE_SMOOTHING / ROW_STEP)[..., 0]
    steps = (np.maximum(np.linalg.norm(step, axis=2), 0.1) for step in chart.tangents(position))
    raw = np.hypot(*(rise / step for rise, step in zip(chart.tangents(smooth), steps, strict=True)))
    return chart.smoothed(raw[..., None], np.isfinite(thickness), 1.0)[..., 0].astype(np.float32)


def _nearest(known: Floats, points: Floats, count: int) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    distances, index = KDTree(known).query(points, np.arange(1, min(count, len(known)) + 1))
    return distances, index


def _radius(lumen: Stack, points: Floats) -> Floats:
    """Distance to the lumen's centre line, which divides below the bifurcation to reach both branches.

    In each slice of the CCA, each branch's line passes through the deepest point on its own side.
    """
    line, forked = [], (lumen.index[0, :, SIDE] >= 0).any()
    field, radii = SignedDistance(lumen.straightened()), _widths(lumen) / 2
    for place, extreme in ((MAIN, np.argmax), (SIDE, np.argmin))[: 2 if forked else 1]:
        levels = np.flatnonzero(levels_of(lumen, place))
        z, centres = lumen.heights[levels], lumen.centres()[levels, place]
        for i in np.flatnonzero((z < 0) & forked):
            ring = lumen.rings[lumen.index[0, levels[i], MAIN]]
            way = np.linspace(ring.mean(0), ring[extreme(ring[:, 0])], 24, dtype=float)
            depths = _depths(field, way, z[i], place)
            shallow = depths < SHALLOWEST * np.fmin(depths.max(), radii[place])
            merit = np.where(shallow, -np.inf, depths + SIDEWAYS * np.linalg.norm(way - way[0], axis=1))
            centres[i] = np.average(way, 0, np.exp(10 * (merit - merit.max())))
        dense = np.arange(z[0], z[-1], 0.1)
        path = np.column_stack([np.interp(dense, z, centres[:, 0]), np.interp(dense, z, centres[:, 1])])
        path = np.column_stack([gaussian_filter1d(path, 10, axis=0, mode="nearest"), dense])
        line.append(lumen.in_space(path, np.full(len(path), place)))
    return _nearest(np.concatenate(line), points, 1)[0][:, 0]


def _depths(field: SignedDistance, points: Floats, height: float, place: int) -> Floats:
    """How far points (n, 2) of a slice lie inside, in 3D: a slice may just graze a branch's underside."""
    points, places = np.column_stack([points, np.full(len(points), height)]), np.full(len(points), place)
    return field.shortest(points, places, np.fmin(field(points, places)[0], 0))


def _carry(samples: Floats, values: Floats, points: Floats) -> Floats:
    """Inverse-distance mean of the values at the three nearest vertices that have one."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(points), np.nan)
    distances, index = _nearest(samples[known], points, 3)
    weights = 1 / (distances**2 + 1e-9)
    return np.sum(weights * values[known][index], 1) / weights.sum(1)
