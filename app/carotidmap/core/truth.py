"""What a simulator knows of a scan, and no method can: where its points lie on the organ at rest."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats

NEIGHBOURS = 12
RIDGE = 0.01
"""Of the neighbours' spread. They lie on a surface, so across it the scan's overall turn has to decide."""
FARTHEST = 1.0
"""Points further from their nearest sample, on average, than the samples are apart belong to another scan."""


@dataclass(frozen=True, eq=False)
class TruePlaces:
    """Some points of one scan's outer surface. A place at rest is the same at every visit."""

    points: Floats  # (K, 3) mm in the scan's own coordinates
    rest: Floats  # (K, 3) mm

    def to_rest(self, points: Floats) -> Floats:
        """The places at rest of points (n, 3) on the same surface, each by an affine fit to nearby samples.

        All are NaN if the points do not lie on that surface.
        """
        from scipy.spatial import KDTree

        known, rest = self.points.astype(float), self.rest.astype(float)
        tree = KDTree(known)
        distances, near = tree.query(points, NEIGHBOURS)
        if not distances[:, 0].mean() < FARTHEST * tree.query(known, [NEIGHBOURS // 2])[0].mean():
            return np.full(points.shape, np.nan)
        left, _, right = np.linalg.svd((known - known.mean(0)).T @ rest)
        turn = left @ right  # it reflects for a right artery
        bent = (rest - known @ turn)[near]
        middle = known[near].mean(1, keepdims=True)
        offsets = known[near] - middle
        spread = offsets.mT @ offsets
        ridge = RIDGE * np.trace(spread, axis1=1, axis2=2)[:, None, None] * np.eye(3)
        slopes = np.linalg.solve(spread + ridge, offsets.mT @ bent)
        return points @ turn + bent.mean(1) + ((points[:, None] - middle) @ slopes)[:, 0]
