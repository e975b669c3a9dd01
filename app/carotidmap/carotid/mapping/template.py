"""The L-shaped carotid template (Chen and Chiu 2016, Fig. 2c).

r runs round the artery and s along it, both in mm, with s = 0 at the bifurcation. The CCA spans
r from −L_ECA to L_ICA, the ICA from 0 to L_ICA, and each is periodic in its own width.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import linalg, sparse

from carotidmap.carotid.mapping.chart import ECA_COLUMNS, ICA_COLUMNS, ROW_STEP
from carotidmap.carotid.meshes import branch_ends
from carotidmap.core.arrays import Floats, Ints, Mask, kernel, unit
from carotidmap.core.motions import rigid
from carotidmap.core.template import Grid, Template
from carotidmap.core.tracing import Mesh

COARSE_SPACING = 1.0
BULB = (-5.0, 5.0)
"""The bulb's extent in s."""
TAPER = 2.0
"""mm over which a warp fades out toward the bifurcation."""
END_TAPER = 5.0
"""And toward the end of a short scan. A steeper fade folds fine cells, unseen by the coarse ones."""
BEHIND = 0.45
"""The artery is seen with its ICA on the right, as on the map, unless a normal points this far back."""
FORK_TURN = (20.0, 65.0)
"""Degrees, least and most, by which it is turned from face on. Further, one branch hides the other."""
VIEW_RISE = 0.2
"""The tangent of the angle from which it is seen from above."""
COURSE_SD = 2.5
"""mm along the artery over which its direction is averaged, so that sections do not rock as they advance."""


@kernel
def _to_chart(
    coordinates: Floats,
    in_ica: Mask,
    eca: float,
    ica: float,
    origin: int,
    row_step: float,
    columns: tuple[int, int],
) -> tuple[Floats, Floats]:
    pixels = np.empty(coordinates.shape)
    jacobian = np.zeros((*coordinates.shape, 2), np.float32)
    per_eca, per_ica = (columns[0] - 1) / eca, (columns[1] - 1) / ica
    for j in range(len(coordinates)):
        for n in range(len(in_ica)):
            r, s = coordinates[j, n, 0], coordinates[j, n, 1]
            low = 0.0 if in_ica[n] else -eca
            if not low <= r < ica:
                r = low + (r - low) % (ica - low)
            jacobian[j, n, 0, 1] = 1 / row_step
            if r < 0 and s > 0:  # the ECA is not on the template
                s = jacobian[j, n, 0, 1] = 0.0
            pixels[j, n, 0] = origin + s / row_step
            pixels[j, n, 1] = (r + eca) * per_eca if r < 0 else columns[0] + r * per_ica
            jacobian[j, n, 1, 0] = per_eca if r < 0 else per_ica
    return pixels, jacobian


