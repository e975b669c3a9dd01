"""What a map holds: the name, words and unit of each quantity that is measured at the landmarks."""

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

    @property
    def volume_name(self) -> str:
        return f"{self.name}_volume"


THICKNESS = Measure("thickness", "thickness", "mm", has_repeats=True)
RADIUS = Measure("radius", "radius", "mm")
