"""Simulated patients, one at a time: what changes in them, how they are scanned, and the truth."""

import tempfile
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from matplotlib.path import Path as Outline
from scipy import fft, ndimage, stats

from carotidmap.core.arrays import unit
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.tracing import Tracing
from carotidmap.simulation.artery import Plaque, random_artery
from carotidmap.simulation.cohort import Design, as_read
from carotidmap.simulation.errors import ORDINARY_NOISE, ORDINARY_SHARED_ERROR, ErrorForm
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import WALL, Scene, trace
from carotidmap.storage.studies import load_study
from carotidmap.study.loading import study_from

PUBLIC = Path(__file__).parents[4] / "shared" / "data"
DATA = PUBLIC if PUBLIC.is_dir() else None
REAL_LUMENS = (
    {"lumen": "carotid-smooth/carotid_fluid_geo.stl", "side": "left"},
    {"lumen": "carotid-coarse/car.stl", "side": "left", "units": "cm"},
    {"lumen": "carotid-stenosed/lumen.stl", "side": "left"},
    {"file": "carotid-atlas/HN-Atlas-labels.nrrd", "side": "left", "lumen_label": "102+108+112"},
    {"file": "carotid-atlas/HN-Atlas-labels.nrrd", "side": "right", "lumen_label": "101+107+111"},
)
GRID = 0.25


@dataclass(frozen=True, kw_only=True)
class Row:
    """One kind of patient. Lengths are mm."""

    size: float = 1.0  # of the errors, against the ordinary level
    design: dict = field(default_factory=dict)  # other fields of `Design`
    form: type = ErrorForm
    wall_share: float = 0.5  # of the errors' variance; the lumen has the rest
    repositioning: float = 1.0  # scales the tilt, bend, twist and ripple, and the change of the ICA's angle
    voxels: float = 0.0  # label volumes of this voxel size in place of contours
    real: bool = False  # a public lumen, with a wall put round it
    heights: tuple = ()  # of focal changes by the last visit
    width: float = 2.5  # their SD
    outward: tuple = (0.0, 1.0)  # the share of their height that grows outward lies between these
    on_bulb: bool = False  # the simulator's own change: a little wider, and mostly on plaque; else anywhere
    diffuse: float = 0.0
    visits: int = 2
    wrong: str = ""  # the follow-up is of an "other" artery, or a "mirror" image
    scale: tuple = (1.0, 1.0, 1.0)  # of the follow-up's stated voxels in x, y and z


