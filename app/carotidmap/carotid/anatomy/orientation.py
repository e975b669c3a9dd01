"""Which way a surveyed artery faces: which arm is its ICA, and what fixed its bifurcation."""

from collections.abc import Sequence
from dataclasses import dataclass

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.anatomy.labels import Labels
from carotidmap.carotid.anatomy.naming import length_cue, likeness
from carotidmap.carotid.anatomy.placing import toward_ica
from carotidmap.carotid.anatomy.survey import WALL_PARTS_LATER, Survey
from carotidmap.carotid.anatomy.tube import LEAST_LEAN, Hints, lean, ledge_jump
from carotidmap.carotid.scan import Level
from carotidmap.core.arrays import Floats, length


@dataclass(frozen=True, eq=False)
class Orientation:
    level: Level
    toward_ica: Floats  # (2,) from the ECA, or from where it would be
    exchanged: bool = False  # the ICA is the second arm
    ratio: float = 1.0  # as `CarotidScan.branch_ratio`
    named: bool = False
    wall_split: float | None = None  # where a wall that never divides is taken to, if the lumen tells
    notices: tuple[str, ...] = ()


def orient(found: Survey, outer: Sequence[Fork], hints: Hints, labels: Labels, ica: str) -> Orientation:
    """From each repeat's `outer` boundary. `ica` is the manifest's cell."""
    forked, single = ([fork for fork in outer if fork.divides == kind] for kind in (True, False))
    if len(forked) > len(single):
        return _by_branches(found, forked, labels, ica)
    if found.guide.divides:
        return _by_guide(found, exchanged=not len(single[0].arms[0]))
    return _by_lean(found, single[0], hints)


def _by_branches(found: Survey, forks: Sequence[Fork], labels: Labels, ica: str) -> Orientation:
    wall, lumen = found.tracing.outer, found.tracing.inner
    assert lumen is not None
    ratio = likeness(forks, by_wall=wall is not None)
    if not ica:
        ratio *= length_cue(wall or lumen, found.pose, found.guide)
    labelled = labels.ica_arm(found.guide, found.pose)
    exchanged = (ratio < 1) != (ica == "smaller") if labelled is None else labelled == 1
    sign = -1 if exchanged else 1
    return Orientation(
        "fork", sign * toward_ica(forks), exchanged, ratio**sign, labelled is not None or bool(ica)
    )


def _wall_split(found: Survey) -> float | None:
    """Where the wall would divide, if it was the lumen that showed the level: that divides lower."""
    by_lumen = "wall" in found.sections and found.guide.sections is found.sections["lumen"]
    return found.guide.split + WALL_PARTS_LATER if by_lumen else None


def _by_guide(found: Survey, exchanged: bool) -> Orientation:
    """The start of an ECA shows, but too little of its wall to use. The arm with a wall is the ICA."""
    notice = "The ECA has no wall. The bifurcation's level and the angle round the artery are from its start."
    return Orientation(
        "stated",
        toward_ica([found.guide]) * (-1 if exchanged else 1),
        exchanged,
        wall_split=_wall_split(found),
        notices=(notice,),
    )


def _by_lean(found: Survey, tube: Fork, hints: Hints) -> Orientation:
    if hints.level is not None:
        level = "as stated"
    else:
        level = "proposed from the bulb" if hints.junction is None else "where the branch labels change"
    direction, angle = lean(tube), "from the way that the ICA leans off the CCA's line"
    if (jump := ledge_jump(tube)) is not None:
        direction, angle = jump, "from the side on which the outline suddenly loses the ECA"
    elif length(direction) < LEAST_LEAN:
        direction = found.pose[:2, abs(found.pose[2, :2]).argmin()]
        angle = "arbitrary, since the ICA does not lean: it is fixed by the file's axes"
    notice = (
        f"No ECA was traced. The bifurcation's level is {level}, and the angle round the artery is {angle}."
    )
    if hints.point is None:
        return Orientation("proposed", direction, wall_split=_wall_split(found), notices=(notice,))
    return Orientation("stated", direction, notices=(notice,))
