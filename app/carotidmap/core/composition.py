"""What a wall is made of, and how bright it is. All is in mm, in the coordinates of the scan's own file."""

from dataclasses import dataclass

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask

CALCIFICATION, LIPID, HAEMORRHAGE = COMPONENTS = ("calcification", "lipid", "haemorrhage")
INTENSITY = "intensity"
HOUNSFIELD = "HU"
RESOLVED = 2  # voxels that a fibrous cap must span to be measured


@dataclass(frozen=True, eq=False)
class Component:
    """One kind of tissue in one tracing. It has no voxels if it was looked for and not found."""

    name: str  # one of COMPONENTS
    mask: Mask  # (I, J, K), cropped round it
    affine: Floats  # (4, 4) from (i, j, k) to mm
    vertices: Floats  # (V, 3) its surface
    faces: Ints  # (F, 3), wound outward
    lumen_distance: Floats  # (V,) from each vertex to the lumen


@dataclass(frozen=True, eq=False)
class Intensity:
    """The mean grey level of a scan's image through the wall, under points of the outer wall."""

    points: Floats  # (P, 3)
    levels: Floats  # (P,) NaN where the image does not reach
    scale: str = ""  # HOUNSFIELD, or the manifest's name for a scale that scans share; "" if it is their own


@dataclass(frozen=True, eq=False)
class Composition:
    """What a scan says of its wall besides the two boundaries."""

    components: tuple[Component, ...] = ()  # of all its tracings, so a name may come several times
    intensity: Intensity | None = None
    plaque_only: bool = False  # the outer boundary is that of lumen and plaque: no outer wall was traced


def cap_limit(core: Component) -> float:
    """mm: the least distance from core to lumen that its voxels resolve, taking them within a slice."""
    return RESOLVED * float(np.median(np.linalg.norm(core.affine[:3, :3], axis=0)))
