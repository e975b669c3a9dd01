"""What makes a carotid scan unusable, and what in it deserves a notice."""

from collections.abc import Sequence

import numpy as np

from carotidmap.carotid.anatomy.branches import NEAR, OVER_TRUNK, Fork
from carotidmap.carotid.anatomy.gaps import BREAK, SKIPPED
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.carotid.biomarkers import profile
from carotidmap.carotid.mapping.hidden import unobserved
from carotidmap.carotid.scan import MAIN, SIDE, CarotidScan
from carotidmap.carotid.signed_distance import MAX_GAP, SignedDistance, levels_of
from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.geometry import border_edges
from carotidmap.core.tracing import Boundary, Mesh, Tracing

EXTENT = (9.0, 600.0)
"""mm: the least and greatest plausible length of what was traced."""
CALIBRE = (2.5, 25.0)
"""mm: the least and greatest plausible diameter of a carotid."""
GROSS_CROSSING = (0.5, 0.1)
"""A lumen more than this many mm outside the wall, over more than this share of it, is a mistake."""


def check_boundaries(tracings: Sequence[Tracing]) -> None:
    """Every repeat needs a lumen; a wall is optional, but then for all of them."""
    for tracing in tracings:
        if tracing.inner is None:
            raise InputError("there is a wall but no lumen", file=tracing.file)
        if tracing.outer is None and any(other.outer for other in tracings):
            raise InputError(
                f"repeat {tracing.repeat!r} has no wall, but other repeats do", file=tracing.file
            )


def _unit_hint(size: float, plausible: tuple[float, float]) -> str:
    for unit, name, factor in (("cm", "centimetres", 10), ("m", "metres", 1000)):
        if plausible[0] <= size * factor <= plausible[1]:
            return f"the file is probably in {name}: put {unit} in the manifest's units column"
    return "check the manifest's units column"


def _extent(boundary: Boundary) -> float:
    points = boundary.vertices if isinstance(boundary, Mesh) else boundary.points
    return 2 * float(np.linalg.norm(points - points.mean(0), axis=1).max())


def check_extent(boundary: Boundary, name: str = "artery") -> None:
    extent = _extent(boundary)
    if not EXTENT[0] <= extent <= EXTENT[1]:
        raise InputError(
            f"implausible size: the {name} is {extent:.3g} mm long; {_unit_hint(extent, EXTENT)}"
        )


def check_calibre(sections: Sections) -> None:
    """Sections roughly across the artery must be about as wide as one."""
    if not len(sections.areas):
        return
    diameter = 2 * np.sqrt(np.percentile(sections.areas, 75) / np.pi)
    if not CALIBRE[0] <= diameter <= CALIBRE[1]:
        raise InputError(
            f"implausible size: the artery is {diameter:.3g} mm wide; {_unit_hint(diameter, CALIBRE)}"
        )


def check_overlap(fork: Fork, name: str, tracing: Tracing) -> None:
    """A boundary must lie along the one that the scan's anatomy was found on."""
    if fork.size >= 4:
        return
    boundary = tracing.outer if name == "wall" else tracing.inner
    try:
        if boundary:
            check_extent(boundary, name)
    except InputError as error:
        raise InputError(error.problems, file=tracing.file) from None
    if isinstance(boundary, Mesh) and len(border_edges(boundary.faces)) and len(fork.sections) < 4:
        raise InputError(
            f"the {name} is open along its length, over more than a third of the way round; "
            "segment all of it, in an image that is not cropped there",
            file=tracing.file,
        )
    cause = (
        "lies outside the wall" if name == "lumen" and tracing.outer else "lies apart from the first repeat"
    )
    raise InputError(
        f"the {name} {cause}; are the files of one scan, in the same coordinates?", file=tracing.file
    )


def leaves_out(fork: Fork) -> bool:
    """Whether sections beside the artery's were not used, before its caps are trimmed."""
    height, used = fork.sections.centres[:, 2], fork.used
    ends = [height[chain[-1]] for chain in fork.arms if len(chain)]
    amid = (height > height[used].min() + 2) & (height < min(ends, default=fork.split) - 2)
    amid[used] = False
    others, sections = np.flatnonzero(amid & (fork.sections.areas > 0.5)), fork.sections
    if len(others) and len(fork.trunk):
        # What lies within the trunk is the artery itself: a branch that parts early, or a tube's start.
        beside = fork.trunk[np.abs(height[others, None] - height[fork.trunk]).argmin(1)]
        at_fork = np.abs(height[others] - fork.split) < OVER_TRUNK
        within = sections.depths(sections.centres[others], np.where(at_fork, fork.trunk[0], beside)) < 0
        of_tube = (sections.normals is not None) & (height[others] < fork.split)
        others = others[~(within & (at_fork | of_tube))]
    return len(others) > 0


