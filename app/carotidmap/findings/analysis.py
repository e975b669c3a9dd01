"""The whole analysis: map, optimise, conclude. The window, the command line and Python all run it."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from carotidmap.core.monitor import Monitor
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.defaults import Findings, find
from carotidmap.findings.plan import Plan
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Analysis(MappedStudy):
    """What `analyze` returns and a project file holds."""

    findings: Findings
    plan: Plan = field(default_factory=Plan)  # what the findings answer

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*super().notices, *self.findings.notices)))


def analyze(
    study: Study,
    settings: Settings | None = None,
    *,
    plan: Plan | None = None,
    previous: MappedStudy | None = None,
    monitor: Monitor | None = None,
    **choices: Any,
) -> Analysis:
    """The whole analysis: map, optimise and conclude.

    Args:
        study: From `load_study`.
        settings: How the scans are mapped; the defaults if None.
        plan: The endpoints, comparison, covariates and regions.
        previous: An earlier result. What it shares with this analysis is not done again.
        monitor: Receives progress, and can stop the work.
        **choices: Fields of `Settings`, such as `spacing=0.5`, and `primary`, which names the plan's primary
            endpoint.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> result.maps.thickness.shape == (4, len(result.template.points))
        True
    """
    plan = plan or Plan()
    plan = replace(plan, primary=choices.pop("primary", plan.primary))
    settings = replace(settings or Settings(), **choices)
    mapped = map_study(study, settings, previous=previous, monitor=monitor)
    plan = plan.checked(mapped)  # before the optimiser takes its time
    mapped = optimise(mapped, monitor)  # the first maps need not stay in memory
    return conclude(mapped, monitor, plan=plan)


def conclude(
    mapped: MappedStudy,
    monitor: Monitor | None = None,
    contrast: Contrast | None = None,
    *,
    plan: Plan | None = None,
) -> Analysis:
    """Run the statistics of a mapped study.

    Args:
        mapped: From `optimise`, or an earlier analysis.
        monitor: Receives progress, and can stop the work.
        contrast: Takes the place of the plan's comparison and covariates.
        plan: By default that of an earlier analysis, or else one that leaves everything to the study.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.conclude(result, contrast=cm.Contrast("value", ("baseline",))).findings.group.description
        'Mean VWT at baseline'
    """
    began = time.perf_counter()
    plan = plan or (mapped.plan if isinstance(mapped, Analysis) else Plan())
    plan = (plan.with_contrast(contrast) if contrast else plan).checked(mapped)
    findings = find(mapped, monitor, plan)
    seconds = mapped.seconds | {"statistics": time.perf_counter() - began}
    stages = mapped.study, mapped.settings, mapped.layout, mapped.correspondence, mapped.maps
    return Analysis(*stages, seconds, findings, plan)


def replan(analysis: Analysis, plan: Plan, monitor: Monitor | None = None) -> Analysis:
    """The same analysis under another plan. Only what the difference touches is computed again.

    Args:
        analysis: As `analyze` or `conclude` returned it.
        plan: Raises `InputError` if it names what the study does not have.
        monitor: Receives progress, and can stop the work.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.replan(result, cm.Plan(primary="wall_volume")).findings.endpoints["role"][0]
        'primary'
    """
    plan = plan.checked(analysis)
    if plan == analysis.plan:
        return analysis
    findings = find(analysis, monitor, plan, (analysis.plan, analysis.findings))
    return replace(analysis, findings=findings, plan=plan)
