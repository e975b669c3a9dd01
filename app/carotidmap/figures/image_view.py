"""What a view of the images shows. The window and the exported figures both draw from this description."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from carotidmap.core.arrays import Floats, Ints, extreme, nanmean
from carotidmap.core.composition import LIPID
from carotidmap.core.text import sentence
from carotidmap.figures.geometry.components import COLOURS
from carotidmap.figures.geometry.grey_levels import Extent, Window
from carotidmap.figures.geometry.reslice import VIEWS, Slice, View
from carotidmap.findings.change import SubjectChange
from carotidmap.study.model import MappedStudy

MOST_SIDE_BY_SIDE = 4
"""Visits. The first and the last are always among them."""


class Inks(NamedTuple):
    """The colours of what is drawn over an image, or in place of one."""

    outer: str
    inner: str
    mark: str  # the thickness line, and lettering
    halo: str  # behind those
    ruler: str
    tissue: str  # fills the wall where there is no image
    components: dict[str, str]


ON_DARK = Inks("#3ddc97", "#ff7aa8", "#ffffff", "#000000", "#ffb000", "#39434f", COLOURS)
ON_LIGHT = Inks(
    "#00875a", "#c2255c", "#1b1f24", "#ffffff", "#9a5b00", "#e2e6ec", COLOURS | {LIPID: "#b89b00"}
)


@dataclass(frozen=True, eq=False)
class ImageView:
    """Some visits of one organ at one place. What is left out takes its default."""

    landmark: int | None = None  # by default `place_to_show`
    scans: tuple[int, ...] = ()  # places in `MappedStudy.keys`; by default those that are compared
    reference: int | None = None  # the scan that the others are fitted to; by default the first of `scans`
    planes: tuple[View, ...] = VIEWS
    windows: dict[int, Window] = field(default_factory=dict)  # by scan
    zoom: float = 1.0
    centres: dict[View, tuple[float, float]] = field(default_factory=dict)  # mm from each plane's origin
    contours: bool = True
    tracings: bool = False  # each repeat is drawn, besides their mean
    rulers: dict[tuple[int, View], Floats] = field(default_factory=dict)  # segments (K, 2, 2)

    @property
    def fitted_to(self) -> int:
        return self.scans[0] if self.reference is None else self.reference


def side_by_side(scans: Sequence[int]) -> tuple[int, ...]:
    """As many as there is room for, spread evenly."""
    places = np.linspace(0, len(scans) - 1, MOST_SIDE_BY_SIDE).round().astype(int)
    return tuple(scans[k] for k in np.unique(places))


def place_to_show(mapped: MappedStudy, scans: Sequence[int], change: SubjectChange) -> tuple[int, str]:
    """The finding's landmark or, with none, that of the largest value; and what it is.

    That is the largest of the visits' mean: where one visit peaks, its noise would look like change.
    """
    if change.largest is not None:
        return change.largest, "the change"
    if change.plaques:
        return change.plaques[0].landmark, "the thickest plaque"
    reached = np.isfinite(mapped.maps.shapes[list(scans), :, 0])
    everywhere = reached.all(0) if reached.all(0).any() else reached[-1]
    values = mapped.maps.values.get(mapped.measure.name)
    largest = None if values is None else extreme(np.where(everywhere, nanmean(values[list(scans)]), np.nan))
    if largest is None:
        return int(np.flatnonzero(everywhere)[everywhere.sum() // 2]), "the middle"
    return largest, "the maximum"


def view_names(mapped: MappedStudy) -> dict[View, str]:
    """What the two planes are called."""
    if mapped.template.is_vessel:
        return {"across": "Cross-section", "along": "Along the vessel"}
    if mapped.template.has_area:
        return {"across": "Cross-section", "along": "At right angles"}
    return {"across": "Cross-section"}


def visit_title(mapped: MappedStudy, scan: int) -> str:
    """Such as "Baseline, 2020-02-08"."""
    record = mapped.study.records[mapped.keys[scan]]
    return ", ".join(filter(None, [sentence(record.key.visit) or "Scan", record.date[:10]]))


def key_entries(mapped: MappedStudy, slices: Sequence[Slice], inks: Inks) -> list[tuple[str, str]]:
    """The name and colour of each kind of line in some slices."""
    entries = []
    if any(len(each.outer) for each in slices):
        entries.append(("Outer boundary", inks.outer))
    if any(len(each.inner) for each in slices):
        entries.append((sentence(mapped.kind.words.lumen) or "Inner boundary", inks.inner))
    if any(np.isfinite(each.mark).all() for each in slices):
        entries.append(("Thickness line", inks.mark))
    found = [name for name in inks.components if any(name in each.components for each in slices)]
    return entries + [(sentence(mapped.kind.measure(name).label), inks.components[name]) for name in found]


def tissue_mask(cut: Slice, extent: Extent, pixels: int) -> Ints:
    """(pixels, pixels) uint8, row 0 lowest: 255 between the two boundaries, to stand in for an image."""
    left, right, bottom, top = extent
    crossings = np.zeros((pixels, pixels + 1), np.uint8)
    if len(cut.outer) and len(cut.inner):
        ends = (_closed(np.concatenate([cut.outer, cut.inner])) - [left, bottom]) / [
            right - left,
            top - bottom,
        ]
        (x, x_end), (y, y_end) = (pixels * ends - 0.5).T
        first, last = np.sort(np.clip(np.floor([y, y_end]) + 1, 0, pixels).astype(int), axis=0)
        counts = last - first  # of the rows that each segment crosses
        line = np.repeat(np.arange(len(y)), counts)
        row = np.arange(len(line)) + (last - counts.cumsum())[line]
        across = x[line] + (row - y[line]) * (x_end - x)[line] / (y_end - y)[line]
        np.add.at(crossings, (row, np.clip(np.ceil(across), 0, pixels).astype(int)), 1)
    return 255 * (crossings[:, :-1].cumsum(1, np.uint8) & 1)


def _closed(segments: Floats) -> Floats:
    """Segments (K, 2, 2), and more that join their loose ends in pairs, the nearest first."""
    segments = segments.round(5)
    points, uses = np.unique(segments[..., 0] + 1j * segments[..., 1], return_counts=True)
    ends = points[uses % 2 == 1]
    first, second = np.triu_indices(len(ends), 1)
    loose, joins = set(range(len(ends))), []
    for k in np.argsort(np.abs(ends[first] - ends[second])):
        if (pair := {first[k], second[k]}) <= loose:
            loose -= pair
            joins.append([(ends[n].real, ends[n].imag) for n in pair])
    return np.concatenate([segments, np.reshape(joins, (-1, 2, 2))])
