"""The simulated studies that the demo opens."""

import zlib
from dataclasses import replace

from carotidmap.core.manifest import Kind, ScanRecord
from carotidmap.core.monitor import Monitor
from carotidmap.readers.images import IMAGE_MAKERS, Image
from carotidmap.simulation.cohort import Design, plan_scans, simulate
from carotidmap.simulation.errors import ORDINARY_NOISE, ORDINARY_SHARED_ERROR
from carotidmap.simulation.imaging import placed, render
from carotidmap.study.loading import study_from
from carotidmap.study.model import Study

TRIAL = Design(
    subjects=12,
    seed=3,
    arms=2,
    change=-0.9,
    growth="mixed",
    noise=ORDINARY_NOISE,
    shared_error=ORDINARY_SHARED_ERROR,
    images=True,
)
"""A year of treatment shrinks the plaque in the bulb; the control arm does not change."""
VAULT_CHANGE = 1.5
"""mm by which a patch of the vault thickens in the control arm of the layer demo. Treatment prevents it."""
IMAGE = f"simulated image {zlib.crc32(repr(TRIAL).encode()):08x}"
"""The `image` cell of the trial's scans. A project saved from another design gets none of these images."""


def demo_study(
    kind: Kind = "carotid", monitor: Monitor | None = None, subjects: int = TRIAL.subjects
) -> Study:
    """The simulated study that the demo opens.

    Args:
        kind: "carotid" for a two-arm trial, or "layer" for skull vaults.
        monitor: Receives progress.
        subjects: Fewer gives the first of the same people.

    Example:
        >>> import carotidmap as cm
        >>> study = cm.demo_study(subjects=2)
        >>> len(study.keys)
        4
    """
    if kind == "layer":
        from carotidmap.simulation.layers import simulate_vaults

        return study_from(*simulate_vaults(subjects, seed=1, visits=2, change=VAULT_CHANGE, arms=2), monitor)
    cohort = simulate(replace(TRIAL, subjects=subjects), monitor)
    study = study_from(cohort.manifest, cohort.tracings, monitor)
    # Named only now, so that an image is rendered when it is first looked at, and not as the demo opens.
    records = tuple(replace(record, image=IMAGE) for record in study.manifest.records)
    return replace(study, manifest=replace(study.manifest, records=records))


def _image(record: ScanRecord) -> Image:
    scene = next(scene for planned, scene, _ in plan_scans(TRIAL) if planned.key == record.key)
    return render(placed(scene, record.key.side))


IMAGE_MAKERS[IMAGE] = _image
