"""Simulated cohorts: who is scanned when, what changes, and the truth about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Literal

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.errors import InputError
from carotidmap.core.manifest import SIMULATED, Manifest, ScanKey, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.core.parallel import for_each
from carotidmap.core.tracing import Contours, Tracing
from carotidmap.core.truth import TruePlaces
from carotidmap.simulation.artery import Plaque, random_artery
from carotidmap.simulation.errors import SHARED_LENGTH, ErrorForm
from carotidmap.simulation.imaging import in_neck
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import LUMEN, WALL, Scene, trace

LIMITS = {
    "subjects": (1, 5000),
    "seed": (0, 2**63),
    "change": (-3, 3),
    "visits": (1, 100),
    "repeats": (1, 100),
    "noise": (0, 1),
    "shared_error": (0, 1),
    "gain_error": (0, 1),
    "error_length": (1, 20),
    "side_wall_error": (1, 5),
    "plaque_error": (1, 5),
    "repositioning": (0, 5),
    "ica_angle_sd": (0, 20),
    "slice_spacing": (0.1, 5),
}
"""Of the numbers in a `Design`."""


@dataclass(frozen=True, kw_only=True)
class Design:
    """Lengths are mm. The same seed gives the same anatomy, positions and errors whatever the change."""

    subjects: int = 10
    seed: int = 0
    change: float = 0.0  # peak of a focal thickening of the bulb's outer wall, by the last visit
    # A negative change shrinks a plaque of that height, which everyone then has at first.
    growth: Literal["inward", "outward", "mixed"] = "inward"
    visits: int = 2  # a year apart
    repeats: int = 5
    arms: int = 1  # with two, "control" and "treated", only the treated arm changes
    both_sides: bool = False  # else each subject has one artery, left or right
    noise: float = 0.15  # SD of each tracing's error
    shared_error: float = 0.0  # SD of a thickness error that all of a scan's repeats share
    gain_error: float = 0.0  # SD of a thickness error that is the same all over a scan
    error_length: float = SHARED_LENGTH  # over which errors are alike
    heavy_tails: bool = False  # errors are now and then far larger than their SD suggests
    side_wall_error: float = 1.0  # how many times larger errors are on the side walls
    plaque_error: float = 1.0  # and over plaque
    repositioning: float = 1.0  # scales tilt, roll, bend, twist and ripple
    ica_angle_sd: float = 0.0  # degrees by which the ICA's angle differs from scan to scan
    ragged: bool = False  # scans cover different lengths, often less than the template
    slice_spacing: float = 1.0
    images: bool = False  # arteries lie as in a neck and have plaque components; files include an image

    def __post_init__(self) -> None:
        if min(self.subjects, self.visits, self.repeats) < 1 or self.arms not in (1, 2):
            raise InputError("a cohort needs at least one subject, visit and repeat, and one or two arms")
        for name, (least, most) in LIMITS.items():
            if not least <= getattr(self, name) <= most:
                words = name.replace("_", " ")
                raise InputError(f"the {words} must be {least:,} to {most:,}, not {getattr(self, name)}")
        if self.growth not in ("inward", "outward", "mixed"):
            raise InputError(f"the growth must be inward, outward or mixed, not {self.growth!r}")

    @property
    def error_form(self) -> ErrorForm:
        return ErrorForm(
            length=self.error_length,
            heavy_tails=self.heavy_tails,
            side_walls=self.side_wall_error,
            plaque=self.plaque_error,
        )


@dataclass(frozen=True, eq=False)
class Cohort:
    design: Design
    manifest: Manifest
    tracings: dict[ScanKey, tuple[Tracing, ...]]
    truth: dict[ScanKey, Scene]

    def planted(self, key: ScanKey, points: Floats) -> Floats:
        """True thickening (n,) since the first visit, at points (n, 3) on one scan's wall."""
        scene = self.truth[key]
        first = replace(scene, artery=self.truth[key._replace(visit=self.manifest.visits[0])].artery)
        return scene.thickness(points) - first.thickness(points)

    def landmark_errors(self, keys: Sequence[ScanKey], landmarks: Floats) -> Floats:
        """(later scans, N) true distance from each landmark (S, N, 3) to its fellow at the first visit."""
        rest = {
            key: self.truth[key].position.to_rest(points) for key, points in zip(keys, landmarks, strict=True)
        }
        first = self.manifest.visits[0]
        steps = [rest[key] - rest[key._replace(visit=first)] for key in keys if key.visit != first]
        return np.linalg.norm(steps, axis=2)