@dataclass(frozen=True)
class CarotidTemplate(Template):
    """Sizes are counts of grid steps."""

    spacing: float
    eca_steps: int  # L_ECA
    ica_steps: int  # L_ICA
    cca_rows: int  # below the bifurcation
    ica_rows: int  # above it
    chart_origin: int  # the chart's row at s = 0
    chart_row_step: float = ROW_STEP  # mm
    chart_columns: tuple[int, int] = (ECA_COLUMNS, ICA_COLUMNS)

    name = "carotid"
    axis_labels = ("Around the artery, r (mm)", "From the bifurcation, s (mm)")
    pinned_labels = ("BF",)
    is_vessel = True
    section_depth = 4.0

    @property
    def widths(self) -> tuple[float, float]:
        """L_ECA and L_ICA in mm."""
        return self.eca_steps * self.spacing, self.ica_steps * self.spacing

    def with_spacing(self, spacing: float) -> "CarotidTemplate":
        """About the same L, no longer than this one, with other landmarks."""
        counts = (self.eca_steps, self.ica_steps, self.cca_rows, self.ica_rows)
        eca, ica, below, above = (max(int(count * self.spacing / spacing), 1) for count in counts)
        return replace(
            self,
            spacing=spacing,
            eca_steps=max(eca, 3),
            ica_steps=max(ica, 3),
            cca_rows=below,
            ica_rows=above,
        )

    def _lines(self, stride: float = 1) -> tuple[Ints, Ints]:
        """The steps of about every `stride`-th row and column, with both ends and zero among them."""

        def spread(below: int, above: int) -> Ints:
            parts = [np.linspace(0, end, max(round(abs(end) / stride), 3) + 1) for end in (-below, above)]
            return np.unique(np.concatenate(parts).round().astype(int))

        return spread(self.cca_rows, self.ica_rows), spread(self.eca_steps, self.ica_steps)

    @cached_property
    def _table(self) -> Ints:
        """The landmark at each (row, column), the last column repeating the seam's; -1 outside the L."""
        rows, columns = self._lines()
        inside = (rows[:, None] <= 0) | (columns >= 0)
        inside[:, -1] = False
        table = np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1)
        table[:, -1] = np.where(rows <= 0, table[:, 0], table[:, self.eca_steps])
        return table

    @cached_property
    def points(self) -> Floats:
        row, column = np.nonzero(self._table[:, :-1] >= 0)
        return np.column_stack([column - self.eca_steps, row - self.cca_rows]) * self.spacing

    def _grid(self, stride: float) -> Grid:
        rows, columns = self._lines(stride)
        table = self._table[np.ix_(rows + self.cca_rows, columns + self.eca_steps)]
        i, j = np.nonzero((table[:-1, :-1] >= 0) & (table[1:, :-1] >= 0))
        i = np.concatenate([i[:, None] + [0, 1, 1], i[:, None] + [0, 1, 0]])
        j = np.concatenate([j[:, None] + [0, 0, 1], j[:, None] + [0, 1, 1]])
        landmarks, cells = np.unique(table[i, j], return_inverse=True)
        return Grid(landmarks, cells.reshape(-1, 3), np.stack([columns[j], rows[i]], -1) * self.spacing)

    @cached_property
    def grid(self) -> Grid:
        return self._grid(1)

    @property
    def _stride(self) -> float:
        return max(COARSE_SPACING / self.spacing, 1)

    @cached_property
    def coarse(self) -> Grid:
        return self._grid(self._stride)

    @property
    def levels(self) -> list[tuple[Ints, Grid]]:
        """Skewed lattices, which weigh every row and column alike; a square one would favour the edges.

        Warps are bilinear on the coarse cells, so those hold the fine ones in shape.
        """
        r, s = np.rint(self.points / self.spacing).astype(int).T
        periods = dict.fromkeys(max(round(self._stride**2 / density), 1) for density in (1, 3))
        return [
            (np.flatnonzero((r + round(period**0.5) * s) % period == 0), self.coarse) for period in periods
        ]

    @cached_property
    def neighbours(self) -> Ints:
        """(N, 2, 2) the landmarks before and after each in r and in s; itself at an edge."""
        found = np.broadcast_to(np.arange(len(self.points))[:, None, None], (len(self.points), 2, 2)).copy()
        table = self._table
        for direction, (before, after) in enumerate(
            [(table[:, :-1], table[:, 1:]), (table[:-1, :-1], table[1:, :-1])]
        ):
            both = (before >= 0) & (after >= 0)
            found[before[both], direction, 1], found[after[both], direction, 0] = after[both], before[both]
        return found

    def to_chart(self, coordinates: Floats, landmarks: Ints) -> tuple[Floats, Floats]:
        in_ica = self.points[landmarks, 1] > 0
        (eca, ica), chart = self.widths, (self.chart_origin, self.chart_row_step, self.chart_columns)
        return _to_chart(np.ascontiguousarray(coordinates, float), in_ica, eca, ica, *chart)

    @cached_property
    def _from_bifurcation(self) -> Floats:
        """(N,) template distance to the bifurcation, which is at r = −L_ECA, 0 and L_ICA."""
        r, s = self.points.T
        return np.hypot(np.abs(r[:, None] - [-self.widths[0], 0, self.widths[1]]).min(1), s)

    @cached_property
    def _free(self) -> Mask:
        """(N, 2) The bifurcation stays, and a landmark on a horizontal edge moves only along it."""
        on_edge = (self.neighbours[:, 1] == np.arange(len(self.points))[:, None]).any(1)
        return np.column_stack([np.ones_like(on_edge), ~on_edge]) & (self._from_bifurcation > 1e-6)[:, None]

    def constrain(self, field: Floats) -> Floats:
        return field * self._free

    def mobility(self, covered: Mask) -> Floats:
        """Sliding along the artery fades to nothing at the rows where any of the scans ends, and beyond."""
        s = self.points[:, 1]
        ends = np.unique(s[~(covered & covered[:, self.neighbours[:, 1]].all(2)).all(0)])
        along = (np.abs(s[:, None] - ends) / END_TAPER).min(1, initial=1)
        return np.column_stack([np.ones_like(s), along])

    def basis(self, modes: int) -> Floats:
        return _basis(self, modes)

    def _upsampling(self) -> sparse.csr_array:
        """(N, n) bilinear interpolation from the coarse grid."""
        rows, columns = self._lines(self._stride)
        r, s = np.rint(self.points / self.spacing).T
        i = np.clip(np.searchsorted(rows, s) - 1, 0, None)
        j = np.searchsorted(columns, r, "right") - 1
        up, across = (s - rows[i]) / np.diff(rows)[i], (r - columns[j]) / np.diff(columns)[j]
        corners = self._table[
            rows[i[:, None] + [0, 0, 1, 1]] + self.cca_rows,
            columns[j[:, None] + [0, 1, 0, 1]] + self.eca_steps,
        ]
        weights = np.column_stack(
            [(1 - up) * (1 - across), (1 - up) * across, up * (1 - across), up * across]
        )
        at = (np.repeat(np.arange(len(r)), 4), np.searchsorted(self.coarse.landmarks, corners.ravel()))
        return sparse.csr_array((weights.ravel(), at))

    @cached_property
    def regions(self) -> dict[str, Mask]:
        s = self.points[:, 1]
        return {"CCA": s < BULB[0], "Bulb": (s >= BULB[0]) & (s <= BULB[1]), "ICA": s > BULB[1]}

    @property
    def labels(self) -> list[tuple[str, tuple[float, float]]]:
        eca, ica = self.widths
        bottom, top = -self.cca_rows * self.spacing, self.ica_rows * self.spacing
        return [
            ("ICA", (ica / 2, top - 1.5)),
            ("CCA", ((ica - eca) / 2, bottom + 1.5)),
            ("ECA origin", (-eca / 2, 1.2)),
            ("BF", (0.0, 0.0)),
        ]

    def describe(self, landmark: int) -> str:
        return ", ".join(self.locate(landmark))

    def locate(self, landmark: int, direction: str = "") -> tuple[str, str, str]:
        """A landmark's region, wall and level. A side wall takes its `direction` in the patient, if known."""
        r, s = self.points[landmark]
        eca, ica = self.widths
        turn = r / ica if r >= 0 else -r / eca
        region = next(name for name, mask in self.regions.items() if mask[landmark])
        if s > 0 and not 0.125 < turn < 0.875:
            wall = "flow-divider wall"
        elif 0.33 <= turn <= 0.67:
            wall = "ECA side" if r < 0 else "ICA side" if region == "CCA" else "outer wall"
        else:  # most often the first is posteromedial and the second anterolateral, but not in everyone
            wall = f"{direction or ('first side' if turn < 0.5 else 'second side')} wall"
        level = f"{abs(s):.0f} mm {'above' if s > 0 else 'below'}" if abs(s) >= 0.5 else "at"
        return region, wall, f"{level} the bifurcation"

    def length(self, shape: Floats, landmarks: Ints) -> float:
        """Along the artery, on its wall."""
        before, after = self.neighbours[landmarks, 1].T
        steps = np.linalg.norm(shape[after] - shape[before], axis=1) / 2
        rows = np.unique(self.points[landmarks, 1], return_inverse=True)[1]
        return float(np.sum(np.bincount(rows, np.nan_to_num(steps, nan=self.spacing)) / np.bincount(rows)))

    def grid_lines(self, displacement: Floats) -> Floats:
        """With no diagonals."""
        corners = self.coarse.corners
        sides = (corners - np.roll(corners, 1, 1)).reshape(-1, 2)
        return super().grid_lines(displacement)[(np.abs(sides) < 1e-9).any(1)]

    def home_view(self, shape: Floats, facing: Floats) -> tuple[Floats, Floats]:
        """Upright, and turned no further than shows both branches."""
        turn = np.degrees(np.arctan2(abs(facing[0]), abs(facing[1])))
        turn = np.radians(np.clip(turn, *FORK_TURN)) * (-1 if facing[0] < 0 else 1)
        toward = [np.sin(turn), np.cos(turn) * (1 if facing[1] > BEHIND else -1), VIEW_RISE]
        return np.array(toward), np.array([0.0, 0.0, 1.0])

    @cached_property
    def branch_origin(self) -> Ints:
        r, s = self.points.T
        return np.flatnonzero((s == 0) & (r <= 0))

    def open_ends(self, shape: Floats, context: Mesh | None) -> dict[str, Floats]:
        return branch_ends(shape, context, self)

    def section_frame(self, shape: Floats, inner: Floats, landmark: int) -> Floats:
        """Across the vessel, about its middle: the standard frame, tilted the shortest way to its course."""
        along = (self.points[:, 1] - self.points[landmark, 1]) / COURSE_SD
        near = np.flatnonzero(np.abs(along) < 3)
        steps = np.diff(shape[self.neighbours[near, 1]], axis=1)[:, 0]
        known = np.isfinite(steps[:, 0])
        near, weights = near[known], np.exp(-0.5 * along[near[known]] ** 2)
        if not len(near):
            return rigid(np.eye(3), shape[landmark])
        x, y, z = course = unit(weights @ unit(steps[known]))
        turn = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
        middle = np.average(shape[near], 0, weights)
        middle += course * (course @ (shape[landmark] - middle))
        return rigid(np.eye(3) + turn + turn @ turn / max(1 + z, 1e-6), middle)

    def track(self, landmark: int) -> Ints:
        """Along the artery. From under the ECA, it goes on up the wall of the ICA that faces the ECA."""
        r, s = self.points.T
        return np.flatnonzero(np.where(s > 0, r == max(r[landmark], 0), r == r[landmark]))


