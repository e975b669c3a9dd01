"""Simulated arteries made of tubes round known centre lines, and the many ways in which people trace them."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from contourpy import contour_generator
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from carotidmap.carotid.anatomy.axis import frame
from carotidmap.core.geometry import merged
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Contours, Mesh, Tracing
from carotidmap.simulation.scanner import Scene, trace
from tests.carotid.arteries import contours_of

WALL, LUMEN = 0, 1


@dataclass(frozen=True, eq=False)
class Tube:
    """Balls along a curve through `knots`: rows of x, y, z and the outer radius."""

    knots: np.ndarray
    wall: float = 1.0

    @cached_property
    def line(self):
        """(n, 5) x, y, z, radius and distance along, every 0.1 mm."""
        knots = np.asarray(self.knots, float)
        at = np.cumsum([0, *np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1)])
        dense = CubicSpline(at, knots, bc_type="natural")(np.arange(0, at[-1], 0.1))
        return np.c_[dense, np.cumsum([0, *np.linalg.norm(np.diff(dense[:, :3], axis=0), axis=1)])]

    @cached_property
    def _tree(self):
        return KDTree(self.line[:, :3])

    def nearest(self, points):
        """Distance from the centre line, or 7 mm if far, and the radius there."""
        distance, index = self._tree.query(points, distance_upper_bound=6)
        return np.minimum(distance, 7), self.line[np.minimum(index, len(self.line) - 1), 3]

    def plane(self, along):
        """(4, 4) from a plane across the tube, so far along it, to space."""
        at = min(np.searchsorted(self.line[:, 4], along), len(self.line) - 2)
        way = self.line[at + 1, :3] - self.line[at, :3]
        return np.linalg.inv(frame(way / np.linalg.norm(way), self.line[at, :3]))


@dataclass(frozen=True, eq=False)
class Artery:
    """The union of some tubes, of which the first is the CCA and ICA and has the plaque."""

    tubes: tuple
    plaque: tuple = (0.0, (0, 0, 0), 1.0)  # height, centre and standard deviation

    def fields(self, points):
        walls, lumens = [], []
        for number, tube in enumerate(self.tubes):
            distance, radius = tube.nearest(points)
            height, centre, width = self.plaque
            mound = 0 if number else height * np.exp(-0.5 * np.sum((points - centre) ** 2, -1) / width**2)
            walls.append(distance - radius)
            lumens.append(walls[-1] + tube.wall + mound)
        return np.min(walls, 0), np.min(lumens, 0)

    def thickness(self, points):
        """Along the wall's normal, from the wall points nearest to points (n, 3)."""
        return Scene.thickness(self, points)

    def only(self, *numbers):
        return replace(self, tubes=tuple(self.tubes[n] for n in numbers))

    @lru_cache(maxsize=4)  # noqa: B019
    def grid(self, pixel, low=-26.0, high=24.0, step=None):
        """Axes (z, y, x), and the two fields on them."""
        lines = np.concatenate([tube.line for tube in self.tubes])
        lines = lines[(lines[:, 2] > low - 3) & (lines[:, 2] < high + 3)]
        y, x = (np.arange(lines[:, d].min() - 5.5, lines[:, d].max() + 5.5, pixel) for d in (1, 0))
        axes = [np.arange(low, high, step or pixel), y, x]
        return axes, self.fields(np.stack(np.meshgrid(*axes, indexing="ij")[::-1], -1))

    def meshed(self, pixel=0.5, **extent):
        return Tracing(*(surface(*self.grid(pixel, **extent), boundary) for boundary in (WALL, LUMEN)))

    def sliced(self, step=1.0, **extent):
        axes, fields = self.grid(0.4, step=step, **extent)
        return Tracing(*(trace(axes, field) for field in fields))

    def ring(self, number, along, boundary):
        """One tube's own outline across its centre line, as a reader draws it."""
        plane, axis = self.tubes[number].plane(along), np.arange(-6.5, 6.5, 0.25)
        points = transform(plane, np.stack([*np.meshgrid(axis, axis), np.zeros((len(axis),) * 2)], -1))
        own = self.only(0) if number == 0 else Artery((self.tubes[number],))
        lines = contour_generator(axis, axis, own.fields(points)[boundary]).lines(0)
        line = min(lines, key=lambda line: np.linalg.norm(line.mean(0)))[:-1]
        return transform(plane, np.c_[line, np.zeros(len(line))])

    def rings(self, places, without=()):
        """At places (tube, mm along it). `without` lists (place's number, boundary) that were not drawn."""
        return Tracing(
            *(
                contours_of([self.ring(*place, b) for n, place in enumerate(places) if (n, b) not in without])
                for b in (WALL, LUMEN)
            )
        )

    def along(self, number, z):
        """mm along a tube at which it first reaches a height."""
        line = self.tubes[number].line
        return line[np.argmax(line[:, 2] >= z), 4]


def surface(axes, fields, boundary):
    import pyvista

    found = pyvista.RectilinearGrid(*axes[::-1]).contour([0.0], fields[boundary].ravel())
    return Mesh(np.asarray(found.points, float), found.regular_faces.astype(np.int64))


