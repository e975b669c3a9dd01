"""Charts of what optimisation did: change, convergence and the quality of the model."""

from dataclasses import replace

import numpy as np

from carotidmap.core.arrays import nanmean
from carotidmap.figures.graphs import QUALITY_CURVES, Graph, Ink, Level, Series, quality_graph
from carotidmap.figures.pages.graph import draw_graphs
from carotidmap.figures.pages.page import Page
from carotidmap.figures.request import Request
from carotidmap.figures.scales import symmetric_range
from carotidmap.findings.change import subject_change
from carotidmap.findings.identity import withheld
from carotidmap.findings.quantities import measure
from carotidmap.findings.runs import EXPLANATION, run_labels
from carotidmap.findings.selection import Selection, measured, select
from carotidmap.statistics.pointwise import ALPHA, Estimate, combine
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import models_both_surfaces, quality_of

BINS = 81
FAINTEST_MODE = 1e-4
"""Of λcut. Smaller eigenvalues are rounding error."""


def _change(stage: MappedStudy, visits: Selection) -> Estimate:
    scans = measured(stage, visits.scans)
    return combine(scans, visits.weights(np.isfinite(scans.value)))


def histograms(page: Page, request: Request) -> None:
    """After Chen and Chiu 2016, Fig. 10."""
    mapped, stages, visits = request.mapped, request.stages, request.result.contrast.visits
    about, span, held = (
        measure(mapped),
        (visits[0], visits[1]) if len(visits) == 2 else None,
        withheld(mapped),
    )
    chosen = {a: select(mapped, a, span or (), False) for a in mapped.study.arteries if a not in held}
    chosen = {artery: own for artery, own in chosen.items() if own.scans}
    changes = [[_change(stage, own) for own in chosen.values()] for stage in stages.values()]
    published = any(np.isfinite(change.se).any() for change in changes[-1])
    if published:
        flagged = [
            [np.where(np.isnan(p := each.p), np.nan, p < ALPHA) for each in stage] for stage in changes
        ]
    else:
        results = [[subject_change(stage, artery, span) for artery in chosen] for stage in stages.values()]
        flagged = [
            [np.where(np.isnan(r.estimate), np.nan, r.significant) for r in stage] for stage in results
        ]
    shares, places = (
        100 * nanmean(np.reshape(flagged, (2, -1, len(mapped.template.points))), 2),
        np.arange(2.0),
    )
    pairs = [Series(places, each, "faint") for each in shares.T]
    for k, own in enumerate(shares):
        pairs.append(Series(np.full(len(own), places[k]), own, request.stage_inks[k], line=False, dots=True))
        pairs.append(Series(k + np.array([-0.14, 0.14]), np.full(2, nanmean(own)), "text"))
    first = Graph(
        f"Flagged by the {'published' if published else 'default'} test",
        "",
        "Share of each map (%)",
        tuple(pairs),
        x_names=tuple(enumerate(stages)),
        from_zero=True,
    )

    values = [np.concatenate([np.zeros(0), *(each.value for each in stage)]) for stage in changes]
    values = [some[np.isfinite(some)] for some in values]
    edges, steps = np.linspace(*symmetric_range(np.concatenate(values)), BINS + 1), []
    for k, (name, some) in enumerate(zip(stages, values, strict=True)):
        heights = np.repeat(100 * np.histogram(some, edges)[0] / max(len(some), 1), 2)
        label = f"{name}, SD {some.std() if len(some) else np.nan:.3f} {about.unit}"
        ink = request.stage_inks[k]
        steps.append(Series(np.repeat(edges, 2)[1:-1], heights, ink, label, band=(0 * heights, heights)))
    across = str(replace(about, label=f"Change in {about.label}"))
    page.heading(f"Measured change in {about.label}, with and without optimisation")
    draw_graphs(
        page,
        [first, Graph("Change at every landmark", across, "Landmarks (%)", tuple(steps), from_zero=True)],
    )
    page.footnote("Each grey line joins one subject and side, and the black bars are means")


def convergence(page: Page, request: Request) -> None:
    """After Fig. 12, with the spectrum that the description length is made from."""
    found, cut = request.mapped.correspondence, request.mapped.layout.eigenvalue_cut
    labels = run_labels(request.runs, request.mapped.settings)
    runs = list(zip([*(run.history for run in request.runs), found.history], labels, strict=True))
    page.heading("Convergence of the optimiser", "" if request.runs else found.reason)
    graphs = [
        Graph(
            title,
            across,
            "Description length",
            tuple(
                Series(rows[:, column], rows[:, 2], run.ink, run.name, len(rows) > 1, len(rows) == 1)
                for rows, run in runs
            ),
            counts=column == 0,
        )
        for column, (title, across) in enumerate((("By iteration", "Iteration"), ("By time", "Time (s)")))
    ]
    powers = np.log10(found.eigenvalues[found.eigenvalues > FAINTEST_MODE * cut])
    spectrum = Series(np.arange(len(powers)) + 1.0, powers, labels[-1].ink, dots=True)
    level = Level(np.log10(cut), name="λcut")
    draw_graphs(
        page, [*graphs, Graph("Spectrum", "Mode", "Eigenvalue (log10)", (spectrum,), (level,), counts=True)]
    )
    page.footnote(
        EXPLANATION if request.runs else "",
        "The spectrum is of the last run" if request.runs else "",
        "A mode below λcut is taken for noise",
    )


def quality(page: Page, request: Request) -> None:
    """After Fig. 13, with specificity, for the initial map and each run."""
    mapped, (initial, before) = request.mapped, next(iter(request.stages.items()))
    page.heading("Quality of the shape model", "Lower is better. Bands are one standard error either way.")
    labels: list[tuple[str, Ink]] = [(initial, "muted"), *run_labels(request.runs, mapped.settings)]
    qualities = [quality_of(before), *(run.quality for run in request.runs), quality_of(mapped)]
    models = [(name, ink, each) for (name, ink), each in zip(labels, qualities, strict=True) if each]
    if before is mapped and not request.runs:
        models.pop()
    elif any(
        np.isclose(each.compactness[-1], models[0][2].compactness[-1], 1e-3) for _, _, each in models[1:]
    ):
        del models[0]  # a run that moved nothing would hide it
    draw_graphs(page, [quality_graph(curve, models) for curve in QUALITY_CURVES])
    page.footnote("Both surfaces of the layer are scored" if models_both_surfaces(mapped) else "")
