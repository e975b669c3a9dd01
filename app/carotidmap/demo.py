"""The simulated studies that the demo opens."""

from dataclasses import replace

from carotidmap.core.manifest import Kind
from carotidmap.core.monitor import Monitor
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.errors import ORDINARY_NOISE, ORDINARY_SHARED_ERROR
from carotidmap.study.loading import study_from
from carotidmap.study.model import Study
from carotidmap.study.settings import Settings

TRIAL = Design(
    subjects=12,
    seed=3,
    arms=2,
    change=-0.9,
    growth="mixed",
    noise=ORDINARY_NOISE,
    shared_error=ORDINARY_SHARED_ERROR,
)
"""A year of treatment shrinks the plaque in the bulb; the control arm does not change."""
SETTINGS = {"carotid": Settings(), "layer": Settings()}


def demo_study(
    kind: Kind = "carotid", monitor: Monitor | None = None, subjects: int = TRIAL.subjects
) -> Study:
    """A two-arm carotid trial, or skull vaults. Fewer `subjects` gives the first of the same people."""
    if kind == "layer":
        from carotidmap.simulation.layers import simulate_vaults

        return study_from(*simulate_vaults(subjects=subjects, seed=1), monitor)
    cohort = simulate(replace(TRIAL, subjects=subjects), monitor)
    return study_from(cohort.manifest, cohort.tracings, monitor)
