"""What a study consists of, before any geometry is read."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from carotidmap.core.truth import TruePlaces

Kind = str
"""The name of a `StudyKind`: "carotid", "layer", or one that was registered."""
Point = tuple[float, float, float]

SIMULATED = "This cohort is simulated."
SIMULATION_RECORD = "truth/design.json"
"""Beside a manifest that the simulator wrote."""


class Artery(NamedTuple):
    """One organ of one person, followed over visits.

    Args:
        subject: As in the manifest.
        side: "left", "right" or "".

    Example:
        >>> import carotidmap as cm
        >>> print(cm.Artery("007", "left"))
        007 left
    """

    subject: str
    side: str

    def __str__(self) -> str:
        return f"{self.subject} {self.side}".strip()


class ScanKey(NamedTuple):
    """Identifies a scan. Sorting by it gives the order used inside the pipeline.

    Args:
        subject: As in the manifest.
        side: "left", "right" or "".
        visit: As in the manifest.

    Example:
        >>> import carotidmap as cm
        >>> print(cm.ScanKey("007", "left", "baseline").artery)
        007 left
    """

    subject: str
    side: str
    visit: str

    @property
    def artery(self) -> Artery:
        return Artery(self.subject, self.side)

    def __str__(self) -> str:
        return "/".join(filter(None, self))


@dataclass(frozen=True)
class Source:
    """One manifest row: where one segmentation lies. Paths are absolute; "" means not given.

    `outer` holds the `wall` or `outer` column, `inner` the `lumen` or `inner` column.
    """

    file: str = ""
    outer: str = ""
    inner: str = ""
    outer_label: str = ""
    inner_label: str = ""
    units: str = "mm"
    repeat: str = ""
    reader: str = ""
    component_labels: tuple[tuple[str, str], ...] = ()  # such as ("lipid", "4+5"); "plaque" is any other part


@dataclass(frozen=True)
class ScanRecord:
    """All that the manifest says of one scan."""

    key: ScanKey
    sources: tuple[Source, ...]
    order: int = 0  # its place in time among its artery's visits; only comparisons are meaningful
    date: str = ""  # ISO 8601
    group: str = ""
    image: str = ""
    ica: str = ""  # "larger", "smaller" or ""
    covariates: dict[str, float | str] = field(default_factory=dict)  # empty cells are left out
    bifurcation: Point | None = None  # any point at its level, in mm, in the coordinates of the tracings
    image_scale: str = ""  # a name for the grey levels' scale, the same for images that can be compared


@dataclass(frozen=True)
class Manifest:
    """A study's scans, in the order of their first rows."""

    kind: Kind
    records: tuple[ScanRecord, ...]
    visits: tuple[str, ...]  # every visit name, earliest first
    path: str = ""
    notices: tuple[str, ...] = ()
    truth: dict[ScanKey, "TruePlaces"] = field(default_factory=dict, compare=False)  # if simulated in memory
