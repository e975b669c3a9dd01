"""How an artery's shape may differ between visits when only the neck and the probe have moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import null_space
from scipy.special import expit

from carotidmap.carotid.scan import MAIN, CarotidScan
from carotidmap.core.arrays import Floats, length, nanmean, unit

LENGTH = 15.0
"""mm. Standard deviations below are displacements, in mm, at this distance from the bifurcation."""
SHIFT, TURN, TWIST, BEND, BRANCH_ANGLE = 3.0, 4.0, 3.0, 1.5, 0.3
STRAIN, CURVED_STRAIN = 0.05, 0.08
RIPPLE = 0.1
"""mm, of a smooth field with no particular form. A first guess: registration learns it."""
RIPPLE_WIDTH = 6.5
CORE = (-20.0, 15.0)
"""Heights within which the neck's bends are smooth enough for polynomials."""
JOINTS = (-18.0, -28.0, -38.0, -48.0, 12.0, 20.0, 28.0, 36.0, 44.0, 52.0)
"""Heights further out at which the CCA or the ICA may bend some more, as at a joint."""
JOINT_WIDTH = 2.5
"""mm over which it does."""
JOINT_TURN, JOINT_SHIFT = np.radians(3), 0.1
OVERHANG = 5.0
"""mm. A joint needs this much artery beyond it, and the polynomials stop growing this far past the end."""
STRETCH, LINK = 0.03, 5.0
"""An artery bends more easily than it stretches: this is the SD of its strain over each so many mm. Without
it, a branch that leans off the axis could slide along itself unseen, by millimetres at its far end."""
MOUTH_SPAN = (-5.0, 2.5)
"""A fork holds the `CORE` in place by itself. With no ECA, only these heights are free to stretch."""

_PAIRS = list(combinations_with_replacement(range(3), 2))
_KNOTS = np.array([-7.0, 0, 7]), np.array([-3.5, 3.5]), np.array([-17.5, -10.5, -3.5, 3.5, 10.5])
_LINEAR, _QUADRATIC, _BRANCHES, _LASTING, _BUMPS = 1, 4, 11, 13, 16
RIPPLE_MODES = 3 * int(np.prod([len(knots) for knots in _KNOTS]))
"""The bumps come last among the modes."""


