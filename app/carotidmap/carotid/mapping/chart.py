"""The image on which a carotid surface is stored, whatever its study's template.

Rows are ROW_STEP mm apart in s. The first ECA_COLUMNS columns run round the ECA's half of the CCA,
the rest round the ICA's half and, above the bifurcation, round the ICA. Both halves include their ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from carotidmap.carotid.scan import MAIN, SIDE
from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.surface import MappedSurface

ROW_STEP = 0.3
ECA_COLUMNS, ICA_COLUMNS = 41, 65
COLUMNS = ECA_COLUMNS + ICA_COLUMNS


@dataclass(frozen=True)
class Chart:
    """`below` rows lie under the bifurcation's row and `above` over it."""

    below: int
    above: int

    @classmethod
    def spanning(cls, cca_length: float, ica_length: float) -> "Chart":
        return cls(int(np.ceil(cca_length / ROW_STEP - 1e-6)), int(np.ceil(ica_length / ROW_STEP - 1e-6)))

    @property
    def s(self) -> Floats:
        """(H,) mm from the bifurcation."""
        return np.arange(-self.below, self.above + 1) * ROW_STEP

    @property
    def places(self) -> Ints:
        """(H, W) the branch that each pixel belongs or leads to."""
        return np.tile(np.where(np.arange(COLUMNS) < ECA_COLUMNS, SIDE, MAIN), (len(self.s), 1))

    @property
    def used(self) -> Mask:
        """(H, W) the L."""
        return (self.places == MAIN) | (self.s <= 0)[:, None]

    @classmethod
    def reached_by(cls, surfaces: Sequence[MappedSurface], below: int) -> "Chart":
        """The chart that a study's surfaces are on, given its row of the bifurcation."""
        return cls(below, max(each.first_row + len(each.covered) for each in surfaces) - below - 1)

    def holding(self, surface: MappedSurface, source: "Chart", whole: bool = False) -> MappedSurface:
        """A surface that was mapped on `source`, on this chart and cut back to it.

        Where it is shorter it ends in one blank row, which stands for all the rest: one long scan should not
        lengthen everyone's images. If `whole`, it gains them all.
        """
        count, own = len(self.s), len(surface.covered)
        if source == self and (own == count or not whole):
            return surface
        first = surface.first_row + self.below - source.below
        before, after = (1 if row.any() else 0 for row in surface.covered[[0, -1]])
        start, end = (0, count) if whole else (max(first - before, 0), min(first + own + after, count))
        if (start, end) == (first, first + own):
            return replace(surface, first_row=first)
        wanted = np.arange(start, end)
        rows = np.clip(wanted - first, 0, own - 1)
        beyond = rows != wanted - first

        def padded(image: Floats, blank: float = np.nan) -> Floats:
            image = image[rows]
            image[beyond] = blank
            return image

        return replace(
            surface,
            position=surface.position[rows],
            covered=padded(surface.covered, False),
            values={name: padded(image) for name, image in surface.values.items()},
            inner=None if surface.inner is None else padded(surface.inner),
            repeats=None if surface.repeats is None else padded(surface.repeats),
            slope=None if surface.slope is None else surface.slope[rows],
            first_row=start,
        )

    def smoothed(self, image: Floats, known: Mask, pixels: float) -> Floats:
        """Gaussian mean of an image (H, W, C) over its known pixels, round the seams; 0 far from any."""
        stacked = np.where(known[..., None], np.dstack([image, np.ones(known.shape)]), 0)
        stacked = gaussian_filter1d(stacked, pixels, axis=0, mode="constant")
        for tube in (np.s_[: self.below + 1], np.s_[self.below + 1 :, ECA_COLUMNS:]):
            stacked[tube] = gaussian_filter1d(stacked[tube], pixels, axis=1, mode="wrap")
        return stacked[..., :-1] / np.maximum(stacked[..., -1:], 1e-9)

    def tangents(self, image: Floats) -> tuple[Floats, Floats]:
        """Differences of an image (H, W, ...) along its rows and its columns, never across the halves."""
        halves = np.split(image, [ECA_COLUMNS], axis=1)
        along = np.gradient(image, axis=0)
        along[self.below, :ECA_COLUMNS] = along[self.below - 1, :ECA_COLUMNS]
        return along, np.concatenate([np.gradient(half, axis=1) for half in halves], axis=1)
