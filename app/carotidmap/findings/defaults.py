"""All the statistics that a study reports by default."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats
from carotidmap.core.monitor import Monitor
from carotidmap.findings.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.findings.biomarkers import biomarkers
from carotidmap.findings.contrasts import Contrast, arms
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.findings.subjects import subject_table
from carotidmap.findings.trial import LearnedRegion, counts, endpoints, learned_region, sample_sizes
from carotidmap.study.model import MappedStudy

TABLES = ("subjects", "biomarkers", "endpoints", "sample_sizes", "counts", "agreement", "clusters")


@dataclass(frozen=True, eq=False)
class Findings:
    """One contrast and the tidy tables. A table that does not apply has no rows.

    `quantities.quantity` gives each column's label and unit, and `quantities.for_display` a whole table's.
    """

    group: GroupResult
    learned: LearnedRegion | None
    subjects: pd.DataFrame  # `subjects.subject_table`
    biomarkers: pd.DataFrame  # `biomarkers.biomarkers`
    endpoints: pd.DataFrame  # `trial.endpoints`
    sample_sizes: pd.DataFrame  # `trial.sample_sizes`
    counts: pd.DataFrame  # `trial.counts`
    agreement: pd.DataFrame  # `agreement.agreement_table`, between visits and between readers
    notices: tuple[str, ...]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by a name fit for a file or a sheet."""
        return {name: getattr(self.group if name == "clusters" else self, name) for name in TABLES}

    @property
    def change_maps(self) -> dict[str, Floats]:
        """The group arrays of maps.npz. They are NaN unless the contrast is of change."""
        group = self.group
        maps = {"group_change": group.effect, "group_p": group.p, "group_p_published": group.p_published}
        return {
            name: values + (np.nan if group.contrast.outcome == "value" else 0)
            for name, values in maps.items()
        }


def find(mapped: MappedStudy, monitor: Monitor | None = None, contrast: Contrast | None = None) -> Findings:
    """Test a contrast, by default `default_contrast`, and compute every table."""
    monitor = monitor or Monitor()
    group = group_test(mapped, contrast, monitor)
    monitor.progress("Measuring biomarkers", 0, 2)
    table, learned = biomarkers(mapped), learned_region(mapped, group.contrast)
    monitor.progress("Measuring biomarkers", 1, 2)
    results = endpoints(mapped, group.contrast, table, learned)
    notices = list(group.notes)
    if contrast is None and len(arms(mapped)) > 2:
        notices.append(
            f"Of the {len(arms(mapped))} arms, the default compares {' with '.join(group.contrast.arms)}."
        )
    if contrast is None and group.contrast.outcome == "value" and mapped.settings.measure is not None:
        notices.append("Nothing was scanned twice, so there is no change to show.")
    findings = Findings(
        group=group,
        learned=learned,
        subjects=subject_table(mapped, table),
        biomarkers=table,
        endpoints=results,
        sample_sizes=sample_sizes(results),
        counts=counts(mapped, group.contrast),
        agreement=agreement_table(pd.concat([rescan_pairs(mapped, table), reader_pairs(mapped)])),
        notices=tuple(notices),
    )
    monitor.progress("Measuring biomarkers", 2, 2)
    return findings