def _fade(distance: Floats) -> Floats:
    return np.sin(np.pi / 2 * np.minimum(distance / TAPER, 1))


@lru_cache(maxsize=2)
def _basis(template: CarotidTemplate, modes: int) -> Floats:
    """Laplacian eigenvectors of the coarse grid, interpolated, and faded out at the bifurcation.

    Both directions share them. Sliding along the artery is cut off at the horizontal edges within one
    cell, because scans disagree most there: each ends on its own slice, at its own tilt.
    """
    grid = template.coarse
    size = len(grid.landmarks)
    opposite = np.roll(grid.corners, 1, 1) - np.roll(grid.corners, -1, 1)
    areas = np.abs(np.linalg.det(opposite[:, :2])) / 2
    stiffness = np.zeros((size, size))
    np.add.at(
        stiffness,
        (grid.cells[:, :, None], grid.cells[:, None]),
        opposite @ opposite.mT / (4 * areas)[:, None, None],
    )
    root = np.sqrt(np.bincount(grid.cells.ravel(), np.repeat(areas / 3, 3)))
    vectors = linalg.eigh((stiffness / root / root[:, None]).astype(np.float32), driver="evd")[1][:, :modes]
    vectors *= (_fade(template._from_bifurcation[grid.landmarks]) / root)[:, None]
    upsampling, count = template._upsampling().astype(np.float32), vectors.shape[1]
    basis = np.zeros((len(template.points), 2, 2 * count), np.float32)
    for d in range(2):
        fields = vectors * template._free[grid.landmarks, d, None]
        fields /= np.sqrt(np.einsum("nk,nk->k", fields, stiffness @ fields) / areas.sum())
        basis[:, d, d * count : (d + 1) * count] = upsampling @ fields.astype(np.float32)
    return basis
