"""From where a surface is seen."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, known_mean, unit
from carotidmap.core.template import Template
from carotidmap.figures.geometry.surfaces import landmark_normals

Vector = tuple[float, float, float]
BEHIND = 0.45
"""A carotid is seen with its ICA on the right, as on the map, unless a normal points this far back."""
FORK_TURN = (20.0, 50.0)
"""Degrees, least and most, by which a carotid is turned from face on. Further, one branch hides the other."""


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
    normals = landmark_normals(template, shape)
    wanted = np.zeros(3) if landmark is None else normals[landmark]
    if template.name == "carotid":
        turn = np.degrees(np.arctan2(abs(wanted[0]), abs(wanted[1])))
        turn = np.radians(np.clip(turn, *FORK_TURN)) * (-1 if wanted[0] < 0 else 1)
        return Camera((np.sin(turn), np.cos(turn) * (1 if wanted[1] > BEHIND else -1), 0.2), (0, 0, 1))
    centred = np.nan_to_num(shape - known_mean(shape)).astype(float)
    if template.name == "sphere":
        axes = np.linalg.svd(centred, full_matrices=False)[2]
        _, up, toward = axes * np.sign(axes[[0, 1, 2], np.abs(axes).argmax(1)])[:, None]
        toward = toward * (-1 if toward @ wanted < 0 else 1)
    else:  # as the flat map lies
        right, up = unit(template.flat.T @ centred)
        toward = unit(np.cross(right, up))
    tilt = {"disk": 0.6, "sphere": 0.25}.get(template.name, 0.0)
    return Camera(tuple(toward - tilt * up), tuple(up + tilt * toward))
