"""All the statistics that a study reports by default."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery
from carotidmap.core.monitor import Monitor
from carotidmap.findings.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.findings.artery_result import ArteryResult
from carotidmap.findings.biomarkers import biomarkers
from carotidmap.findings.contrasts import arms
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.findings.identity import identity_notices
from carotidmap.findings.plan import Plan
from carotidmap.findings.results import artery_results, basis
from carotidmap.findings.subjects import plaque_table, subject_table
from carotidmap.findings.trial import LearnedRegion, counts, endpoints, learned_region, sample_sizes
from carotidmap.study.model import MappedStudy

TABLES = ("subjects", "plaques", "biomarkers", "endpoints", "sample_sizes", "counts", "agreement", "clusters")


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
    arteries: dict[Artery, ArteryResult] = field(default_factory=dict)  # `results.artery_results`
    basis: str = ""  # `results.basis`: the settings that those were computed under
    plaques: pd.DataFrame = field(default_factory=pd.DataFrame)  # `subjects.plaque_table`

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


def find(
    mapped: MappedStudy,
    monitor: Monitor | None = None,
    plan: Plan | None = None,
    earlier: tuple[Plan, Findings] | None = None,
) -> Findings:
    """Test a plan's contrast and compute every table. `earlier` are the same maps' under another plan."""
    monitor, plan = monitor or Monitor(), plan or Plan()
    contrast = plan.contrast(mapped)
    if earlier and earlier[1].group.contrast == contrast:
        group, learned = earlier[1].group, earlier[1].learned
    else:
        group, learned = group_test(mapped, contrast, monitor), learned_region(mapped, contrast)
    monitor.progress("Measuring biomarkers", 0, 2)
    same_regions = earlier and earlier[0].regions == plan.regions
    table = earlier[1].biomarkers if earlier and same_regions else biomarkers(mapped, plan.masks(mapped))
    monitor.progress("Measuring biomarkers", 1, 2)
    results = endpoints(mapped, group.contrast, table, learned)
    arteries = earlier[1].arteries if earlier else artery_results(mapped, monitor)
    notices = [*identity_notices(mapped), *group.notes]
    if plan.arms is None and contrast.arms and len(arms(mapped)) > 2:
        notices.append(
            f"Of the {len(arms(mapped))} arms, the default compares {' with '.join(group.contrast.arms)}."
        )
    if (
        not (plan.outcome or plan.visits)
        and contrast.outcome == "value"
        and mapped.settings.measure is not None
    ):
        notices.append("Nothing was scanned twice, so there is no change to show.")
    findings = Findings(
        group=group,
        learned=learned,
        subjects=subject_table(mapped, table, arteries),
        plaques=plaque_table(mapped, arteries),
        arteries=arteries,
        basis=basis(mapped),
        biomarkers=table,
        endpoints=results,
        sample_sizes=sample_sizes(results),
        counts=counts(mapped, group.contrast),
        agreement=agreement_table(pd.concat([rescan_pairs(mapped, table), reader_pairs(mapped)])),
        notices=tuple(notices),
    )
    monitor.progress("Measuring biomarkers", 2, 2)
    return findings
