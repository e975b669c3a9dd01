"""All the statistics that a study reports by default."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import Artery
from carotidmap.core.monitor import Monitor
from carotidmap.core.text import counted
from carotidmap.findings.agreement import agreement_table, reader_pairs, rescan_pairs
from carotidmap.findings.artery_result import ArteryResult
from carotidmap.findings.biomarkers import extents_of, own_values
from carotidmap.findings.common_extent import endpoint_values, extent_notices
from carotidmap.findings.contrasts import arms
from carotidmap.findings.endpoints import analysed, endpoints, primary_row
from carotidmap.findings.flow import counts, flow
from carotidmap.findings.groups import GroupResult, group_test
from carotidmap.findings.identity import identity_notices
from carotidmap.findings.plan import EXPLORATORY, Plan
from carotidmap.findings.results import artery_results, basis
from carotidmap.findings.selection import NO_MEASURE
from carotidmap.findings.subjects import plaque_table, subject_table
from carotidmap.findings.trial import LearnedRegion, learned_region, sample_sizes
from carotidmap.findings.visit_means import visit_means
from carotidmap.findings.wording import endpoint_name
from carotidmap.study.model import MappedStudy

TABLES = (
    *("endpoints", "subjects", "plaques", "biomarkers", "endpoint_values", "visit_means", "sample_sizes"),
    *("flow", "counts", "agreement", "clusters"),
)
OF_THE_CONTRAST = ("endpoints", "sample_sizes", "flow", "counts", "clusters")


@dataclass(frozen=True, eq=False)
class Findings:
    """One contrast and the tidy tables. A table that does not apply has no rows.

    `quantities.quantity` gives each column's label and unit, and `quantities.for_display` a whole table's.
    """

    group: GroupResult
    learned: LearnedRegion | None
    subjects: pd.DataFrame  # `subjects.subject_table`
    biomarkers: pd.DataFrame  # `biomarkers.biomarkers`
    endpoints: pd.DataFrame  # `endpoints.endpoints`
    sample_sizes: pd.DataFrame  # `trial.sample_sizes`
    counts: pd.DataFrame  # `flow.counts`
    agreement: pd.DataFrame  # `agreement.agreement_table`, between visits and between readers
    notices: tuple[str, ...]
    arteries: dict[Artery, ArteryResult] = field(default_factory=dict)  # `results.artery_results`
    basis: str = ""  # `results.basis`: the settings that those were computed under
    plaques: pd.DataFrame = field(default_factory=pd.DataFrame)  # `subjects.plaque_table`
    endpoint_values: pd.DataFrame = field(default_factory=pd.DataFrame)  # `common_extent.endpoint_values`
    visit_means: pd.DataFrame = field(default_factory=pd.DataFrame)  # `visit_means.visit_means`
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)  # `flow.flow`

    @property
    def primary(self) -> dict[str, Any] | None:
        """The primary endpoint's row of `endpoints`; None if the plan names none."""
        row = primary_row(self.endpoints)
        return None if row is None else row.drop(["role", "corrected_p"]).to_dict()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by a name fit for a file or a sheet. Those that depend on the contrast name it."""
        tables = {name: getattr(self.group if name == "clusters" else self, name) for name in TABLES}
        return tables | {
            name: tables[name].assign(contrast=self.group.description) for name in OF_THE_CONTRAST
        }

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
    arteries = earlier[1].arteries if earlier else artery_results(mapped, monitor)
    monitor.progress("Measuring biomarkers", 0, 2)
    if earlier and earlier[0].regions == plan.regions and not earlier[1].endpoint_values.empty:
        kept = earlier[1]
        own, common, means, agreement = (
            kept.biomarkers,
            kept.endpoint_values,
            kept.visit_means,
            kept.agreement,
        )
    else:
        extents, regions = extents_of(mapped), plan.masks(mapped)
        own, common = own_values(mapped, extents, regions), endpoint_values(mapped, extents, regions)
        means = visit_means(mapped, common)
        agreement = agreement_table(pd.concat([rescan_pairs(mapped, own), reader_pairs(mapped)]))
    monitor.progress("Measuring biomarkers", 1, 2)
    results, counted_people = endpoints(mapped, plan, common, learned), analysed(mapped, plan, common)
    is_group = len({key.subject for key in mapped.keys}) > 1
    notices = (
        *identity_notices(mapped),
        *(note for note in group.notes if is_group or note == NO_MEASURE),
        *_plan_notices(mapped, plan, results),
        *extent_notices(common),
    )
    findings = Findings(
        group=group,
        learned=learned,
        subjects=earlier[1].subjects if earlier else subject_table(mapped, own, arteries),
        plaques=earlier[1].plaques if earlier else plaque_table(mapped, arteries),
        arteries=arteries,
        basis=basis(mapped),
        biomarkers=own,
        endpoint_values=common,
        visit_means=means,
        endpoints=results,
        sample_sizes=sample_sizes(results),
        flow=flow(mapped, contrast, counted_people),
        counts=counts(mapped, contrast, counted_people),
        agreement=agreement,
        notices=notices,
    )
    monitor.progress("Measuring biomarkers", 2, 2)
    return findings


def _plan_notices(mapped: MappedStudy, plan: Plan, results: pd.DataFrame) -> list[str]:
    """What the study chose where the plan did not, and what the plan asks for in vain."""
    notices, contrast, count = [], plan.contrast(mapped), len(arms(mapped))
    if plan.arms is None and contrast.arms and count > 2:
        notices.append(f"Of the {count} arms, the default compares {' with '.join(contrast.arms)}.")
    if not (plan.outcome or plan.visits) and contrast.outcome == "value" and mapped.settings.measure:
        notices.append("Nothing was scanned twice, so there is no change to show.")
    notices += [
        f"The region {region.name} holds no landmark of this study's map."
        for region in plan.regions
        if not region.mask(mapped.template).any()
    ]
    for row in results[(results["role"] != EXPLORATORY) & results["p"].isna()].itertuples():
        why = f"it cannot be estimated from {counted(row.people, 'person', 'people')} with this comparison"
        if not row.people:
            why = "nobody has it measured" if contrast.tests_anything else "it needs two visits or two arms"
        name = endpoint_name(mapped, row.biomarker, row.region)
        notices.append(f"The {row.role} endpoint, {name}, has no result: {why}.")
    return notices
