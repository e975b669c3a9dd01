"""Mapped studies made straight from arrays: straight tubes whose thickness and volumes are known."""

import numpy as np

from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import RING_POINTS, CarotidScan, Stack
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.surface import MappedSurface, Maps
from carotidmap.study.model import Layout, MappedStudy, Study
from carotidmap.study.settings import Settings

TEMPLATE = CarotidTemplate(1.0, 10, 16, 15, 10, 50)
SIZE = len(TEMPLATE.points)
RADIUS = 4.0
VISITS = ("baseline", "follow-up", "final")


def circles(heights, radii):
    """A stack of one round contour a slice; radii (1 + R, L)."""
    angles = np.linspace(0, 2 * np.pi, RING_POINTS, endpoint=False)
    rings = np.reshape(radii, (-1, 1, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    main = np.arange(len(rings)).reshape(-1, len(heights))
    return Stack(heights, rings.astype(np.float32), np.stack([main, np.full_like(main, -1)], -1), 0.0)


def tube(thickness, bottom=-16, top=12):
    heights = np.arange(bottom, top + 0.5) + 0.25
    wall, lumen = (circles(heights, np.full((2, len(heights)), r)) for r in (RADIUS, RADIUS - thickness))
    return CarotidScan(wall, lumen, np.eye(4), (("1", ""),), 1.5, True)


def record(subject, visit, side="left", **more):
    return ScanRecord(ScanKey(str(subject), side, VISITS[visit]), (), order=visit, **more)


def mapped_study(scans, se=np.nan, template=TEMPLATE, unconfirmed=(), **settings):
    """`scans` is a list of (record, thickness), the thickness one number or a map with NaN for gaps."""
    records = tuple(entry for entry, _ in scans)
    size = len(template.points)
    by_key = {entry.key: np.broadcast_to(values, size) for entry, values in scans}
    thickness = np.array([by_key[key] for key in sorted(by_key)], np.float32)
    r, s = template.points.T
    eca, ica = template.widths
    angle = 2 * np.pi * np.where(s > 0, r / ica, r / (eca + ica))
    outward = np.column_stack([np.cos(angle), np.sin(angle), 0 * s])
    shapes = (RADIUS * outward + s[:, None] * [0, 0, 1] + 0 * thickness[..., None]).astype(np.float32)
    errors = (0 * thickness + se).astype(np.float32)
    maps = Maps(
        shapes,
        np.tile(np.eye(4), (len(scans), 1, 1)),
        (shapes - thickness[..., None] * outward).astype(np.float32),
        np.array([template.areas(shape) for shape in shapes], np.float32),
        {"thickness": thickness},
        errors,
        0 * errors + 8,
    )
    tubes = tuple(tube(np.nanmean(values)) for values in thickness)
    surface = MappedSurface(np.zeros((2, 2, 3)), np.ones((2, 2), bool), np.eye(4))
    visits = tuple(dict.fromkeys(entry.key.visit for entry in records))
    return MappedStudy(
        Study(Manifest("carotid", records, visits), dict(zip(sorted(by_key), tubes, strict=True))),
        Settings(**{"measure": "thickness", **settings}),
        Layout(template, tubes, (surface,) * len(scans), "normal", 9e-6, unconfirmed=unconfirmed),
        Correspondence(np.zeros((len(scans), size, 2)), np.empty((0, 3)), np.empty(0), "", True),
        maps,
        {},
    )


def bump(height, centre=(8, -3), width=2.5, template=TEMPLATE):
    return height * np.exp(-((template.points - centre) ** 2).sum(1) / (2 * width**2))


def cohort(people=10, change=0.0, arms=("",), noise=0.1, seed=0, template=TEMPLATE):
    """Scans for `mapped_study`: two visits a person, and a focal change in the last arm."""
    random, scans = np.random.default_rng(seed), []
    for person in range(people):
        arm, start = arms[person % len(arms)], random.uniform(0.8, 1.4)
        more = {"group": arm, "covariates": {"age": float(random.integers(50, 80))}}
        for visit in range(2):
            growth = bump(change * visit * (arm == arms[-1]), template=template)
            errors = random.normal(0, noise, len(template.points))
            scans.append((record(f"{person:03}", visit, **more), start + growth + errors))
    return scans
