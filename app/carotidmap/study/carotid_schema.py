"""How a project stores a carotid's scans and template. docs/formats.md explains each key."""

from carotidmap.carotid.course import Course
from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import CarotidScan, Sector, Stack
from carotidmap.core.composition import Component, Composition, Intensity
from carotidmap.core.schema import ARRAY, PLAIN, Many, Named, Record, arrays, plain

BOUNDARY = Record(
    Stack,
    **arrays("heights rings index"),
    divides_at=("split", PLAIN),
    course=Record(Course, **arrays("heights origins axes centres")),
)
COMPOSITION = Record(
    Composition,
    components=Many(Record(Component, name=PLAIN, **arrays("mask affine vertices faces lumen_distance"))),
    intensity=Record(Intensity, **arrays("points levels"), scale=PLAIN),
    plaque_only=PLAIN,
)
SCAN = Record(
    CarotidScan,
    wall=BOUNDARY,
    lumen=BOUNDARY,
    **arrays("pose unobserved"),
    **plain("tracings branch_ratio branches_named notices shift level space"),
    value_points=("samples", ARRAY),
    values=Named(ARRAY),
    unreadable=Many(Record(Sector, **plain("bottom top start end"))),
    composition=COMPOSITION,
)
TEMPLATE = Record(
    CarotidTemplate,
    **plain("spacing eca_steps ica_steps cca_rows ica_rows chart_origin chart_row_step chart_columns"),
)
