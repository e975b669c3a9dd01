"""Lumen-only phantoms after Chen and Chiu 2016, section 3.B: normal, and 30 % and 50 % stenosed."""

from dataclasses import replace

import numpy as np

from carotidmap.core.manifest import SIMULATED, Manifest, ScanKey, ScanRecord
from carotidmap.core.tracing import Tracing
from carotidmap.simulation.artery import ArteryShape, Plaque
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import LUMEN, Scene, trace

STENOSES = {"0 % stenosis": 0.0, "30 % stenosis": 0.3, "50 % stenosis": 0.5}
NORMAL = ArteryShape(intima=0.0)
THROAT = 5.0
"""mm above the bifurcation."""


def phantom(stenosis: float) -> ArteryShape:
    """The normal lumen, narrowed in the sinus to a NASCET stenosis (0 to 1)."""
    if not stenosis:
        return NORMAL
    x = np.arange(0, 15, 0.01)
    across = np.column_stack([x, 0 * x, np.full_like(x, THROAT)])
    width = 0.01 * np.sum(NORMAL.fields(across)[LUMEN] < 0) * np.cos(NORMAL.ica_angle)
    loss = width - (1 - stenosis) * NORMAL.ica
    return replace(
        NORMAL, plaques=(Plaque(loss / 4, THROAT, 0, 2.5, np.inf), Plaque(loss / 2.27, THROAT, 0, 2.5, 1.0))
    )


def phantoms() -> tuple[Manifest, dict[ScanKey, tuple[Tracing, ...]]]:
    """The three as a study, the normal one first, traced exactly every 0.5 mm."""
    upright = random_position(np.random.default_rng(0), amount=0)
    heights = upright.shift[2] + np.arange(-20, 22, 0.5)
    tracings: dict[ScanKey, tuple[Tracing, ...]] = {}
    for name, stenosis in STENOSES.items():
        axes, fields = Scene(phantom(stenosis), upright, heights).volume(heights, 0.2)
        tracings[ScanKey(name, "left", "baseline")] = (Tracing(None, trace(axes, fields[LUMEN])),)
    records = tuple(ScanRecord(key, ()) for key in tracings)
    return Manifest("carotid", records, ("baseline",), notices=(SIMULATED,)), tracings
