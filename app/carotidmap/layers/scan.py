"""One scan of a layer: its clean surfaces, in the coordinates of its own file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from carotidmap.core.arrays import Floats, dot, nanmean
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import bulge, moved, radius, turned_over, vertex_areas, vertex_normals
from carotidmap.core.manifest import ScanKey
from carotidmap.core.scan import ALL_HEIGHTS, BoundaryName
from carotidmap.core.tracing import Boundary, Contours, Mesh, Space, Tracing
from carotidmap.layers.curve import plane_of, ribbon, ribbon_places
from carotidmap.layers.parameterise import parameterise
from carotidmap.layers.search import TriangleTree
from carotidmap.layers.topology import clean, rims

MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])
CUPPED = 0.1  # the `bulge` above which an open surface has a clear inside
TOUCHING = 1e-3  # of the size: surfaces this near each other coincide
DEEP = 0.01  # of the size: a crossing deeper than this is no noise
NOTED = 0.01  # share of a surface that must cross the other for a notice
EXCHANGED = 0.9  # share of the outer surface inside the inner at which the two must have been exchanged
MISPLACED = 0.15
"""Surfaces that cross over more than this share are out of place: no thickness between them is true."""
DOMAIN_WORDS = {"disk": "an open surface", "sphere": "a closed surface", "curve": "a plane contour"}


@dataclass(frozen=True, eq=False)
class Shell:
    """One boundary of a layer. A plane contour is held as a narrow ribbon."""

    mesh: Mesh  # the mean of the tracings, wound outward
    domain: str  # "disk", "sphere" or "curve"
    repeats: tuple[Mesh, ...] = ()  # each tracing, if there are several
    places: Floats | None = None  # (V, 3) on the domain; found only for a surface that carries landmarks

    def parameterised(self) -> "Shell":
        if self.places is not None:
            return self
        return replace(self, places=(ribbon_places if self.domain == "curve" else parameterise)(self.mesh))

    def mirrored(self) -> "Shell":
        def mirror(mesh: Mesh) -> Mesh:
            return turned_over(replace(mesh, vertices=mesh.vertices @ MIRROR[:3, :3]))

        places = None if self.places is None else self.places @ MIRROR[:3, :3]
        return Shell(mirror(self.mesh), self.domain, tuple(map(mirror, self.repeats)), places)


@dataclass(frozen=True, eq=False)
class LayerScan:
    """All that was traced of one layer at one visit."""

    key: ScanKey
    outer: Shell  # or the only surface
    inner: Shell | None
    tracings: tuple[tuple[str, str], ...]  # (repeat, reader) of each repeat
    file: str  # for messages
    notices: tuple[str, ...] = ()  # every repair
    crossed: float = 0.0  # share of the outer surface that lies well inside the inner
    space: Space = ""  # of the file's coordinates

    def boundary(
        self, name: BoundaryName, pose: Floats, repeat: int = 0, heights: tuple[float, float] = ALL_HEIGHTS
    ) -> Mesh | None:
        """See `Scan.boundary`."""
        shell = self.outer if name == "outer" else self.inner
        if shell is None or repeat > len(shell.repeats):
            return None
        return moved((shell.mesh, *shell.repeats)[repeat], pose)


def layer_scan(key: ScanKey, tracings: Sequence[Tracing]) -> LayerScan:
    """Mend and average a scan's tracings, and parameterise its outer surface."""
    notices = [repair for tracing in tracings for repair in tracing.repairs]
    outers, inners = zip(*(_shells(tracing, notices) for tracing in tracings), strict=True)
    if len({(o.domain, i and i.domain) for o, i in zip(outers, inners, strict=True)}) > 1:
        raise InputError("its repeats differ in which surfaces they have, or in whether those are closed")
    outer, inner, crossed = _mean(outers), inners[0] and _mean(inners), 0.0
    if inner:
        outer, inner, crossed = _nested(outer, inner)
    if crossed > NOTED:
        outcome = (
            "the two are misaligned, so no thickness is given"
            if crossed > MISPLACED
            else "thickness is missing there"
        )
        notices.append(f"{crossed:.0%} of the outer surface lies inside the inner surface: {outcome}")
    names = tuple((tracing.repeat, tracing.reader) for tracing in tracings)
    notices = list(dict.fromkeys(notices))
    return LayerScan(key, outer.parameterised(), inner, names, tracings[0].file, tuple(notices), crossed)


