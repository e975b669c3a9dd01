"""What the `branch` labels of traced contours say about the anatomy."""

from dataclasses import dataclass

import numpy as np

from carotidmap.carotid.anatomy.branches import Fork
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.core.arrays import Floats, length
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Boundary, Contours


@dataclass(frozen=True, eq=False)
class Labels:
    """The centres (n, 3) of the contours with each label, in the file's coordinates."""

    cca: Floats
    ica: Floats
    eca: Floats

    @classmethod
    def of(cls, boundary: Boundary | None) -> "Labels":
        if not isinstance(boundary, Contours) or not boundary.branches:
            return cls(*np.zeros((3, 0, 3)))
        sections, names = Sections(boundary.points, boundary.starts), np.array(boundary.branches)
        middles = (sections.points + sections.following) / 2
        centres = sections.total(middles * sections.sides[:, None]) / sections.perimeters[:, None]
        return cls(*(centres[names == name] for name in ("cca", "ica", "eca")))

    def junction(self) -> tuple[Floats, Floats] | None:
        """The point between the last CCA contour and the first ICA contour, and the way from CCA to ICA."""
        if not len(self.cca) or not len(self.ica):
            return None
        last, first = np.divmod(length(self.cca[:, None] - self.ica).argmin(), len(self.ica))
        return (self.cca[last] + self.ica[first]) / 2, self.ica.mean(0) - self.cca.mean(0)

    def ica_arm(self, fork: Fork, pose: Floats) -> int | None:
        """Which arm of a fork, in the frame that `pose` leads to, is labelled the ICA; None if neither."""
        votes = 0
        for centres, sign in ((self.ica, 1), (self.eca, -1)):
            points = transform(pose, centres)
            points = points[points[:, 2] > fork.split]
            first, second = (length(points[:, None] - fork.sections.centres[arm]).min(1) for arm in fork.arms)
            votes += sign * int(np.sum(first < second) - np.sum(second < first))
        return None if votes == 0 else int(votes < 0)