def joined(*boundaries):
    """Several sets of contours, or several meshes, as one."""
    if isinstance(boundaries[0], Contours):
        return contours_of([p for b in boundaries for p in np.split(b.points, b.starts[1:-1])])
    return merged(list(boundaries))


def forked(seed, course="straight"):
    """A carotid whose wall divides near z = 0, with the ICA toward +x and a plaque in its bulb."""
    rng = np.random.default_rng(seed)
    size, spread, wall = rng.uniform(0.92, 1.1), rng.uniform(0.9, 1.2), rng.uniform(0.7, 1.2)
    x, y = rng.normal(0, 0.5, 2)
    cca = [(2 * x, 2 * y, -50, 4), (x, y, -30, 4), (0, 0, -18, 4), (0, 0, -12, 4)]
    beyond = {
        "straight": [(7, 1, 14, 3), (8.5, 2, 26, 2.7), (9, 3, 50, 2.6)],
        "horizontal": [(7, 1, 13, 3), (11, 3, 17, 2.8), (19, 7, 18, 2.7), (50, 20, 18, 2.6)],
        "hairpin": [(6.5, 0, 12, 2.9), (7.5, 2, 16, 2.7), (8.5, 6, 16.5, 2.6), (9.5, 8.5, 12.5, 2.6),
                    (11, 10.5, 8, 2.6), (13, 14.5, 7, 2.6), (15, 17.5, 11, 2.6),
                    (16, 18, 22, 2.6), (16, 18, 50, 2.6)],
    }[course]  # fmt: skip
    ica = [*cca, (1.3, 0, -6, 4), (3.7, 0, 0, 3.9), (5.6, 0, 6, 3.5), *beyond]
    eca = [
        *cca,
        (-0.9, 0, -6, 3.4),
        (-2.9, 0, 0, 2.6),
        (-5, y, 7, 2.4),
        (-7, 2 * y, 18, 2.2),
        (-8, 2 * y, 50, 2),
    ]
    scale = np.array([size * spread, size, 1, size])
    turn = rng.normal(0, 0.5)
    centre = np.array([3.7 * spread + 3 * np.cos(turn), 3 * np.sin(turn), rng.uniform(-2, 2)]) * size
    tubes = Tube(np.array(ica) * scale, wall), Tube(np.array(eca) * scale, wall)
    return Artery(tubes, (rng.uniform(1, 2), centre, rng.uniform(3, 4)))


def across_centre_lines(artery, spacing):
    """Rings along the CCA and ICA, and along the ECA from inside the bulb."""
    spans = [(0, -25, 24), (1, -7, 16)]
    return artery.rings(
        [
            (n, at)
            for n, low, high in spans
            for at in np.arange(*(artery.along(n, z) for z in (low, high)), spacing)
        ]
    )


def eight_rings(artery, without=()):
    """Two on the CCA, five on the ICA and one on the ECA, 4 to 5 mm apart."""
    places = [(0, artery.along(0, z)) for z in (-12, -7, -2.5, 2, 6, 10, 14)]
    return artery.rings([*places, (1, artery.along(1, -1.0))], without)


def each_vessel(artery, form):
    """The two tubes traced apart, so that they overlap in the bulb."""
    ica, eca = form(artery.only(0)), form(Artery(artery.tubes[1:]), low=-12.0)
    return Tracing(joined(ica.outer, eca.outer), joined(ica.inner, eca.inner))


def leaving_the_eca(artery, step=1.0):
    """Whole slices while the wall is one, and above that the ICA alone, as in the public data sets."""
    whole = artery.sliced(step)
    parts = []
    for boundary in (whole.outer, whole.inner):
        polygons = np.split(boundary.points, boundary.starts[1:-1])
        ica = [
            max((p for p in polygons if p[0, 2] == z), key=lambda p: p[:, 0].max())
            for z in np.unique(boundary.points[:, 2])
        ]
        parts.append(contours_of(ica))
    return Tracing(*parts)


def one_wall_round_both(artery):
    from scipy.spatial import ConvexHull

    whole = artery.sliced()
    slices = [whole.outer.points[whole.outer.points[:, 2] == z] for z in np.unique(whole.outer.points[:, 2])]
    hulls = [p[ConvexHull(p[:, :2]).vertices] for p in slices]
    return replace(whole, outer=contours_of([_dense(hull) for hull in hulls]))


def _dense(polygon):
    closed = np.r_[polygon, polygon[:1]]
    at = np.cumsum([0, *np.linalg.norm(np.diff(closed, axis=0), axis=1)])
    return np.column_stack([np.interp(np.arange(0, at[-1], 0.3), at, column) for column in closed.T])


