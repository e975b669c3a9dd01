"""Which pieces of a segmentation are strays."""

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.manifest import Kind
from carotidmap.readers.files import IMPORTING

SPECK, SMALL = 0.01, 0.2  # of the largest piece's size
SPECK_GAP, SMALL_GAP = 0.005, 0.1  # of its extent


def strays(points: Floats, piece_of: Ints, sizes: Floats, kind: Kind) -> Mask:
    """(K,) True for each piece to drop, given points (P, 3), the piece of each, and sizes (K,).

    A layer is one piece, so all small ones go. An artery may be interrupted by a tight stenosis or
    a missing slice, so a small piece goes only if it lies far from what is kept.
    """
    share = sizes / sizes.max()
    stray = share < SMALL
    if kind == "layer" or not stray.any():
        return stray
    with IMPORTING:
        from scipy.spatial import KDTree

    joined = ~stray
    extent = np.linalg.norm(np.ptp(points[joined[piece_of]], axis=0))
    reach = extent * np.where(share < SPECK, SPECK_GAP, SMALL_GAP)
    while joined.any() and stray.any():
        loose = stray[piece_of]
        tree = KDTree(points[joined[piece_of]], balanced_tree=False)
        gaps = tree.query(points[loose], distance_upper_bound=reach[stray].max())[0]
        joined = np.bincount(piece_of[loose], gaps < reach[piece_of[loose]], len(sizes)) > 0
        stray &= ~joined
    return stray
