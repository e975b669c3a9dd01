"""The simulated studies that the demo opens."""

from dataclasses import replace

from carotidmap.core.manifest import Kind
from carotidmap.core.monitor import Monitor
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from carotidmap.study.model import Study
from carotidmap.study.settings import Settings

TRIAL = Design(
    subjects=12, seed=3, arms=2, change=-0.9, growth="mixed", repeats=3, noise=0.15, shared_error=0.08
)
"""A year of treatment shrinks the plaque in the bulb; the control arm does not change."""
SETTINGS = {"carotid": Settings(rescan_sd=0.1), "layer": Settings()}
"""The demo's rescan error is known, as it would be from a rescan study."""


def demo_study(
    kind: Kind = "carotid", monitor: Monitor | None = None, subjects: int = TRIAL.subjects
) -> Study:
    """A two-arm carotid trial, or skull vaults. Fewer `subjects` gives the first of the same people."""
    if kind == "layer":
        from carotidmap.simulation.layers import simulate_vaults

        return study_from(*simulate_vaults(subjects=subjects, seed=1), monitor)
    cohort = simulate(replace(TRIAL, subjects=subjects), monitor)
    return study_from(cohort.manifest, cohort.tracings, monitor)