class Exponential(ErrorForm):
    """Rough at every scale: the correlation falls as exp(−distance / length)."""

    def shared(self, rng, axes):
        shape = [len(axis) + 16 for axis in axes]
        waves = np.meshgrid(
            *(2 * np.pi * fft.fftfreq(n, a[1] - a[0]) for n, a in zip(shape, axes, strict=True)),
            indexing="ij",
            sparse=True,
        )
        gain = (1 / (1 + self.length**2 * sum(k**2 for k in waves))).astype(np.float32)
        gain /= np.sqrt(np.mean(gain**2))
        noise = fft.rfftn(rng.standard_normal(shape, np.float32)) * gain[..., : shape[2] // 2 + 1]
        return fft.irfftn(noise, shape)[tuple(slice(len(axis)) for axis in axes)]

    tracing = shared


class Patchy(ErrorForm):
    """Heavy tails of another kind: each field's size is itself a lognormal field."""

    def _size(self, rng, axes):
        return np.exp(0.4 * ErrorForm(length=6.0).shared(rng, axes) - 0.4**2)

    def shared(self, rng, axes):
        return super().shared(rng, axes) * self._size(rng, axes)

    def tracing(self, rng, axes):
        return super().tracing(rng, axes) * self._size(rng, axes)


class Peaked(ErrorForm):
    """Heavy tails of a third kind: each value is moved to the same quantile of Student's t, with 4 df."""

    def _peaked(self, error):
        normal = np.linspace(-6, 6, 121)
        return np.interp(error, normal, stats.t.ppf(stats.norm.cdf(normal), 4) / 2**0.5).astype(np.float32)

    def shared(self, rng, axes):
        return self._peaked(super().shared(rng, axes))

    def tracing(self, rng, axes):
        return self._peaked(super().tracing(rng, axes))


class Slips(ErrorForm):
    """Whole contours are drawn too wide or too narrow, and one in thirty is three times as far off."""

    def _slices(self, rng, axes, error):
        shape = (len(axes[0]), 1, 1)
        return (0.8 * error + 0.5 * rng.standard_normal(shape)) * np.where(rng.random(shape) < 1 / 30, 3, 1)

    def shared(self, rng, axes):
        return self._slices(rng, axes, super().shared(rng, axes))

    def tracing(self, rng, axes):
        return self._slices(rng, axes, super().tracing(rng, axes))


@dataclass(frozen=True, kw_only=True)
class _Design(Design):
    form: type = ErrorForm

    @property
    def error_form(self):
        return self.form(**vars(super().error_form))


@cache
def _real_lumen(number):
    """Signed distance (z, y, x) to a public lumen in its standard frame, and the grid's first corner."""
    cells = {k: DATA / v if k in ("lumen", "file") else v for k, v in REAL_LUMENS[number].items()}
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame([{"subject": "real", **cells}]).to_csv(Path(folder, "study.csv"), index=False)
        (scan,) = load_study(Path(folder, "study.csv")).scans.values()
    stack, across = scan.lumen, np.arange(-22, 22, GRID)
    pixels = np.stack(np.meshgrid(across, across), -1).reshape(-1, 2)
    levels = [i for i, z in enumerate(stack.heights) if abs(z) < 26 and stack.index[0, i].max() >= 0]
    slices = []
    for rings in stack.index[0, levels]:
        inside = np.any([Outline(stack.rings[r]).contains_points(pixels) for r in rings if r >= 0], 0)
        slices.append(_signed(inside.reshape(len(across), -1)))
    at = np.interp(np.arange(-28, 28, GRID), stack.heights[levels], np.arange(len(levels)))
    below, share = np.minimum(at.astype(int), len(levels) - 2), at[:, None, None]
    slices, share = np.array(slices), share - below[:, None, None]
    inside = (1 - share) * slices[below] + share * slices[below + 1] < 0
    return ndimage.gaussian_filter(_signed(inside), 1.5), np.array([-28.0, -22, -22])


def _signed(inside):
    distance = ndimage.distance_transform_edt
    return (GRID * np.where(inside, 0.5 - distance(inside), distance(~inside) - 0.5)).astype(np.float32)


@dataclass(frozen=True)
class RealShape:
    """A public lumen inside a wall of even thickness."""

    number: int
    intima: float

    @cached_property
    def _first_divided(self):
        """The grid's slice at which the wall divides: above the lumen's, and at z = 0 in the scans."""
        distance, corner = _real_lumen(self.number)
        levels = range(int(-corner[0] / GRID), len(distance))
        return next((n for n in levels if ndimage.label(distance[n] < self.intima)[1] > 1), levels[-1])

    def fields(self, points):
        distance, corner = _real_lumen(self.number)
        corner = [-GRID * self._first_divided, *corner[1:]]
        at = np.moveaxis((points[..., ::-1] - corner) / GRID, -1, 0)
        lumen = ndimage.map_coordinates(distance, at, output=points.dtype, order=1, mode="nearest")
        return lumen - self.intima, lumen


@dataclass(frozen=True)
class Thickened:
    """An artery whose whole wall has grown, `outward` of it outward."""

    artery: object
    by: float
    outward: float

    def fields(self, points):
        wall, lumen = self.artery.fields(points)
        return wall - self.outward * self.by, lumen + (1 - self.outward) * self.by


@dataclass(frozen=True)
class Mound:
    """A Gaussian of that SD over the outer wall, `outward` of whose height grows outward."""

    centre: np.ndarray
    height: float
    width: float
    outward: float


@dataclass(frozen=True)
class Grown:
    """An artery with mounds on it."""

    artery: object
    mounds: tuple

    def fields(self, points):
        before, lumen = self.artery.fields(points)
        wall = before.copy()
        for mound in self.mounds:
            near = (np.linalg.norm(points - mound.centre, axis=-1) < 3 * mound.width + 4) & (before < 4)
            chords = np.linalg.norm(_onto_wall(self.artery, points[near]) - mound.centre, axis=-1)
            height = mound.height * np.exp(-0.5 * (chords / mound.width) ** 2)
            wall[near] -= mound.outward * height
            lumen[near] += (1 - mound.outward) * height
        return wall, lumen


def _onto_wall(artery, points):
    distance = artery.fields(points)[WALL]
    slope = artery.fields(points[:, None] + 0.05 * np.eye(3, dtype=points.dtype))[WALL] - distance[:, None]
    return points - distance[:, None] * unit(slope)


def _mounds(row, artery, rng):
    """Focal changes well apart, anywhere but on the flow divider or the ECA."""
    spans, across = np.linspace(-13, 9, len(row.heights) + 1), np.arange(-20, 20, 0.2)
    for n, height in enumerate(row.heights):
        z = rng.uniform(spans[n] + 2, spans[n + 1] - 2)
        angle = rng.uniform(-np.pi, np.pi) if z < -8 else rng.uniform(-1.2, 1.2)
        section = np.stack([*np.meshgrid(across, across), np.full((len(across),) * 2, z)], -1).reshape(-1, 3)
        inside = section[artery.fields(section)[WALL] < 0]
        furthest = inside[[np.argmax(inside @ [np.cos(angle), np.sin(angle), 0])]]
        yield Mound(_onto_wall(artery, furthest)[0], height, row.width, rng.uniform(*row.outward))


def _part_grown(changes, share):
    """Those that shrink start from their full height."""
    return tuple(replace(each, height=max(-each.height, 0) + share * each.height) for each in changes)


def scenes_of(row, rng):
    """The truth of each visit."""
    real = RealShape(int(rng.integers(len(REAL_LUMENS))), rng.uniform(0.7, 1.1))
    artery, outward, scenes = real if row.real else random_artery(rng), rng.uniform(), []
    mounds = list(_mounds(row, artery, rng))
    on_bulb = [
        Plaque(m.height, rng.normal(2.5, 0.7), rng.normal(0, 0.12), 2.5, 0.65, m.outward) for m in mounds
    ]
    for share in np.linspace(0, 1, row.visits):
        if share and row.wrong == "other":
            artery = random_artery(rng)
        if row.on_bulb:
            shape = replace(artery, plaques=(*artery.plaques, *_part_grown(on_bulb, share)))
        else:
            shape = Grown(artery, _part_grown(mounds, share))
        position = random_position(
            rng,
            mirror=bool(share and row.wrong == "mirror"),
            amount=row.repositioning,
            hinge_sd=np.radians(2) * row.repositioning,
        )
        below, above = rng.uniform([18, 13], [20, 15])
        heights = np.round(position.shift[2] + np.arange(-below, above, row.voxels or 1.0), 2)
        scenes.append(Scene(Thickened(shape, share * row.diffuse, outward), position, heights))
    return scenes


def patient(row, seed):
    """A study of one person, and the truth of each of its visits."""
    rng = np.random.default_rng(seed)
    errors = {"noise": ORDINARY_NOISE * row.size, "shared_error": ORDINARY_SHARED_ERROR * row.size}
    design, scenes = _Design(form=row.form, **errors | row.design), scenes_of(row, rng)
    records = [
        ScanRecord(ScanKey("sim", "left", f"visit {n + 1}"), (), n, f"{2020 + n}-01-01")
        for n in range(row.visits)
    ]
    read = [_read(scene, row, design, rng) for scene in scenes]
    if row.voxels:
        return _from_voxels(records, read, row.voxels), scenes
    tracings = {}
    for record, (axes, repeats) in zip(records, read, strict=True):
        stated = [a * s for a, s in zip(axes, row.scale[::-1], strict=True)] if record.order else axes
        tracings[record.key] = tuple(
            Tracing(trace(stated, wall), trace(stated, lumen), repeat=str(n))
            for n, (wall, lumen) in enumerate(repeats)
        )
    visits = tuple(record.key.visit for record in records)
    return study_from(Manifest("carotid", tuple(records), visits), tracings), scenes


def _read(scene, row, design, rng):
    """A grid's axes, and on it the two boundaries as each tracing has them."""
    axes, true = scene.volume(scene.heights, row.voxels or 0.4)
    gains = (2 * row.wall_share) ** 0.5, (2 - 2 * row.wall_share) ** 0.5
    return axes, [
        [exact + gain * (seen - exact) for exact, seen, gain in zip(true, repeat, gains, strict=True)]
        for repeat in as_read(axes, true, design, rng)
    ]


def _from_voxels(records, read, voxel):
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for record, (axes, repeats) in zip(records, read, strict=True):
            affine = np.diag([-voxel, -voxel, voxel, 1])  # NIfTI's x and y are the opposite of DICOM's
            affine[:3, 3] = [-axes[2][0], -axes[1][0], axes[0][0]]
            for n, (wall, lumen) in enumerate(repeats):
                name = f"{record.order}-{n}.nii"
                labels = np.where(lumen < 0, 1, np.where(wall < 0, 2, 0)).astype(np.uint8)
                nibabel.Nifti1Image(labels.T, affine).to_filename(Path(folder, name))
                rows.append(record.key._asdict() | {"date": record.date, "repeat": n, "file": name})
        pd.DataFrame(rows).assign(lumen_label=1, wall_label=2).to_csv(Path(folder, "study.csv"), index=False)
        return load_study(Path(folder, "study.csv"))


def true_change(scenes, landmarks):
    """(N,) the thickness that was planted by the last visit, at that visit's landmarks (N, 3)."""
    change, known = np.full(len(landmarks), np.nan), np.isfinite(landmarks[:, 0])
    at_rest = scenes[-1].position.to_rest(landmarks[known])
    (wall, lumen), (later_wall, later_lumen) = (scenes[visit].artery.fields(at_rest) for visit in (0, -1))
    change[known] = (later_lumen - later_wall) - (lumen - wall)
    return change
