"""From where a surface is seen."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.template import Template

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Camera:
    """An orientation in the standard frame. Figures are parallel projections that fit their surface."""

    direction: Vector  # from the surface toward the eye: VTK's position minus focal point
    up: Vector

    @property
    def axes(self) -> Floats:
        """(3, 3) rows of right, up and toward the eye."""
        toward = unit(np.array(self.direction, float))
        right = unit(np.cross(self.up, toward))
        return np.array([right, np.cross(toward, right), toward])


def default_camera(template: Template, shape: Floats, landmark: int | None = None) -> Camera:
    """A view that shows the form of a shape (N, 3), from the side that `landmark` is on."""
    facing = np.zeros(3) if landmark is None else template.normals(shape)[landmark]
    toward, up = template.home_view(shape, facing)
    return Camera(tuple(toward), tuple(up))