def eca_on_one_slice(artery):
    whole = artery.sliced()
    ica, parts = leaving_the_eca(artery), []
    walls = np.split(whole.outer.points, whole.outer.starts[1:-1])
    first = min(p[0, 2] for p in walls if p[:, 0].max() < 1.5 and p[0, 2] > -8)
    for full, own in ((whole.outer, ica.outer), (whole.inner, ica.inner)):
        polygons = np.split(full.points, full.starts[1:-1])
        above = [p for p in np.split(own.points, own.starts[1:-1]) if p[0, 2] > first]
        parts.append(contours_of([p for p in polygons if p[0, 2] <= first] + above))
    return Tracing(*parts)


def with_vein(artery, tubes=(0, 1)):
    """A vein with its own wall, which touches the artery along the bulb."""
    line = artery.tubes[0].line
    rows = line[np.searchsorted(line[:, 2], [-22, -12, -4, 4, 12])]
    vein = Tube(np.c_[rows[:, :3] + (rows[:, 3:4] + 4.0) * [0.3, 0.95, 0], np.full(5, 4.5)], 0.8)
    return replace(artery, tubes=(*artery.only(*tubes).tubes, vein))


def altered(artery, change):
    """Meshes of an artery whose wall and lumen fields were changed: change(x, y, z, wall, lumen)."""
    axes, fields = artery.grid(0.5)
    fields = change(*np.meshgrid(*axes, indexing="ij")[::-1], *fields)
    return Tracing(*(surface(axes, fields, boundary) for boundary in (WALL, LUMEN)))


def broken(x, y, z, *fields):
    return [np.maximum(field, np.minimum(1.3 - np.abs(z - 7), x - 0.5)) for field in fields]


def flap(x, y, z, wall, lumen):
    return wall, np.maximum(lumen, np.minimum(0.45 - np.abs(y - 0.4 * x - 0.5), 4 - np.abs(z + 16)))


def half_flap(x, y, z, wall, lumen):
    return wall, np.where(x > -1, flap(x, y, z, wall, lumen)[1], lumen)


def occluded_from(height):
    """The ICA's lumen ends at a height, and nothing else changes."""
    return lambda x, y, z, wall, lumen: (wall, np.maximum(lumen, np.minimum(z - height, x - 0.3)))


def with_stump(artery, height):
    """The ICA's own lumen ends in a dome at a height; the ECA's is whole."""
    axes, (wall, _) = artery.grid(0.5)
    points = np.stack(np.meshgrid(*axes, indexing="ij")[::-1], -1)
    ica, eca = artery.only(0).fields(points)[LUMEN], Artery(artery.tubes[1:]).fields(points)[LUMEN]
    lumen = np.minimum(ica + np.maximum(points[..., 2] - height + 3, 0) ** 2 / 3, eca)
    return Tracing(*(surface(axes, (wall, lumen), boundary) for boundary in (WALL, LUMEN)))


WAYS = {
    "whole, as meshes": lambda a: a.meshed(),
    "CCA and ICA as one tube": lambda a: a.only(0).sliced(),
    "the same, as meshes": lambda a: a.only(0).meshed(),
    "the ICA alone above the bulb": leaving_the_eca,
    "the same, on 2 mm slices": lambda a: leaving_the_eca(a, 2.0),
    "the ECA on one slice": eca_on_one_slice,
    "the ECA with only a lumen": lambda a: replace(a.sliced(), outer=a.only(0).sliced().outer),
    "one wall round both branches": one_wall_round_both,
    "overlapping rings on slices": lambda a: each_vessel(a, Artery.sliced),
    "tubes that intersect": lambda a: each_vessel(a, Artery.meshed),
    "rings across centre lines, 2 mm apart": lambda a: across_centre_lines(a, 2.0),
    "the same, 4 mm apart": lambda a: across_centre_lines(a, 4.0),
    "slices 4 mm apart": lambda a: a.sliced(4.0),
    "eight rings": eight_rings,
    "eight rings, two with one boundary": lambda a: eight_rings(a, [(7, WALL), (5, LUMEN)]),
    "a touching vein": lambda a: with_vein(a).meshed(),
    "a touching vein, on slices": lambda a: with_vein(a).sliced(),
    "a touching vein and no ECA": lambda a: with_vein(a, (0,)).meshed(),
    "a break in the ICA": lambda a: altered(a, broken),
    "a flap": lambda a: altered(a, flap),
    "a flap from one side": lambda a: altered(a, half_flap),
    "the ICA occluded from 5 mm up": lambda a: altered(a, occluded_from(5)),
    "a rounded stump 6 mm up": lambda a: with_stump(a, 6),
    "a rounded stump in the bulb": lambda a: with_stump(a, -1),
    "the ICA occluded at its origin": lambda a: altered(a, occluded_from(-4)),
}
"""Each gives a tracing of an artery."""
BENT_WAYS = {
    "as meshes": lambda a: a.meshed(high=44.0),
    "on slices": lambda a: a.sliced(0.7, high=44.0),
    "with no ECA": lambda a: a.only(0).meshed(high=44.0),
    "as rings": lambda a: a.rings(
        [(0, at) for at in np.arange(25, 105, 2.0)] + [(1, at) for at in np.arange(43, 66, 2.0)]
    ),
}