def _shells(tracing: Tracing, notices: list[str]) -> tuple[Shell, Shell | None]:
    """The outer surface, or the only one, and the inner. Repairs are added to `notices`."""
    given = {side: b for side, b in (("outer", tracing.outer), ("inner", tracing.inner)) if b is not None}
    if len({type(boundary) for boundary in given.values()}) != 1:
        raise InputError("a layer needs one or two surfaces, or one or two plane contours", file=tracing.file)
    first = next(iter(given.values()))

    def shell(side: str, boundary: Boundary) -> Shell:
        if isinstance(boundary, Contours):
            assert isinstance(first, Contours)
            return Shell(ribbon(boundary, plane_of(first), f"{side} boundary"), "curve")
        mesh, repairs = clean(boundary, f"{side} surface")
        notices.extend(repairs)
        return Shell(mesh, "disk" if rims(mesh.faces) else "sphere")

    try:
        shells = [shell(side, boundary) for side, boundary in given.items()]
    except InputError as error:
        raise InputError(error.problems, file=tracing.file) from None
    return shells[0], shells[1] if len(shells) > 1 else None


def _mean(shells: Sequence[Shell]) -> Shell:
    """The first tracing, moved along its normals by the mean distance to them all."""
    if len(shells) == 1:
        return shells[0]
    base, meshes = shells[0].mesh, tuple(shell.mesh for shell in shells)
    normals, located = vertex_normals(base), [TriangleTree(mesh).closest(base.vertices) for mesh in meshes]
    pairs = list(zip(located, meshes, strict=True))
    offset = np.mean([at.read(mesh.vertices) for at, mesh in pairs], axis=0) - base.vertices
    values = {
        name: nanmean(np.array([at.read(mesh.values[name]) for at, mesh in pairs if name in mesh.values]))
        for name in base.values
    }
    mean = Mesh(base.vertices + normals * dot(offset, normals)[:, None], base.faces, values)
    return Shell(mean, shells[0].domain, meshes)


def _nested(outer: Shell, inner: Shell) -> tuple[Shell, Shell, float]:
    """Wind surfaces too flat to have an inside away from the inner one; find the share where they cross."""
    located = TriangleTree(inner.mesh).closest(outer.mesh.vertices)
    gap, areas = outer.mesh.vertices - located.read(inner.mesh.vertices), vertex_areas(outer.mesh)
    size, distance = radius(outer.mesh), np.linalg.norm(gap, axis=1)
    if distance.min() > size / 2 and np.average(distance, weights=areas) > 2 * size:
        raise InputError(f"its surfaces lie {distance.min():.0f} mm apart; are they in the same coordinates?")

    def outward(shell: Shell, normals: Floats) -> tuple[Shell, Floats]:
        height = dot(gap, normals)
        if areas @ np.sign(height) < 0 and shell.domain == "disk" and bulge(shell.mesh) < CUPPED:
            return replace(shell, mesh=turned_over(shell.mesh)), -height
        return shell, height

    outer, above = outward(outer, vertex_normals(outer.mesh))
    inner, beyond = outward(inner, located.read(vertex_normals(inner.mesh)))
    height = np.maximum(above, beyond)
    inside, crossed = (float(np.average(height < -depth * size, weights=areas)) for depth in (TOUCHING, DEEP))
    if inside > EXCHANGED:
        raise InputError("its outer surface lies inside its inner surface; are the two exchanged?")
    return outer, inner, crossed