def repairs(fork: Fork, name: str) -> list[str]:
    """What was mended in a boundary's sections, or is missing from them."""
    sections = fork.sections
    used = fork.used
    found = []
    if sections.filled is not None and sections.filled[sections.of_points(used)].any():
        found.append(f"Part of the {name} was not observed; thickness is missing there.")
    elif sections.mended is not None and sections.mended[used].any():
        found.append(f"Holes or non-manifold edges in the {name} mesh were bridged.")
    height = sections.centres[:, 2]
    for chain in (fork.trunk, *fork.arms):
        gaps = np.abs(np.diff(height[chain]))
        if len(gaps) and gaps.max() > MAX_GAP:
            found.append(
                f"The {name} has a gap of over {MAX_GAP:.0f} mm between slices, which is marked missing."
            )
        elif len(gaps) and gaps.max() > BREAK and sections.normals is not None:
            found.append(f"The {name} is broken, or runs into another vessel; that stretch is missing.")
        elif len(gaps) and gaps.max() > SKIPPED * np.sort(gaps)[(len(gaps) - 1) // 2]:
            found.append(f"Missing slices of the {name} were interpolated.")
    return found


def _lumen_outside(scan: CarotidScan, repeat: int) -> Floats:
    """mm by which points spread over the lumen lie outside the wall, wherever both were traced."""
    assert scan.wall is not None and scan.lumen is not None
    lumen = scan.lumen
    level, place = np.nonzero(lumen.index[repeat] >= 0)
    rings = lumen.rings[lumen.index[repeat, level, place], :: 8 if repeat else 4]
    points = np.dstack([rings, np.broadcast_to(lumen.heights[level, None], rings.shape[:2])]).reshape(-1, 3)
    places = np.repeat(place, rings.shape[1])
    outside = SignedDistance(scan.wall, repeat).distance(lumen.in_space(points, places), places)
    judged = np.isfinite(outside) & ~unobserved(scan, lumen.in_space(points, places))
    if not scan.has_eca and (lumen.index[repeat, :, SIDE] >= 0).any():  # its lumen leaves through the wall
        judged &= (places == MAIN) & ((points[:, 0] > 0) | (points[:, 2] > 0) | (points[:, 2] < -NEAR))
    return outside[judged]


def crossing_fault(scan: CarotidScan, repeat: int) -> str:
    """Why the lumen and wall of one tracing (counted from 1) cannot both be right; empty if they can."""
    if scan.wall is None or scan.lumen is None:
        return ""
    outside = _lumen_outside(scan, repeat)
    if not len(outside):
        return "the lumen lies outside the wall: they share no slice"
    if np.percentile(np.abs(outside), 90) < 0.01:
        return "the lumen and the wall are the same surface"
    if np.mean(outside > 0) > 0.8 and np.median(outside) > 0.05:
        return "the lumen lies outside the wall all round; are lumen and wall swapped?"
    if (share := np.mean(outside > GROSS_CROSSING[0])) > GROSS_CROSSING[1]:
        return f"{share:.0%} of the lumen lies outside the wall, by up to {outside.max():.1f} mm"
    return ""


def _untraced_throat(scan: CarotidScan) -> list[str]:
    if scan.unobserved is None or not (slices := profile(scan)).throat_untraced(-np.inf, np.inf):
        return []
    least = slices.least_stenosis(np.inf)
    bound = f" The stenosis is at least {least:.0f} %." if least > 0 else ""
    return [f"The lumen was not traced where it is narrowest, so its least diameter is missing.{bound}"]


def inspect(scan: CarotidScan) -> list[str]:
    """Notices on the mean lumen, and on how it agrees with the wall."""
    wall, lumen, found = scan.wall, scan.lumen, _untraced_throat(scan)
    if wall is None or lumen is None:
        return found
    outside = _lumen_outside(scan, 0)
    if (share := np.mean(outside > 0.02)) > 0:
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        found.append(f"The lumen crosses the wall over {amount} of its surface; thickness is zero there.")
    for at, branch in ((MAIN, "CCA or ICA"), (SIDE, "ECA"))[: 2 if scan.has_eca else 1]:
        if np.sum(levels_of(wall, at) & ~levels_of(lumen, at) & ((at == MAIN) | (wall.heights > 0))) > 2:
            found.append(f"Part of the {branch} has a wall but no lumen: it is occluded or untraced.")
    if scan.has_eca and not (lumen.index[0, :, SIDE] >= 0).any():
        found.append("The ECA has no lumen; thickness is missing at its origin.")
    return found
