"""The scans that share one map: a single scan, or one organ's visits registered to each other."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from carotidmap.core.arrays import Floats, Mask, dot, unit
from carotidmap.core.correspondence import Registration
from carotidmap.core.geometry import radius, vertex_normals
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import rigid, transform
from carotidmap.core.surface import MappedSurface
from carotidmap.layers.alignment import Alignment, align, fit, shape_of
from carotidmap.layers.charts import Layer
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.search import BarycentricPoints
from carotidmap.layers.template import LayerTemplate

SAMPLES = 2000
MOST_STEPS = 40
OVERSHOOT = 0.01  # of the size: a point further than this past a scan's rim is not covered by it
POOR_FIT = 0.05  # of the size: root-mean-square distance between visits
POOR_OVERLAP = 0.75
SETTLED = 1e-4  # of the size: a step shorter than this ends the fit
DAMPING = 1e-4  # keeps a visit still in the directions where sliding costs nothing


@dataclass(frozen=True, eq=False)
class RegisteredVisits:
    """With a `guide`, each layer's landmarks are its points nearest to the guide's."""

    template: LayerTemplate
    layers: tuple[Layer, ...]
    poses: tuple[Floats, ...]  # (4, 4) from each layer to the organ's frame
    guide: Floats | None = None  # (H, W, 3) a chart of the visits' mean surface, in that frame

    def without_trees(self) -> "RegisteredVisits":
        """A copy without search trees, which for a whole study would fill the memory."""
        return replace(self, layers=tuple(replace(layer) for layer in self.layers))

    def _locate(self, visit: int, turn: Floats, places: Floats) -> BarycentricPoints:
        layer, places = self.layers[visit], places @ turn.T
        if self.guide is None:
            return layer.locate(self.template, places)
        back = np.linalg.inv(self.poses[visit])
        return layer.tree.closest(transform(back, self.template.read(self.guide, places)))

    def outline(self) -> Floats:
        """The mean of its visits' outlines, for alignment with other organs."""
        sketch = self.template.sketch
        visits = enumerate(zip(self.layers, self.poses, strict=True))
        outlines = [
            layer.outline(sketch, partial(self._locate, i, np.eye(3)), pose) for i, (layer, pose) in visits
        ]
        return np.mean(outlines, axis=0)

    def surfaces(self, alignment: Alignment, definition: str) -> list[MappedSurface]:
        return [
            layer.surface(
                self.template, partial(self._locate, i, alignment.turn), alignment.pose @ pose, definition
            )
            for i, (layer, pose) in enumerate(zip(self.layers, self.poses, strict=True))
        ]


def single_visit(template: LayerTemplate, layer: Layer) -> RegisteredVisits:
    return RegisteredVisits(template, (layer,), (np.eye(4),))


def register_visits(
    template: LayerTemplate, layers: Sequence[Layer]
) -> tuple[RegisteredVisits, Registration]:
    """Fit the visits rigidly to each other, all alike, and give them one map of what they all cover."""
    fits = align(template.sketch, [single_visit(template, layer).outline() for layer in layers], Monitor())
    places = template.chart.reshape(-1, 3)
    own = [
        layer.locate(template, places @ found.turn.T).read(layer.master.mesh.vertices)
        for layer, found in zip(layers, fits, strict=True)
    ]

    def mean(poses: Sequence[Floats]) -> Floats:
        return np.mean([transform(pose, points) for pose, points in zip(poses, own, strict=True)], axis=0)

    poses = [found.pose for found in fits]
    poses, registration = _refine(layers, poses, _samples(template, mean(poses)), still=0)
    guide = mean(poses).reshape(template.chart.shape)
    if isinstance(template, DiskTemplate):
        covered = np.all(
            [_covered(layer, pose, guide) for layer, pose in zip(layers, poses, strict=True)], axis=0
        )
        guide, kept = _cut_back(template, guide, covered)
        if kept < POOR_OVERLAP:
            registration = replace(
                registration, doubt=f"its visits have only {kept:.0%} of the map in common"
            )
    return RegisteredVisits(template, tuple(layers), tuple(poses), guide.astype(np.float32)), registration


