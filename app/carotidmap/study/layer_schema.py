"""How a project stores a layer's scans and template. docs/formats.md explains each key."""

from carotidmap.core.schema import ARRAY, MESH, PLAIN, SCAN_KEY, Many, OneOf, Record, plain
from carotidmap.layers.curve import CurveTemplate
from carotidmap.layers.disk import DiskTemplate
from carotidmap.layers.scan import LayerScan, Shell
from carotidmap.layers.sphere import SphereTemplate

SURFACE = Record(Shell, mesh=MESH, domain=PLAIN, repeats=Many(MESH), places=ARRAY)
SCAN = Record(
    LayerScan, key=SCAN_KEY, outer=SURFACE, inner=SURFACE, **plain("tracings file notices crossed space")
)
TEMPLATE = OneOf(
    disk=Record(DiskTemplate, **plain("sectors rings compass"), chart_rows=("rows", PLAIN)),
    sphere=Record(SphereTemplate, parts=PLAIN, compass=PLAIN, chart_rows=("rows", PLAIN)),
    curve=Record(CurveTemplate, landmarks=("count", PLAIN), compass=PLAIN, chart_columns=("columns", PLAIN)),
)
