"""Geometry as it was traced, in mm, in the coordinates of its own file."""

from dataclasses import dataclass, field
from typing import Literal

from carotidmap.core.arrays import Floats, Ints
from carotidmap.core.composition import Component
from carotidmap.core.manifest import Point

Space = Literal["LPS", "RAS", ""]
"""Where +x, +y and +z point, as a file states it; "" if it does not."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles that share their vertices: open or capped, wound either way, not always manifold."""

    vertices: Floats  # (V, 3) float64
    faces: Ints  # (F, 3) int64
    values: dict[str, Floats] = field(default_factory=dict)  # each (V,): wall shear stress, say
    filling: Ints | None = None  # (G, 3) more triangles, which close its holes but were not observed


@dataclass(frozen=True, eq=False)
class Contours:
    """Closed polygons in any order, either direction, from any starting point."""

    points: Floats  # (P, 3) float64, polygon after polygon, the first point not repeated
    starts: Ints  # (C + 1,) int64: polygon c is points[starts[c]:starts[c + 1]]
    branches: tuple[str, ...] = ()  # "cca", "ica", "eca" or "" for each polygon; empty if none is named


Boundary = Mesh | Contours


@dataclass(frozen=True, eq=False)
class Tracing:
    """One segmentation of one scan. In an artery `outer` is the wall and `inner` the lumen."""

    outer: Boundary | None
    inner: Boundary | None
    repeat: str = ""
    reader: str = ""
    file: str = ""  # the file or files that it came from, for messages
    repairs: tuple[str, ...] = ()  # what the reader mended or left out
    bifurcation: Point | None = None  # a point at its level, where the file states that
    space: Space = ""
    components: tuple[Component, ...] = ()  # calcification and its like, which lie within `outer`
    plaque_only: bool = False  # `outer` is lumen and plaque together, so it lies on `inner` elsewhere
