"""Layers, such as a skull vault or a myocardium, as a kind of study (Shi et al. 2007)."""

from typing import cast

from carotidmap.core.scan import Scan
from carotidmap.core.tracing import Space
from carotidmap.layers.scan import LayerScan
from carotidmap.study import layer_layout, layer_schema
from carotidmap.study.kinds import StudyKind
from carotidmap.study.model import MappedStudy


class LayerKind(StudyKind):
    name = "layer"
    scan_form, template_form = layer_schema.SCAN, layer_schema.TEMPLATE
    thickness_definitions = ("normal", "radial", "closest")
    coupled_surfaces = True

    build_scan = staticmethod(layer_layout.build_scan)
    lay_out = staticmethod(layer_layout.lay_out)

    def space(self, scan: Scan) -> Space:
        return cast(LayerScan, scan).space

    def thickness_weight(self, revisited: bool) -> float:
        """Matching thickness from visit to visit could align a real change away."""
        return 0.0 if revisited else 1.0

    def describe_template(self, mapped: MappedStudy) -> str:
        return (
            f"a {mapped.template.name} (Shi et al. 2007), with {len(mapped.template.points):,} landmarks "
            f"on the {mapped.settings.master_surface} surface"
        )
