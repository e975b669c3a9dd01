"""A simulated scan as 3D Slicer keeps one: an image, and a segmentation with named segments on its grid."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from matplotlib.path import Path as Polygon

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Contours, Tracing
from carotidmap.simulation.imaging import component_masks, render
from carotidmap.simulation.scanner import Scene

WALL, LUMEN = 1, 2


def write_volumes(scene: Scene, tracings: dict[Path, Tracing], image_path: Path) -> None:
    """Write a scan's image, and each of its tracings to its path."""
    image, components = render(scene), component_masks(scene)
    _write(image_path, image.voxels, image.affine, {"content": "simulated image"})
    names: dict[str, Any] = {}
    for n, name in enumerate(["wall", "lumen", *components]):
        fields = {"ID": name, "Name": name.capitalize(), "LabelValue": n + 1, "Layer": 0}
        names |= {f"Segment{n}_{field}": value for field, value in fields.items()}
    for path, tracing in tracings.items():
        labels = np.zeros(image.voxels.shape, np.uint8)
        for value, contours in ((WALL, tracing.outer), (LUMEN, tracing.inner)):
            assert isinstance(contours, Contours)
            labels[_filled(contours, image.affine, labels.shape)] = value
        for value, mask in enumerate(components.values(), LUMEN + 1):
            labels[mask & (labels == WALL)] = value
        _write(path, labels, image.affine, {"content": "simulated segmentation", **names})


def _filled(contours: Contours, affine: Floats, shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, bool)
    for polygon in np.split(transform(np.linalg.inv(affine), contours.points), contours.starts[1:-1]):
        low, high = np.clip([polygon.min(0), polygon.max(0) + 1], 0, shape).astype(int)
        i, j = np.mgrid[low[0] : high[0], low[1] : high[1]].reshape(2, -1)
        mask[i, j, round(polygon[0, 2])] ^= Polygon(polygon[:, :2]).contains_points(np.column_stack([i, j]))
    return mask


def _write(path: Path, voxels: Floats, affine: Floats, fields: dict[str, Any]) -> None:
    place = {"space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    header = {"space": "left-posterior-superior", "kinds": ["domain"] * 3, **place, **fields}
    path.parent.mkdir(exist_ok=True)
    nrrd.write(str(path), voxels, header, compression_level=1)