def _core_functions(points: Floats, heights: tuple[float, float]) -> Floats:
    """(n, B): 1; x, y, z; their products; z³; a hinge for each branch; xz, yz and z² again; Gaussian bumps.

    The first products are for small strains, and stop growing outside the `CORE`. The second are for the
    bend and twist of the whole neck, and go on as far as `heights`.
    """
    rows = np.ascontiguousarray(points.T, np.float32)
    scaled, hinge, side = rows / LENGTH, np.logaddexp(0, rows[2]) / LENGTH, np.tanh(rows[0] / 2)
    bx, by, bz = (
        np.exp(-(((rows[d] - _KNOTS[d][:, None].astype(np.float32)) / RIPPLE_WIDTH) ** 2)) for d in range(3)
    )
    bumps = (bx[:, None, None] * by[:, None] * bz).reshape(RIPPLE_MODES // 3, -1)
    held, whole = (
        np.vstack([scaled[:2], np.clip(scaled[2], *np.array(ends, np.float32) / LENGTH)])
        for ends in (CORE, heights)
    )
    products, lasting = [held[i] * held[j] for i, j in _PAIRS], whole * whole[2]
    hinges = [hinge * (1 + side) / 2, hinge * (1 - side) / 2]
    return np.vstack(
        [np.ones_like(side), scaled, *products, held[2] * products[-1], *hinges, lasting, bumps], dtype=float
    ).T


@cache
def _core_mixing() -> Floats:
    """(B, 3, K) each mode as weights on `_core_functions`, scaled to its standard deviation."""

    def times_z(i: int) -> int:
        return _LASTING + i

    def freely(first: int, last: int, sd: float) -> list[dict[tuple[int, int], float]]:
        return [{(b, d): sd} for b in range(first, last) for d in range(3)]

    size = _BUMPS + RIPPLE_MODES // 3
    modes = (
        freely(0, _LINEAR, SHIFT)
        + freely(_LINEAR, _QUADRATIC, STRAIN)
        + freely(_QUADRATIC, _BRANCHES, CURVED_STRAIN)
    )
    modes += [{(_LINEAR + i, j): TURN, (_LINEAR + j, i): -TURN} for i, j in ((0, 1), (0, 2), (1, 2))]
    modes.append({(times_z(0), 1): TWIST, (times_z(1), 0): -TWIST})
    for d in (0, 1):  # a bend moves the sections aside, and may or may not tilt them with it
        modes.append({(times_z(2), d): BEND / 2})
        modes.append({(times_z(2), d): BEND / 2, (times_z(d), 2): -BEND})
        modes += [{(b, d): BRANCH_ANGLE} for b in range(_BRANCHES, _LASTING)]
    modes += freely(_BUMPS, size, RIPPLE)
    weights = np.zeros((size, 3, len(modes)))
    for k, mode in enumerate(modes):
        for (b, d), weight in mode.items():
            weights[b, d, k] = weight
    return weights


@dataclass(frozen=True, eq=False)
class Posture:
    """The deformations of an artery that is compared between two `heights`."""

    heights: tuple[float, float]
    joints: Floats  # (J, 3) the centre of the vessel at each of the `JOINTS` that it reaches
    tangents: Floats  # (J, 3) its direction there
    links: Floats  # (2, C, 3) the ends of short pieces of the centre line that resist stretching

    def functions(self, points: Floats) -> Floats:
        """(n, B): for each joint a step, and that step times x, y and z from it; then the core's."""
        core = _core_functions(points, (self.heights[0] - OVERHANG, self.heights[1] + OVERHANG))
        if not len(self.joints):
            return core
        columns, distance, z = [], length(points), points[:, 2]
        for joint in self.joints:
            step = expit((distance - length(joint)) * 2 / JOINT_WIDTH)
            step *= expit((z - CORE[0] / 2) * (-1 if joint[2] < CORE[0] / 2 else 1))  # on its own side
            columns += [step[:, None], step[:, None] * (points - joint)]
        return np.hstack([*columns, core])

    def mixing(self) -> Floats:
        """(B, 3, K) each mode as weights on `functions`, scaled to its standard deviation."""
        core, count = _core_mixing(), len(self.joints)
        weights = np.pad(core, [(4 * count, 0), (0, 0), (5 * count, 0)])
        for joint, tangent in enumerate(self.tangents):
            modes = weights[4 * joint : 4 * joint + 4, :, 5 * joint : 5 * joint + 5]
            modes[0, :, :3] = JOINT_SHIFT * np.eye(3)
            # A joint only bends. A round vessel does not show a roll, which would follow the noise.
            for mode, axis in enumerate(null_space(tangent[None]).T, 3):
                modes[1:, :, mode] = JOINT_TURN * np.cross(axis, np.eye(3))
        if self.links.size:
            smooth = weights[..., :-RIPPLE_MODES]
            smooth[:] = smooth @ self._resisting_stretch(smooth)
        return weights

    def _resisting_stretch(self, weights: Floats) -> Floats:
        """(K, K) recombines modes (B, 3, K) so that they seldom change the artery's length."""
        start, end = self.links
        apart = np.tensordot(self.functions(end) - self.functions(start), weights, 1)
        strains = np.einsum("cd,cdk->ck", unit(end - start), apart) / length(end - start)[:, None] / STRETCH
        sizes, modes = np.linalg.eigh(np.eye(weights.shape[2]) + strains.T @ strains)
        return modes / np.sqrt(sizes) @ modes.T


def posture_of(scans: Sequence[CarotidScan], mapped: tuple[float, float]) -> Posture:
    """For visits that are `mapped` between two heights: the core, and as much more as two of them share."""
    ends = np.array([scan.outer.heights[scan.outer.index[0, :, MAIN] >= 0][[0, -1]] for scan in scans])
    low = min(CORE[0], max(np.sort(ends[:, 0])[1], mapped[0] - OVERHANG / 2))
    high = max(CORE[1], min(np.sort(ends[:, 1])[-2], mapped[1] + OVERHANG / 2))
    heights = np.array([h for h in JOINTS if low + OVERHANG < h < high - OVERHANG])

    def centre_line(at: Floats) -> Floats:
        return nanmean(np.array([scan.outer.centre_line(MAIN, at) for scan in scans]))

    before, centres, after = (centre_line(heights + on) for on in (-JOINT_WIDTH, 0, JOINT_WIDTH))
    bottom, top = CORE if all(scan.has_eca for scan in scans) else MOUTH_SPAN
    starts = np.r_[np.arange(bottom - LINK, low, -LINK), np.arange(top, high - LINK, LINK)]
    links = np.array([centre_line(starts), centre_line(starts + LINK)])
    known = np.isfinite(before + after).all(1)
    return Posture(
        (float(low), float(high)),
        centres[known],
        unit(after - before)[known],
        links[:, np.isfinite(links).all((0, 2))],
    )