def simulate(design: Design, monitor: Monitor | None = None) -> Cohort:
    """Make a simulated cohort in memory, with its truth.

    Args:
        design: Its size, its change and its errors.
        monitor: Receives progress.

    Example:
        >>> import carotidmap as cm
        >>> len(cm.simulate(cm.Design(subjects=1, repeats=1, change=0.5)).tracings)
        2
    """
    visits, plan = _visits(design), plan_scans(design)
    records = tuple(record for record, _, _ in plan)
    made = for_each(partial(_scan, design), plan, "Simulating scans", monitor or Monitor())
    scenes, tracings = zip(*made, strict=True)
    keys = [record.key for record in records]
    places = dict(zip(keys, map(_true_places, scenes, tracings), strict=True))
    manifest = Manifest("carotid", records, visits, notices=(SIMULATED,), truth=places)
    return Cohort(
        design, manifest, dict(zip(keys, tracings, strict=True)), dict(zip(keys, scenes, strict=True))
    )


def _true_places(scene: Scene, tracings: tuple[Tracing, ...]) -> TruePlaces:
    wall = tracings[0].outer
    assert isinstance(wall, Contours)
    points = wall.points[::3].astype(np.float32)
    return TruePlaces(points, scene.position.to_rest(points))


def _visits(design: Design) -> tuple[str, ...]:
    later = ["follow-up"] if design.visits == 2 else [f"follow-up {n}" for n in range(1, design.visits)]
    return ("baseline", *later)


def plan_scans(design: Design) -> list[tuple[ScanRecord, Scene, int]]:
    """Each scan's record, its truth before it is placed in a neck, and the seed of its errors."""
    visits = _visits(design)
    return [entry for number in range(design.subjects) for entry in _plan_subject(design, visits, number)]


def _plan_subject(
    design: Design, visits: tuple[str, ...], number: int
) -> list[tuple[ScanRecord, Scene, int]]:
    rng = np.random.default_rng([design.seed, number])
    group = ("control", "treated")[number % 2] if design.arms == 2 else ""
    change = 0.0 if group == "control" else design.change
    covariates: dict[str, float | str] = {"age": float(rng.integers(52, 82))}
    covariates["ldl_change"] = round(float(rng.normal(1.5 * change, 0.4)), 2)
    enrolled, side = date(2020, 1, 6) + timedelta(int(rng.integers(300))), str(rng.choice(["left", "right"]))
    plan = []
    for each in ("left", "right") if design.both_sides else (side,):
        artery = random_artery(rng)
        outward = {"inward": 0.0, "outward": 1.0, "mixed": rng.uniform()}[design.growth]
        growth = Plaque(change, rng.normal(2.5, 0.7), rng.normal(0, 0.12), 2.5, 0.65, outward)
        for order, visit in enumerate(visits):
            grown = replace(growth, height=max(-design.change, 0) + change * order / max(len(visits) - 1, 1))
            position = random_position(
                rng,
                mirror=each == "right",
                amount=design.repositioning,
                hinge_sd=np.radians(design.ica_angle_sd),
            )
            below, above = rng.uniform([9, 6], [20, 15]) if design.ragged else rng.uniform([18, 13], [20, 15])
            heights = np.round(position.shift[2] + np.arange(-below, above, design.slice_spacing), 2)
            record = ScanRecord(
                key=ScanKey(f"sim-{number + 1:0{max(2, len(str(design.subjects)))}}", each, visit),
                sources=(),
                order=order,
                date=(enrolled + timedelta(365 * order + int(rng.integers(15)))).isoformat(),
                group=group,
                covariates=covariates,
            )
            scene = Scene(replace(artery, plaques=(*artery.plaques, grown)), position, heights)
            plan.append((record, scene, int(rng.integers(2**62))))
    return plan


def _scan(design: Design, job: tuple[ScanRecord, Scene, int]) -> tuple[Scene, tuple[Tracing, ...]]:
    record, scene, seed = job
    tracings = trace_repeats(*scene.volume(scene.heights), design, np.random.default_rng(seed))
    return in_neck(scene, tracings, record.key.side) if design.images else (scene, tracings)


def trace_repeats(
    axes: list[Floats], fields: tuple[Floats, Floats], design: Design, rng: np.random.Generator
) -> tuple[Tracing, ...]:
    """Trace a wall and a lumen, given as signed distances on a grid, with the design's errors."""
    return tuple(
        Tracing(trace(axes, wall), trace(axes, lumen), repeat=str(repeat))
        for repeat, (wall, lumen) in enumerate(as_read(axes, fields, design, rng), 1)
    )


def as_read(
    axes: list[Floats], fields: tuple[Floats, Floats], design: Design, rng: np.random.Generator
) -> list[list[Floats]]:
    """The signed distances to the wall and the lumen as each of a scan's tracings has them."""
    form = design.error_form
    uneven = form.unevenness(*fields)
    seen = [field + design.shared_error * 0.5**0.5 * uneven * form.shared(rng, axes) for field in fields]
    if design.gain_error:
        offset = rng.normal(0, design.gain_error)
        seen = [seen[WALL] - offset / 2, seen[LUMEN] + offset / 2]
    return [
        [field + design.noise * uneven * form.tracing(rng, axes) for field in seen]
        for _ in range(design.repeats)
    ]