def add_visit(
    template: LayerTemplate, layer: Layer, earlier: Layer, surface: MappedSurface, definition: str
) -> tuple[MappedSurface, Registration]:
    """A further visit on the map that an earlier one, charted as `surface`, already has."""
    sketch, anchor = template.sketch, surface.pose @ earlier.reflection
    known = RegisteredVisits(template, (earlier,), (anchor,), surface.position)
    start = fit(
        sketch, single_visit(template, layer).outline(), shape_of(sketch, known.outline(), np.eye(3))
    ).pose
    start[:3, 3] += template.read(surface.position, sketch.places).mean(0)
    (_, pose), registration = _refine(
        [earlier, layer], [anchor, start], _samples(template, surface.position), still=1
    )
    organ = RegisteredVisits(template, (layer,), (pose,), surface.position)
    result = organ.surfaces(Alignment(np.eye(3), np.eye(4), 0.0), definition)[0]
    if isinstance(template, DiskTemplate):
        result = replace(result, covered=_covered(layer, pose, surface.position))
    return result, registration


def _samples(template: LayerTemplate, chart: Floats) -> Floats:
    """Evenly spread points of a charted surface."""
    return template.read(chart.reshape(template.chart.shape), template.near(SAMPLES, 16).places)


def _nearest(layer: Layer, pose: Floats, points: Floats) -> tuple[Floats, Floats, Mask]:
    """A posed layer's points nearest to `points` (n, 3), their normals, and which it covers."""
    mesh, located = layer.master.mesh, layer.tree.closest(transform(np.linalg.inv(pose), points))
    found, normals = (
        transform(pose, located.read(mesh.vertices)),
        unit(located.read(vertex_normals(mesh))) @ pose[:3, :3].T,
    )
    if layer.master.domain != "disk" or layer.master.places is None:
        return found, normals, np.ones(len(points), bool)
    on_rim = located.read(np.hypot(*layer.master.places[:, :2].T) > 1 - 1e-9) > 1 - 1e-6
    aside = np.linalg.norm(np.cross(points - found, normals), axis=1)
    return found, normals, ~on_rim | (aside < OVERSHOOT * radius(mesh))


def _covered(layer: Layer, pose: Floats, chart: Floats) -> Mask:
    return _nearest(layer, pose, chart.reshape(-1, 3))[2].reshape(chart.shape[:2])


def _refine(
    layers: Sequence[Layer], poses: list[Floats], points: Floats, still: int
) -> tuple[list[Floats], Registration]:
    """Robust point-to-plane fit of every master surface to their mean, or to the first if that is `still`.

    The other surface is left out: thickness is what changes, and could be aligned away.
    """
    began, size = time.perf_counter(), float(np.mean([radius(layer.master.mesh) for layer in layers]))
    poses, residuals, seconds = list(poses), [], []
    motions = np.zeros((len(layers), 6))
    for _ in range(MOST_STEPS):
        nearest = [_nearest(layer, pose, points) for layer, pose in zip(layers, poses, strict=True)]
        found, normals, within = (np.array(part) for part in zip(*nearest, strict=True))
        points, shared = found[: still or None].mean(0), within.all(0)
        shared |= not shared.any()
        gaps = dot(points - found, normals)[:, shared]
        spread = np.ptp(gaps, axis=0)
        residuals.append(np.sqrt(np.mean(spread**2)))
        seconds.append(time.perf_counter() - began)
        weights = 1 / (1 + (spread / (2 * np.median(spread) + SETTLED * size)) ** 2) ** 2
        largest = 0.0
        for i in range(still, len(layers)):
            design = np.c_[np.cross(found[i] / size, normals[i]), normals[i]][shared]
            matrix = (design.T * weights) @ design + DAMPING * weights.sum() * np.eye(6)
            step = np.linalg.solve(matrix, design.T @ (weights * gaps[i]))
            poses[i] = (
                rigid(Rotation.from_rotvec(step[:3] / size).as_matrix(), np.zeros(3), step[3:]) @ poses[i]
            )
            motions[i] += step
            largest = max(largest, float(np.linalg.norm(step)))
        if largest < SETTLED * size:
            break
    doubt = (
        f"its visits lie {residuals[-1]:.1f} mm apart once fitted" if residuals[-1] > POOR_FIT * size else ""
    )
    return poses, Registration(np.array(residuals), np.array(seconds), motions, doubt)


def _cut_back(template: DiskTemplate, guide: Floats, covered: Mask) -> tuple[Floats, float]:
    """The guide with each of the disk's radii shortened to what is covered, and the share of area kept."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    share = (
        np.maximum(np.logical_and.accumulate(covered[:, :-1]).sum(0) - 1, template.rows / 4) / template.rows
    )
    width = template.rows // 8 * 2 + 1
    share = uniform_filter1d(minimum_filter1d(share, width, mode="wrap"), width, mode="wrap")
    radii = np.linspace(0, 1, template.rows + 1)[:, None]
    scale = share.mean() + (np.r_[share, share[0]] - share.mean()) * radii  # the centre stays smooth
    return template.read(guide, template.chart * scale[..., None]), float(np.mean(share**2))
