"""The first look at a scan: its axis, which sections are the artery, and the course that it takes."""

from dataclasses import dataclass, replace

import numpy as np

from carotidmap.carotid.anatomy import bends
from carotidmap.carotid.anatomy.axis import (
    WINDOW,
    ForkFinder,
    common_normal,
    find_axis,
    frame,
    ring_normals,
    sections_of,
)
from carotidmap.carotid.anatomy.branches import NEAR, Fork, find_fork, follow_guide, solid_sections
from carotidmap.carotid.anatomy.gaps import without_caps
from carotidmap.carotid.anatomy.lofting import stacked
from carotidmap.carotid.anatomy.neighbours import (
    SMALLEST_VESSEL,
    divided_by_lumens,
    other_lumens,
    without_neighbours,
)
from carotidmap.carotid.anatomy.outlines import without_flaps
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.carotid.anatomy.tube import Hints, vessels
from carotidmap.carotid.course import Course
from carotidmap.core.arrays import Floats, length
from carotidmap.core.errors import InputError
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Boundary, Mesh, Tracing

WALL_PARTS_LATER = 2.5
"""mm above the lumen's division at which the wall usually divides."""
SLICES_SUSPECT, SLICES_STEEP = np.radians(42), np.radians(55)
"""On traced slices a vessel is walked if it seems so steep, and cut anew if it proves so."""
MOSTLY_WHOLE = 0.25
"""A wall with wide holes in more than this share of its sections is no guide."""
OFF_COURSE, OFF_COURSE_SHARE = 3.0, 0.03
"""A notice is given if this share of the lumen lies so many mm from all that was used of it."""

Forks = dict[str, Fork]
"""One tracing's "wall", if it has one, and its "lumen"."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Found on one tracing, and used to sort the sections of every repeat."""

    pose: Floats  # (4, 4) from the file to a frame at the bifurcation, with z up the CCA
    guide: Fork  # of the wall, or of the lumen where the wall does not show the artery plainly
    tracing: Tracing
    sections: dict[str, Sections]  # that tracing's

    def sorted(self, tracing: Tracing) -> tuple[Forks, list[str]]:
        """A tracing's transverse sections by vessel, and what was mended in sorting them."""
        found = self.sections if tracing is self.tracing else _sections(tracing, self.pose)
        lumen, notices = follow_guide(found["lumen"], self.guide), []
        forks = {"lumen": lumen}
        if "wall" in found:
            walls = without_neighbours(found["wall"], lumen.sections, lumen.used, other_lumens(lumen))
            if walls is not found["wall"]:
                notices.append(
                    "The wall touches that of a vein, a side branch or another bend of the artery. That was "
                    "left out, and thickness is missing where they touch."
                )
            wall = follow_guide(walls, self.guide)
            arms = walls.centres[np.concatenate(wall.arms), 2]
            if lumen.divides and arms.min(initial=np.inf) > lumen.split + NEAR:
                parted = divided_by_lumens(walls, lumen, lumen.split + WALL_PARTS_LATER)
                if parted is not walls:
                    wall = follow_guide(parted, self.guide)
                    notices.append(
                        "One wall is drawn round both branches. The bifurcation was taken from the "
                        "lumen, and thickness is missing between them."
                    )
            forks = {"wall": wall, "lumen": lumen}
        return forks, notices


def _sections(tracing: Tracing, pose: Floats) -> dict[str, Sections]:
    assert tracing.inner is not None
    walls = {"wall": sections_of(tracing.outer, pose)} if tracing.outer else {}
    return walls | {"lumen": without_flaps(sections_of(tracing.inner, pose))}


def survey(tracing: Tracing, hints: Hints) -> Survey:
    """Look for an artery that divides, then for one traced as a single tube."""
    assert tracing.inner is not None

    def at_stated_level(sections: Sections, pose: Floats, oriented: bool) -> Fork | None:
        fork = find_fork(sections, oriented)
        if fork and hints.level is not None and abs(transform(pose, hints.level)[2] - fork.split) > NEAR:
            return None
        return fork

    for finder in (at_stated_level, hints.find_tube):
        if found := _look(tracing, finder):
            return found
    raise InputError(_why_not(tracing.inner, hints))


def _look(tracing: Tracing, finder: ForkFinder) -> Survey | None:
    """The wall is the guide, unless it is not a fork, is full of holes, or holds other vessels too."""
    assert tracing.inner is not None
    by_wall, crowded = None, 0.0
    if found := tracing.outer and find_axis(tracing.outer, finder):
        pose, guide = found
        lumens = without_flaps(sections_of(tracing.inner, pose))
        by_wall = Survey(pose, guide, tracing, {"wall": guide.sections, "lumen": lumens})
        crowded, *in_arms = _crowded(guide, lumens)
        plain = not crowded and _mended_share(guide) < MOSTLY_WHOLE
        if plain and not any(in_arms):
            return by_wall
        if plain and (lumen := finder(lumens, pose, True)):
            return replace(by_wall, guide=lumen)
    if found := find_axis(tracing.inner, lambda sections, *frame: finder(without_flaps(sections), *frame)):
        pose, guide = found
        walls = {"wall": sections_of(tracing.outer, pose)} if tracing.outer else {}
        return Survey(pose, guide, tracing, walls | {"lumen": guide.sections})
    return by_wall if crowded < 0.5 else None


