"""Simulated layers: skull vaults, and the coupled contours of Shi et al. 2007, section 3.1."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.manifest import SIMULATED, Manifest, ScanKey, ScanRecord, Source
from carotidmap.core.tracing import Mesh, Tracing
from carotidmap.core.truth import TruePlaces
from carotidmap.layers.disk import DiskTemplate
from carotidmap.simulation.contours import draw_contours

Simulated = tuple[Manifest, dict[ScanKey, tuple[Tracing, ...]]]

SEMI_AXES, SEMI_AXES_SD = (90.0, 72.0, 68.0), (4.5, 4.0, 4.0)  # mm: forward, left and up
FEATURES = (
    # direction, angular width, outward bulge (mm), added thickness (mm)
    ((0.85, 0.0, 0.5), 0.40, 4.0, 1.5),  # forehead
    ((-0.95, 0.0, 0.25), 0.28, 4.0, 3.5),  # back of the head
    ((-0.35, 0.7, 0.6), 0.35, 5.0, 1.2),  # parietal eminences
    ((-0.35, -0.7, 0.6), 0.35, 5.0, 1.2),
    ((0.3, 0.95, 0.1), 0.35, -4.0, -2.5),  # temples
    ((0.3, -0.95, 0.1), 0.35, -4.0, -2.5),
)
PATCH, PATCH_WIDTH = (0.2, 0.45, 0.85), 0.25
"""Direction and angular width of the part that thickens between visits."""
TO_LPS = Rotation.from_rotvec([0, 0, -np.pi / 2])
"""From forward, left and up."""


@dataclass(frozen=True, eq=False)
class Vault:
    """One subject's anatomy, as functions of direction from the middle of the base."""

    axes: Floats  # (3,) mm
    directions: Floats  # (K, 3) of the features
    bulges: Floats  # (K,) mm
    thickenings: Floats  # (K,) mm
    base: float  # mm of thickness

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Vault":
        directions, _, bulges, thickenings = (np.array(column) for column in zip(*FEATURES, strict=True))
        return cls(
            random.normal(SEMI_AXES, SEMI_AXES_SD),
            unit(directions + random.normal(0, 0.07, directions.shape)),
            bulges * random.uniform(0.6, 1.4, len(bulges)),
            thickenings * random.uniform(0.7, 1.3, len(bulges)),
            random.uniform(5.5, 7.0),
        )

    def surfaces(self, rays: Floats) -> tuple[Floats, Floats]:
        """Outer radius and thickness (n,), in mm, along unit rays (n, 3)."""
        nearness = _bell(rays, self.directions, np.array([feature[1] for feature in FEATURES]))
        radius = 1 / np.linalg.norm(rays / self.axes, axis=1) + nearness @ self.bulges
        return radius, self.base + nearness @ self.thickenings


def _bell(rays: Floats, directions: Floats, widths: Floats | float) -> Floats:
    return np.exp((rays @ unit(directions).T - 1) / widths**2)


def simulate_vaults(
    subjects: int = 18,
    seed: int = 0,
    *,
    visits: int = 1,
    change: float = 0.0,
    repeats: int = 1,
    noise: float = 0.1,
    arms: int = 1,
) -> Simulated:
    """Open skull vaults of ordinary adult size, each scan in its own pose.

    One patch thickens inward by `change` mm from each visit to the next. Each tracing of each
    surface errs by a smooth field of standard deviation `noise` mm. With two `arms` the patch thickens in
    the controls alone. Coordinates are the patient's left, back and top (LPS).
    """
    disk = DiskTemplate(6, 24, 2)
    names = {1: ("",), 2: ("baseline", "follow-up")}.get(
        visits, tuple(f"visit {v + 1}" for v in range(visits))
    )
    scans: dict[ScanKey, tuple[Tracing, ...]] = {}
    truth, groups = {}, {}
    for subject in range(subjects):
        random, name = np.random.default_rng([seed, subject]), f"V{subject + 1:02}"
        vault, groups[name] = Vault.draw(random), ("control", "treated")[subject % 2] if arms == 2 else ""
        for order, visit in enumerate(names):
            spin = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)])  # so no vertices are shared
            rays = spin.apply(disk.outward)
            radius, thickness = vault.surfaces(rays)
            if groups[name] != "treated":
                thickness += order * change * _bell(rays, np.array(PATCH), PATCH_WIDTH)
            turn, shift = TO_LPS * Rotation.from_rotvec(random.normal(0, 0.15, 3)), random.normal(0, 10, 3)
            tracings = []
            for repeat in range(repeats):
                waves = np.cos(
                    rays @ random.normal(0, 4, (2, 3, 24)) + random.uniform(0, 2 * np.pi, (2, 1, 24))
                )
                radii = np.array([radius, radius - thickness]) + noise * waves.sum(2) / np.sqrt(12)
                outer, inner = (Mesh(turn.apply(rays * r[:, None]) + shift, disk.grid.cells) for r in radii)
                tracings.append(
                    Tracing(
                        outer, inner, str(repeat + 1) if repeats > 1 else "", file="simulated", space="LPS"
                    )
                )
            key, rest = ScanKey(name, "", visit), rays * radius[:, None]
            scans[key], truth[key] = tuple(tracings), TruePlaces(turn.apply(rest) + shift, rest)
    manifest = _manifest(scans, names)
    records = tuple(replace(record, group=groups[record.key.subject]) for record in manifest.records)
    return replace(manifest, records=records, truth=truth), scans


def simulate_contours(subjects: int = 50, seed: int = 0, family: str = "waves") -> Simulated:
    """Coupled plane contours of one of the `FAMILIES`."""
    scans: dict[ScanKey, tuple[Tracing, ...]] = {
        ScanKey(f"C{number:02}", "", ""): (shape.tracing(),)
        for number, shape in enumerate(draw_contours(family, subjects, seed), 1)
    }
    return _manifest(scans, ("",)), scans


def _manifest(scans: dict[ScanKey, tuple[Tracing, ...]], visits: tuple[str, ...]) -> Manifest:
    records = tuple(
        ScanRecord(key, tuple(Source(repeat=t.repeat) for t in tracings), visits.index(key.visit))
        for key, tracings in scans.items()
    )
    return Manifest("layer", records, visits, notices=(SIMULATED,))
