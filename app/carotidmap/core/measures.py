"""What a map holds: the name, words and unit of each quantity that is measured at the landmarks."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """One of `Maps.values`. A study's kind lists those that it knows; see `MappedStudy.measure`."""

    name: str  # its key in `Maps.values`, in settings and in exported files
    label: str  # as it reads in the middle of a sentence
    unit: str = ""
    digits: int = 2  # decimals worth showing
    has_repeats: bool = False  # `MappedSurface.repeats` give it a standard error, and a value by each reader
    is_component: bool = False  # it is a part of each thickness line, so it has the biomarker `volume_name`
    verbs: tuple[str, str] = ("increased", "decreased")  # for a rise and a fall, in a verdict
    rises_with_wall: bool = True  # False if it falls as the wall thickens
    rescan_cv: float = math.nan  # coefficient of variation of its whole-surface mean between rescans
    incomparable: str = ""  # what the scans have that forbids comparing their values, if anything does

    @property
    def volume_name(self) -> str:
        return f"{self.name}_volume"

    @property
    def share_name(self) -> str:
        return f"{self.name}_share"


THICKNESS = Measure(
    "thickness", "thickness", "mm", has_repeats=True, verbs=("thickened", "thinned"), rescan_cv=0.081
)
"""Published rescans of carotid wall volume vary by 8.1 % in MRI, and by 5.7 % (Egger 2007) to 13.5 % in 3D
ultrasound (PMID 18716142)."""
RADIUS = Measure(
    "radius",
    "radius",
    "mm",
    verbs=("widened", "narrowed"),
    rises_with_wall=False,
    rescan_cv=THICKNESS.rescan_cv / 2,
)
"""A radius is taken to vary half as much as a volume does."""
