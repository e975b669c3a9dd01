"""The simulated studies that the demo opens."""

from carotidmap.core.manifest import Kind
from carotidmap.core.monitor import Monitor
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from carotidmap.study.model import Study

TRIAL = Design(subjects=14, seed=3, arms=2, change=-0.9, repeats=3, noise=0.15, shared_error=0.08)
"""A year of treatment shrinks the plaque in the bulb; the control arm does not change."""


def demo_study(kind: Kind = "carotid", monitor: Monitor | None = None) -> Study:
    """A two-arm carotid trial, or skull vaults."""
    if kind == "layer":
        from carotidmap.simulation.layers import simulate_vaults

        return study_from(*simulate_vaults(subjects=12, seed=1), monitor)
    cohort = simulate(TRIAL, monitor)
    return study_from(cohort.manifest, cohort.tracings, monitor)
