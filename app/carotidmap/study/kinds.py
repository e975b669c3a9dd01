"""The seam between kinds of anatomy. Code above `study` asks a study's kind, never which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from carotidmap.core.arrays import Floats, Mask, nanmean
from carotidmap.core.composition import Composition
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.errors import InputError
from carotidmap.core.likeness import Signature
from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.core.measures import RADIUS, THICKNESS, Measure
from carotidmap.core.monitor import Monitor
from carotidmap.core.scan import Scan
from carotidmap.core.schema import Form
from carotidmap.core.tracing import Mesh, Space, Tracing
from carotidmap.study.decisions import Correction
from carotidmap.study.settings import Settings

if TYPE_CHECKING:
    from carotidmap.study.model import Layout, MappedStudy, Study

Carry = Callable[[Floats], Floats]
"""Takes points (n, 3) from one space to another."""


@dataclass(frozen=True)
class Words:
    """What a kind of study calls things, as they read in the middle of a sentence."""

    tissue: str = "layer"  # what lies between the two boundaries
    thickness: str = "thickness"  # in full, for the methods paragraph
    initial_map: str = "initial"  # the map before any landmark is moved
    lumen: str = ""  # the space inside the inner boundary; empty if it is of no interest
    context: str = ""  # what `StudyKind.context` shows
    abbreviations: tuple[tuple[str, str], ...] = ()  # those in its figures, each with its meaning


@dataclass(frozen=True)
class Place:
    """Where a landmark is on one organ."""

    label: str  # for a table
    phrase: str  # to follow "over 40 mm²" in a sentence


class OwnBiomarkers(Protocol):
    """Biomarkers of one organ's visits that need its scans, and not only its maps."""

    def __call__(self, scan: int, region: Mask, name: str, repeat: int) -> dict[str, float]:
        """By column, for a scan's place in `keys` and the landmarks (N,) that all visits share in a region.

        `name` is that of a standard region, or empty for a drawn one. Repeat 0 is the mean tracing.
        """


class StudyKind(ABC):
    """One kind of anatomy. A subclass gives `name`, the two forms, `build_scan` and `lay_out`."""

    name: ClassVar[str]  # `Manifest.kind`
    scan_form: ClassVar[Form]  # how a project stores its scans
    template_form: ClassVar[Form]  # and its template
    words: ClassVar[Words] = Words()
    measures: ClassVar[tuple[Measure, ...]] = (THICKNESS, RADIUS)
    thickness_definitions: ClassVar[tuple[str, ...]] = ()  # the values of `Settings.thickness` that it takes
    corrections: ClassVar[tuple[str, ...]] = ("exclude",)  # the actions that a reviewer can take
    plaque_thickness: ClassVar[float | None] = None  # mm above which tissue is plaque; None if it has none
    coupled_surfaces: ClassVar[bool] = False  # the shape model holds both ends of each thickness line
    maps_organs_alone: ClassVar[bool] = False  # an organ's surfaces do not depend on the rest of the cohort

    @abstractmethod
    def build_scan(self, record: ScanRecord, tracings: tuple[Tracing, ...]) -> Scan:
        """Check, mend and average one scan's tracings. Raises `InputError`."""

    @abstractmethod
    def lay_out(
        self,
        study: "Study",
        settings: Settings,
        previous: "Layout | None",
        monitor: Monitor,
        frozen: bool = False,
    ) -> "Layout":
        """Chart every scan on one template, reusing what is still valid of `previous`.

        If `frozen`, the template and surfaces of `previous` stay as they are and new scans join them.
        """

    def suited_to(self, scans: Sequence[Scan]) -> "StudyKind":
        """This kind, or one whose words and measures fit what a study's scans turn out to hold."""
        return self

    def space(self, scan: Scan) -> Space:
        """Where the axes of a scan's file point, if it says."""
        return ""

    def composition(self, scan: Scan) -> Composition | None:
        """What a scan says of its tissue besides the two boundaries."""
        return None

    def measure(self, name: str) -> Measure:
        """A name that the kind does not know is that of values stored on the meshes, in a unit unknown."""
        return next((known for known in self.measures if known.name == name), Measure(name, name))

    def place(self, correction: Correction, shown: Mapping[ScanKey, Any]) -> Correction:
        """Tie an anatomical correction to places in an organ's scans, as the reviewer saw them."""
        return correction

    def correction_faults(
        self, corrections: Sequence[Correction], scans: Mapping[ScanKey, Any]
    ) -> list[tuple[Correction, str]]:
        """The anatomical corrections of one organ that do not fit its scans, and why."""
        return []

    def confirms(self, correction: Correction, shown: Mapping[ScanKey, Any]) -> bool:
        """Whether a correction agrees with an organ's scans, and so leaves their maps as they are."""
        return False

    def thickness_weight(self, revisited: bool) -> float:
        """The default ξ, for a study in which some organ is `revisited` or none is."""
        return 0.0

    def published_optimiser(self) -> Callable[..., Correspondence]:
        """The steepest descent of the `published` method."""
        from carotidmap.correspondence import gaussian

        return gaussian.descend

    def describe_template(self, mapped: "MappedStudy") -> str:
        """The end of the methods' sentence "The scans were mapped onto ..."."""
        return f"a {mapped.template.name}, with {len(mapped.template.points):,} landmarks"

    def locate(self, mapped: "MappedStudy", scans: tuple[int, ...], landmark: int) -> Place:
        """A landmark's place on the organ of those `scans`."""
        label = mapped.template.describe(landmark)
        return Place(label, f"({label})")

    def postures(self, mapped: "MappedStudy", scans: tuple[int, ...]) -> tuple[Carry, ...]:
        """For some scans of one organ, what carries each to the space they were registered in, if any."""
        return ()

    def signature(self, scan: Scan) -> Signature | None:
        """What tells a scan's organ from another. With None, no visit is checked against another."""
        return None

    def own_biomarkers(
        self, mapped: "MappedStudy", scans: tuple[int, ...], shared: Mask
    ) -> OwnBiomarkers | None:
        """For one organ's `scans`, which all reach the landmarks `shared` (N,)."""
        return None

    def context(self, mapped: "MappedStudy", scan: int | None) -> Mesh | None:
        """What was traced round a scan's map, in the frame of its landmarks. None means the mean shape's."""
        return None

    def inner_mesh(self, mapped: "MappedStudy", scan: int | None) -> Mesh | None:
        """The boundary that lies under a scan's map. None means the mean shape's."""
        inner = mapped.maps.inner
        return mapped.template.mesh(nanmean(inner) if scan is None else inner[scan])


_BUILT_IN = {"carotid": "carotid_kind.CarotidKind", "layer": "layer_kind.LayerKind"}
"""Imported only when a study needs them."""
_REGISTERED: dict[str, StudyKind] = {}


def register_kind(kind: StudyKind) -> None:
    """Make a kind the one that manifests and projects of its name mean."""
    _REGISTERED[kind.name] = kind


def kind_named(name: str) -> StudyKind:
    if name not in _REGISTERED:
        if name not in _BUILT_IN:
            raise InputError(f"there is no kind of study called {name!r}")
        module, _, member = _BUILT_IN[name].partition(".")
        built_in: Any = getattr(import_module(f"carotidmap.study.{module}"), member)
        register_kind(built_in())
    return _REGISTERED[name]
