"""How much of each artery is mapped, and the template that holds it all."""

from collections.abc import Sequence

import numpy as np

from carotidmap.carotid.mapping.chart import ECA_COLUMNS, ROW_STEP, Chart
from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.carotid.scan import MAIN, CarotidScan
from carotidmap.core.arrays import nanmean
from carotidmap.core.surface import MappedSurface

Lengths = tuple[float | None, float | None]
"""mm of CCA and of ICA to map; None for all that was traced."""
MARGIN = 1.5
"""mm of chart past the longest visit, since registration moves the ends."""
WORTH_TELLING = 2.0
"""mm of traced artery off the map from which a notice says so."""


def traced_lengths(scan: CarotidScan) -> tuple[float, float]:
    """mm of CCA and of ICA in a scan."""
    heights = scan.outer.heights[scan.outer.index[0, :, MAIN] >= 0] - scan.shift
    return max(-float(heights[0]), 0.0), max(float(heights[-1]), 0.0)


def chart_for(scans: Sequence[CarotidScan], lengths: Lengths) -> Chart:
    """The chart of one artery, which depends on no other."""
    traced = np.max([traced_lengths(scan) for scan in scans], 0) + MARGIN
    return Chart.spanning(*(asked or found for asked, found in zip(lengths, traced, strict=True)))


def fit_template(
    surfaces: Sequence[MappedSurface], chart: Chart, spacing: float, lengths: Lengths
) -> CarotidTemplate:
    """As long as any scan reaches. Where most of them reach, each part has the cohort's mean area."""
    strips, share = [], np.zeros(len(chart.s))
    for surface in (chart.holding(each, chart, whole=True) for each in surfaces):
        share += surface.covered[:, -1]
        spans = np.linalg.norm(np.cross(*chart.tangents(surface.position)), axis=2)
        spans = np.where(surface.covered, spans, np.nan) / ROW_STEP
        strips.append([np.trapezoid(half, axis=1) for half in np.split(spans, [ECA_COLUMNS], axis=1)])
    share /= len(surfaces)
    usual = share >= min(0.5, share[chart.s <= 0].max())
    girths = nanmean(np.array(strips))
    eca, ica = (
        round(float(np.nan_to_num(nanmean(girth))) / spacing)
        for girth in (girths[0, usual & (chart.s <= 0)], girths[1, usual])
    )
    s = chart.s[share > 0]
    cca_rows, ica_rows = (
        max(int(min(reached, asked or np.inf) / spacing + 1e-6), 1)
        for reached, asked in zip((-s.min(initial=0), s.max(initial=0)), lengths, strict=True)
    )
    return CarotidTemplate(spacing, max(eca, 3), max(ica, 3), cca_rows, ica_rows, chart.below)


def extent_notices(
    template: CarotidTemplate, scans: Sequence[CarotidScan], lengths: Lengths
) -> tuple[str, ...]:
    """Where the map is shorter than was asked for, or than what was traced."""
    traced, notices = np.array([traced_lengths(scan) for scan in scans]), []
    for name, rows, asked, own in zip(
        ("CCA", "ICA"), (template.cca_rows, template.ica_rows), lengths, traced.T, strict=True
    ):
        mapped = rows * template.spacing
        if asked and mapped + template.spacing < asked:
            notices.append(f"The scans reach only {mapped:.1f} mm of the {name}, so the template ends there.")
        if longer := int(np.sum(own > mapped + WORTH_TELLING)):
            notices.append(
                f"The map ends after {mapped:.1f} mm of the {name}. Up to {own.max() - mapped:.0f} mm more "
                f"was traced (in {longer} of {len(own)} scans) and is not analysed."
            )
    return tuple(notices)
