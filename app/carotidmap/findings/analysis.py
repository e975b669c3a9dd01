"""The whole analysis: map, optimise, conclude. The window, the command line and Python all run it."""

import time
from dataclasses import dataclass, replace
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

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*super().notices, *self.findings.notices)))


def analyze(
    study: Study,
    settings: Settings | None = None,
    *,
    previous: MappedStudy | None = None,
    monitor: Monitor | None = None,
    **choices: Any,
) -> Analysis:
    """The whole analysis. `choices` are fields of `Settings`; what `previous` shares is not done again."""
    settings = replace(settings or Settings(), **choices)
    mapped = map_study(study, settings, previous=previous, monitor=monitor)
    return conclude(optimise(mapped, monitor), monitor)


def conclude(
    mapped: MappedStudy, monitor: Monitor | None = None, contrast: Contrast | None = None
) -> Analysis:
    """Run the statistics, for the study's default contrast unless another is given."""
    began = time.perf_counter()
    findings = find(mapped, monitor, Plan().with_contrast(contrast) if contrast else Plan())
    seconds = mapped.seconds | {"statistics": time.perf_counter() - began}
    return Analysis(
        mapped.study, mapped.settings, mapped.layout, mapped.correspondence, mapped.maps, seconds, findings
    )
