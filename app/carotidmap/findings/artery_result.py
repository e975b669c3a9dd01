"""The answer for one artery. Every field is plain data, so that a project can store it."""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from carotidmap.core.arrays import Floats, Ints, Mask, extreme

Verdict = Literal["thickened", "thinned", "mixed", "no change found", "withheld", ""]
"""Empty where there is nothing to compare, as with one visit."""


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95 % interval. NaN is unknown."""

    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan

    def __mul__(self, factor: float) -> "Interval":
        """In another unit, by a positive factor."""
        return Interval(self.value * factor, self.lower * factor, self.upper * factor)

    def format(self, unit: str = "", digits: int = 1, sign: str = "") -> str:
        """Such as "0.9 mm (0.6 to 1.2)"; with `sign` "+", "+0.9 mm (+0.6 to +1.2)"."""
        value, lower, upper = (
            f"{each:{sign}z.{digits}f}".replace("-", "−") for each in (self.value, self.lower, self.upper)
        )
        amount = f"{value} {unit}".strip()
        return amount if np.isnan(self.lower) else f"{amount} ({lower} to {upper})"


@dataclass(frozen=True)
class FocalChange:
    """One connected area of significant change."""

    landmark: int  # where its estimate peaks
    place: str  # in words
    area: float  # mm²
    peak: Interval
    p: float  # corrected for the search of the whole map


@dataclass(frozen=True)
class Plaque:
    """One plaque through the visits. Tuples follow `ArteryResult.scans`."""

    landmark: int  # where it is thickest, at any visit
    place: str
    peak: tuple[float, ...]  # mm
    area: tuple[float, ...]  # mm² of outer wall at or above the plaque thickness
    length: tuple[float, ...]  # mm of that area along the artery
    volume: tuple[float, ...]  # mm³ of wall under its outline, which is the same at every visit
    change: Interval  # mm: the estimate where it changed most, else where it is thickest
    volume_change: Interval  # mm³ as measured, last visit minus first
    status: str  # "new", "thickened", "thinned" or "no change found"; empty if it was not tested

    @property
    def new(self) -> bool:
        """It was no plaque at the first visit, and thickened significantly."""
        return self.status == "new"


@dataclass(frozen=True, eq=False, kw_only=True)
class ArteryResult:
    """Maps are (N,) float32, and all change is in `unit`. What is unavailable is NaN, False or empty."""

    scans: tuple[int, ...]  # the places in `MappedStudy.keys` of the scans used, earliest first
    unit: str
    verdict: Verdict
    sentence: str  # the verdict in plain words, or why there is none
    estimate: Floats  # the change with the noise taken out: near zero where none was found
    lower: Floats  # its 95 % interval
    upper: Floats
    significant: Mask  # the default overlay
    se: Floats  # of the measured change, from all its errors
    df: Floats  # that SE's degrees of freedom: (N,), or (1,) if they are the same everywhere
    detectable: Floats  # the height of a focal change there that is found four times in five
    smallest_detectable: float = np.nan  # its median over the surface
    focal: tuple[FocalChange, ...] = ()  # largest first
    diffuse: Interval = Interval()  # the change that the whole surface shares, apart from the focal ones
    diffuse_significant: bool = False
    mean_change: Interval = Interval()  # as measured, from the first visit to the last
    years: float = np.nan  # from the first visit to the last
    plaques: tuple[Plaque, ...] = ()  # thickest first
    plaque_labels: Ints  # (N,) each landmark's plaque, counted from 1; 0 for none
    doubts: tuple[str, ...] = ()  # why the verdict is withheld, or was until a reviewer accepted the artery
    error_model: str = ""  # where the error comes from, in words
    notes: tuple[str, ...] = ()

    def parts(self) -> dict[str, Any]:
        """The fields of this class, without those of a subclass."""
        return {field.name: getattr(self, field.name) for field in fields(ArteryResult)}

    def plaque_mask(self, number: int) -> Mask:
        """(N,) the landmarks of a plaque, counted from 1 as in the `plaques` table."""
        return self.plaque_labels == number

    def at(self, landmark: int) -> Interval:
        """The estimate at one landmark."""
        return Interval(*(float(each[landmark]) for each in (self.estimate, self.lower, self.upper)))

    @property
    def largest_change(self) -> Interval:
        """The largest significant focal change; else the diffuse one; else the estimate's extreme."""
        if self.focal:
            return self.focal[0].peak
        if self.diffuse_significant:
            return self.diffuse
        landmark = extreme(self.estimate)
        return Interval() if landmark is None else self.at(landmark)

    @property
    def trend(self) -> Interval:
        """`largest_change` a year, given three or more visits with dates."""
        return (
            self.largest_change * (1 / self.years) if len(self.scans) > 2 and self.years > 0 else Interval()
        )


def blank_result(size: int, unit: str, sentence: str, **known: Any) -> ArteryResult:
    """No change at any of `size` landmarks, for the reason that `sentence` gives."""
    unknown = np.full(size, np.nan, np.float32)
    maps = dict.fromkeys(("estimate", "lower", "upper", "se", "detectable"), unknown)
    rest = {"df": unknown[:1], "significant": np.zeros(size, bool), "plaque_labels": np.zeros(size, np.int16)}
    said = {"scans": (), "unit": unit, "verdict": "", "sentence": sentence, "notes": (sentence,)}
    parts: dict[str, Any] = {**maps, **rest, **said, **known}
    return ArteryResult(**parts)