def _mended_share(wall: Fork) -> float:
    """Of its sections, the share that were closed across a wide hole."""
    sections = wall.sections
    if sections.mended is None or sections.filled is None:
        return 0.0
    return float(np.mean((sections.mended & (sections.total(sections.filled.astype(int)) > 0))[wall.used]))


def _crowded(wall: Fork, lumens: Sections) -> list[float]:
    """For each chain, the share of its sections that hold more lumens than the artery has there."""
    walls = wall.sections
    centres = lumens.centres[solid_sections(lumens) & (lumens.areas > SMALLEST_VESSEL)]
    section, lumen = np.nonzero(np.abs(walls.centres[:, 2, None] - centres[:, 2]) < 0.2)
    counts = np.bincount(section[walls.depths(centres[lumen], section) < 0], minlength=len(walls))
    counts[wall.near(wall.trunk, NEAR)] -= 1
    return [float(np.mean(counts[chain] > 1)) if len(chain) else 0.0 for chain in wall.chains]


def _why_not(lumen: Boundary, hints: Hints) -> str:
    if isinstance(lumen, Mesh):
        pose = frame(np.linalg.eigh(np.cov(lumen.vertices.T))[1][:, -1], lumen.vertices.mean(0))
    else:
        pose = frame(common_normal(ring_normals(lumen)), lumen.points.mean(0))
    sections = sections_of(lumen, pose)
    spans = [sections.centres[chain[[0, -1]], 2] for chain in vessels(sections) if len(chain) > 2]
    if not spans:
        return (
            "the lumen is no vessel: it has under three closed cross-sections in a row. "
            "Trace more of it, all the way round"
        )
    if hints.point is not None:
        return (
            "the stated bifurcation is not within the artery: there must be 4 mm of CCA below it and "
            "some ICA above. Check that the point is in the file's own coordinates (LPS or RAS)"
        )
    remedy = "put a point at its level in the manifest's bifurcation column"
    if spans[1:] and min(spans[0][1], spans[1][1]) - max(spans[0][0], spans[1][0]) > 0.5 * np.ptp(spans[0]):
        return (
            "two vessels run side by side and never join. If one is a vein, remove it or "
            f"{remedy}; if they are the ICA and ECA, trace the CCA too"
        )
    return (
        "no bifurcation was found: the vessel does not divide, and no bulb shows where it would. If it runs "
        f"from the CCA into the ICA, {remedy}, or label the contours' branch"
    )


class Route:
    """The bends of a surveyed scan, along which every repeat is cut again."""

    def __init__(self, found: Survey, forks: Forks) -> None:
        self._pose, lumen = found.pose, forks["lumen"]
        outer = forks.get("wall", lumen)
        sliced = not isinstance(found.tracing.inner, Mesh)
        self._meshes: dict[tuple[int, str], Mesh] = {}
        self._bends: list[bends.Bend | None] = []
        for number in range(3):
            begin = bends.leaves_axis(outer, number, SLICES_SUSPECT if sliced else bends.STEEP_BEYOND)
            if begin is None:
                self._bends.append(None)
                continue
            chain = lumen.chains[number]
            occluded = not len(chain) or lumen.length(chain) < abs(begin - lumen.split) + bends.LEAD
            name = "wall" if occluded and "wall" in forks else "lumen"
            mesh = self._mesh(found.tracing, name)
            self._bends.append(
                bends.find_bend(forks[name], number, begin, mesh, SLICES_STEEP if sliced else None)
            )
        self.course: Course | None = bends.course_of(outer, self._bends) if any(self._bends) else None

    def _mesh(self, tracing: Tracing, name: str) -> Mesh:
        if (id(tracing), name) not in self._meshes:
            boundary = tracing.outer if name == "wall" else tracing.inner
            assert boundary is not None
            self._meshes[id(tracing), name] = (
                replace(boundary, vertices=transform(self._pose, boundary.vertices))
                if isinstance(boundary, Mesh)
                else stacked(sections_of(boundary, self._pose))
            )
        return self._meshes[id(tracing), name]

    def along(self, tracing: Tracing, forks: Forks) -> Forks:
        """A tracing's sections along the course, without caps or anything too far from the bifurcation."""
        if self.course:
            forks = bends.followed(
                forks, {name: self._mesh(tracing, name) for name in forks}, self._bends, self.course
            )
        return {name: without_caps(_within_window(fork)) for name, fork in forks.items()}

    def leaves_out(self, tracing: Tracing, lumen: Fork) -> bool:
        """Whether a good part of the lumen near the bifurcation lies off the course."""
        from scipy.spatial import KDTree

        assert self.course is not None
        sections, vertices = lumen.sections, self._mesh(tracing, "lumen").vertices[::10]
        parts = [sections.points[sections.of_points(chain)][::4] for chain in lumen.chains]
        used = [self.course.in_space(p, np.full(len(p), max(n - 1, 0))) for n, p in enumerate(parts)]
        near = vertices[length(vertices) < WINDOW[1] / 2]
        return bool(np.mean(KDTree(np.concatenate(used)).query(near)[0] > OFF_COURSE) > OFF_COURSE_SHARE)


def _within_window(fork: Fork) -> Fork:
    heights = fork.sections.centres[:, 2]
    return fork.with_chains(
        c[(heights[c] > WINDOW[0] - 0.1) & (heights[c] < WINDOW[1] + 0.1)] for c in fork.chains
    )
