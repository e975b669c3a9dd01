"""A study with its statistics done."""

from dataclasses import dataclass

from carotidmap.study.findings import Findings
from carotidmap.study.model import MappedStudy


@dataclass(frozen=True, eq=False)
class Analysis(MappedStudy):
    """What `analyze` returns and a project file holds."""

    findings: Findings

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*super().notices, *self.findings.notices)))
