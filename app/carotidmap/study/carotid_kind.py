"""Carotid bifurcations as a kind of study."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import cast

from carotidmap.carotid import meshes
from carotidmap.carotid.directions import facing
from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import CarotidScan
from carotidmap.carotid.signature import CarotidSignature
from carotidmap.carotid.slice_biomarkers import SliceBiomarkers
from carotidmap.core.arrays import Mask
from carotidmap.core.composition import CALCIFICATION, HAEMORRHAGE, HOUNSFIELD, INTENSITY, LIPID, Composition
from carotidmap.core.correspondence import Correspondence
from carotidmap.core.measures import RADIUS, THICKNESS, Measure
from carotidmap.core.scan import Scan
from carotidmap.core.tracing import Mesh, Space
from carotidmap.correspondence import published
from carotidmap.study import carotid_corrections, carotid_layout, carotid_schema
from carotidmap.study.carotid_posture import to_common_space
from carotidmap.study.kinds import Carry, OwnBiomarkers, Place, StudyKind, Words
from carotidmap.study.model import MappedStudy

OWN_SCALES = "images that are not known to share a scale; if they do, give them one name under `image_scale`"


class CarotidKind(StudyKind):
    name = "carotid"
    scan_form, template_form = carotid_schema.SCAN, carotid_schema.TEMPLATE
    words = Words(
        tissue="wall",
        thickness="vessel-wall-plus-plaque thickness (VWT)",
        initial_map="arc length",
        lumen="lumen",
        context="wall beyond the map",
        abbreviations=(
            ("BF", "bifurcation"),
            ("CCA", "common carotid artery"),
            ("ECA", "external carotid artery"),
            ("ICA", "internal carotid artery"),
            ("VWT", "vessel-wall-plus-plaque thickness"),
        ),
    )
    measures = (
        replace(THICKNESS, label="VWT"),
        RADIUS,
        Measure(CALCIFICATION, "calcification", "mm", is_component=True),
        Measure(LIPID, "lipid-rich core", "mm", is_component=True),
        Measure(HAEMORRHAGE, "haemorrhage", "mm", is_component=True),
    )
    thickness_definitions = ("normal", "in-plane")
    corrections = ("swap", "confirm", "move", "unreadable", "exclude")
    plaque_thickness = 1.5
    maps_organs_alone = True

    build_scan = staticmethod(carotid_layout.build_scan)
    lay_out = staticmethod(carotid_layout.lay_out)
    place = staticmethod(carotid_corrections.place)
    correction_faults = staticmethod(carotid_corrections.faults)
    confirms = staticmethod(carotid_corrections.confirms)

    def __init__(self, image_scales: Collection[str] = ()) -> None:
        """`image_scales` are those of a study's images; "" stands for one that shares its scale with none."""
        shared = len(image_scales) == 1 and "" not in image_scales
        unit = HOUNSFIELD if shared and HOUNSFIELD in image_scales else ""
        self._intensity = Measure(
            INTENSITY, "image intensity", unit, 0 if unit else 2, incomparable="" if shared else OWN_SCALES
        )

    def suited_to(self, scans: Sequence[Scan]) -> "CarotidKind":
        found = [each for each in map(self.composition, scans) if each]
        scales = {each.intensity.scale for each in found if each.intensity}
        plaque_only = len(found) == len(scans) > 0 and all(each.plaque_only for each in found)
        return (PlaqueKind if plaque_only else CarotidKind)(scales) if found else self

    def space(self, scan: Scan) -> Space:
        return cast(CarotidScan, scan).space

    def composition(self, scan: Scan) -> Composition | None:
        return cast(CarotidScan, scan).composition

    def measure(self, name: str) -> Measure:
        return self._intensity if name == INTENSITY else super().measure(name)

    def published_optimiser(self) -> Callable[..., Correspondence]:
        return published.descend

    def describe_template(self, mapped: MappedStudy) -> str:
        s = mapped.template.points[:, 1]
        return (
            f"the L-shaped carotid template (Chen and Chiu 2016), from {-s.min():.1f} mm below the "
            f"bifurcation to {s.max():.1f} mm above it, with {len(s):,} landmarks "
            f"{mapped.settings.spacing:g} mm apart"
        )

    def locate(self, mapped: MappedStudy, scans: tuple[int, ...], landmark: int) -> Place:
        template, scan = cast(CarotidTemplate, mapped.template), scans[-1]
        shape, s = mapped.maps.shapes[scan], template.points[:, 1]
        ring = shape[s == s[landmark]]
        outward = shape[landmark] - ring.mean(0)  # unknown unless the scan has the whole ring
        direction = facing(
            outward, mapped.maps.poses[scan], _scans(mapped)[scan].space, mapped.keys[scan].side
        )
        region, wall, level = template.locate(landmark, direction)
        owner = region if region.isupper() else region.lower()
        return Place(f"{region}, {wall}, {level}", f"of the {owner}'s {wall}, {level}")

    def postures(self, mapped: MappedStudy, scans: tuple[int, ...]) -> tuple[Carry, ...]:
        artery, settings = mapped.keys[scans[0]].artery, mapped.settings
        fit, order = mapped.layout.registrations.get(artery), sorted(mapped.study.arteries[artery])
        if fit is None:
            return ()
        visits = [_scans(mapped)[i] for i in order]
        carries = to_common_space(visits, fit, (settings.cca_length, settings.ica_length))
        return tuple(carries[order.index(scan)] for scan in scans) if carries else ()

    def signature(self, scan: Scan) -> CarotidSignature:
        return CarotidSignature.of(cast(CarotidScan, scan))

    def own_biomarkers(self, mapped: MappedStudy, scans: tuple[int, ...], shared: Mask) -> OwnBiomarkers:
        return SliceBiomarkers(mapped.template, {i: _scans(mapped)[i] for i in scans}, mapped.maps, shared)

    def context(self, mapped: MappedStudy, scan: int | None) -> Mesh | None:
        template, maps = cast(CarotidTemplate, mapped.template), mapped.maps
        if scan is None:
            return meshes.mean_eca(template, maps.mean_shape, _scans(mapped))
        own = _scans(mapped)[scan]
        return meshes.unmapped_wall(template, maps.shapes[scan], own, maps.poses[scan], template.spacing)

    def inner_mesh(self, mapped: MappedStudy, scan: int | None) -> Mesh | None:
        """A scan's lumen is shown as it was traced, with its ECA."""
        if scan is None:
            return super().inner_mesh(mapped, scan)
        heights = meshes.shown_heights(mapped.template)
        return mapped.layout.scans[scan].boundary("inner", mapped.maps.poses[scan], heights=heights)


class PlaqueKind(CarotidKind):
    """Carotids of which only lumen and plaque were labelled, as in CT angiography."""

    words = replace(CarotidKind.words, tissue="plaque", thickness="plaque thickness")
    measures = (replace(THICKNESS, label="plaque thickness"), *CarotidKind.measures[1:])
    plaque_thickness = 0.5  # with a normal wall of 1 mm, the consensus's 1.5 mm


def _scans(mapped: MappedStudy) -> Sequence[CarotidScan]:
    return cast(Sequence[CarotidScan], mapped.layout.scans)
