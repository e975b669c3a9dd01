"""A smooth surface through the edge of a mask, true to a fraction of a voxel.

The signed distance to the mask's edge is smoothed by twicing, f = G d + G (d − G d), which unlike
one Gaussian G does not shrink a tube. Every voxel centre is then held on its own side of the
surface, so that no thin lumen is lost and no narrow gap closes.
"""

import numpy as np
from scipy import ndimage

from carotidmap.core.arrays import Floats, Mask
from carotidmap.core.motions import transform
from carotidmap.core.tracing import Mesh
from carotidmap.readers.meshes.vtk_files import VTK_LOCK, triangles

# All in units of the finest voxel side.
SIGMA = 1.3
BAND = 4.0  # distances are needed only this far from the edge
CLEARANCE = 0.04  # between the surface and a voxel's centre


def isosurface(mask: Mask, affine: Floats) -> Mesh:
    """The surface in mm, facing outward, and open where the mask touches the edge of its grid."""
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    spacing = spacing / spacing.min()
    side = np.where(mask, np.float32(1), np.float32(-1))
    depth = side * (
        np.sqrt(np.maximum(_squared_distance(mask, spacing), _squared_distance(~mask, spacing))) - 0.5
    )
    smooth = _blur(depth, spacing)
    smooth += _blur(depth - smooth, spacing)
    if (lost := side * smooth < 0).any():  # smoothing has met a fine feature there, not a step
        np.copyto(smooth, depth, where=ndimage.maximum_filter(lost, 3))
    vertices, faces = _contour(side * np.maximum(side * smooth, CLEARANCE))
    return Mesh(
        transform(affine, vertices[:, ::-1].astype(float)), faces[:, :: -int(np.sign(np.linalg.det(affine)))]
    )


def _blur(field: Floats, spacing: Floats) -> Floats:
    return ndimage.gaussian_filter(field, SIGMA / np.sqrt(spacing), mode="nearest", truncate=3)


def _squared_distance(mask: Mask, spacing: Floats) -> Floats:
    """To the nearest voxel outside the mask, cut off beyond the band; several times faster than in full."""
    reach = max(BAND, 1.5 * spacing.max())
    squared = mask * np.float32(reach**2)
    for axis, step in enumerate(spacing):
        before, after = np.moveaxis(squared, axis, 0), np.moveaxis(squared := squared.copy(), axis, 0)
        for shift in range(1, min(int(np.ceil(reach / step)), len(before))):
            farther = before + np.float32((shift * step) ** 2)
            np.minimum(after[shift:], farther[:-shift], out=after[shift:])
            np.minimum(after[:-shift], farther[shift:], out=after[:-shift])
    return squared


def _contour(field: Floats) -> tuple[Floats, Floats]:
    """The zero level as vertices (k, j, i) and faces."""
    with VTK_LOCK:
        from vtkmodules.util.numpy_support import numpy_to_vtk
        from vtkmodules.vtkCommonDataModel import vtkImageData
        from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

        grid = vtkImageData()
        grid.SetDimensions(*field.shape[::-1])
        grid.GetPointData().SetScalars(numpy_to_vtk(field.ravel()))
        edges = vtkFlyingEdges3D()
        edges.SetInputData(grid)
        edges.SetValue(0, 0.0)
        edges.ComputeNormalsOff()
        edges.ComputeScalarsOff()
        edges.Update()
        return triangles(edges.GetOutput())
