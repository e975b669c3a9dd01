"""The experiments of Shi et al. 2007, section 3, on simulated layers: coupled against separate landmarks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.correspondence.quality import model_quality
from carotidmap.experiments.contour_scores import correspondence_error, whole_contour_quality
from carotidmap.experiments.shi_figures import landmark_figure, quality_figure, truth_figure
from carotidmap.figures.drawing.fonts import house_style
from carotidmap.figures.saving import save_pdf_and_png
from carotidmap.simulation.contours import FAMILIES, TURN, CoupledContours, draw_contours
from carotidmap.simulation.layers import Simulated, simulate_contours, simulate_vaults
from carotidmap.study.coupling import Landmarking, coupled, separate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.model import MappedStudy
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings


@dataclass(frozen=True)
class Experiment:
    subjects: int
    landmarks: int
    family: str = ""  # of contours; with none, skull vaults
    seed: int = 0

    @property
    def contours(self) -> list[CoupledContours]:
        return draw_contours(self.family, self.subjects, self.seed)

    def simulate(self) -> Simulated:
        if self.family:
            return simulate_contours(self.subjects, self.seed, self.family)
        return simulate_vaults(self.subjects, self.seed)


EXPERIMENTS = {"contours": Experiment(50, 14, "waves"), "vaults": Experiment(18, 578)}
OPTIMISERS = ("published", "mdl")
METHODS = ("separate", "coupled")
MEASURES = ("generalisation", "specificity", "compactness")
MODES = 10  # the summary averages each measure over models of one to so many modes

Runs = dict[tuple[str, str], Landmarking]
"""By method and optimiser."""


def run(
    folder: Path,
    monitor: Monitor,
    experiments: dict[str, Experiment] = EXPERIMENTS,
    families: tuple[str, ...] = tuple(FAMILIES),
) -> dict[str, Any]:
    """Write the tables and figures into `folder`. Gives each experiment's summary, fit for JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    tables, summary = [], {}
    for name, experiment in experiments.items():
        start, runs = _landmark(experiment, monitor)
        tables.append(_scores(name, runs))
        summary[name] = {"subjects": len(start.keys), "landmarks": len(start.template.points)}
        if not start.template.has_area:
            shown = {method: runs[method, "published"] for method in METHODS}
            _save(partial(landmark_figure, start, shown), folder / "shi-fig4-landmarks")
    table = pd.concat(tables)
    groups = table[table.modes <= MODES].groupby(
        ["experiment", "surfaces", "method", "optimiser"], sort=False
    )
    means = groups[[*MEASURES, "seconds"]].mean()
    table.drop(columns="seconds").to_csv(folder / "shi-quality.csv", index=False, float_format="%.6g")
    means.to_csv(folder / "shi-summary.csv", float_format="%.4g")
    _save(partial(quality_figure, table[table.surfaces == "both"]), folder / "shi-fig5-quality")

    scored = {
        family: against_truth(replace(experiments["contours"], family=family), monitor) for family in families
    }
    truth = pd.concat(scored, names=["family"])
    truth.to_csv(folder / "shi-truth.csv", float_format="%.4g")
    _save(partial(truth_figure, truth), folder / "shi-truth")
    better = {f"better on {family}": _better(scores, list(scores)) for family, scores in scored.items()}
    return {name: about | _verdict(means.loc[name].loc["both"]) for name, about in summary.items()} | better


def against_truth(experiment: Experiment, monitor: Monitor) -> pd.DataFrame:
    """One family of contours: a row of scores for each method and optimiser, and for the true landmarks."""
    start, runs = _landmark(experiment, monitor)
    truth, to_file = experiment.contours, np.linalg.inv(start.maps.poses)
    landmarks = {
        name: np.array(list(map(transform, to_file, np.stack([found.outer, found.inner], 1))))
        for name, found in runs.items()
    }
    places = np.linspace(0, TURN, experiment.landmarks, endpoint=False)
    landmarks["true", "none"] = np.array([shape.at_places(places) for shape in truth])
    rows = {}
    for name, points in landmarks.items():
        usual = model_quality(points.reshape(len(points), -1, 3))
        generalisation, specificity = whole_contour_quality(points, truth, MODES)
        rows[name] = {
            "generalisation": usual.generalisation[:MODES].mean(),
            "specificity": usual.specificity[:MODES].mean(),
            "whole_generalisation": generalisation.mean(),
            "whole_specificity": specificity.mean(),
            "correspondence_error": correspondence_error(points, truth),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "optimiser"])


def _landmark(experiment: Experiment, monitor: Monitor) -> tuple[MappedStudy, Runs]:
    study = study_from(*experiment.simulate(), monitor)
    start = map_study(study, Settings(landmarks=experiment.landmarks), monitor=monitor)
    if experiment.family:
        start = _from_first_feature(start, experiment.contours)
    runs = {("initial", "none"): coupled(start)}
    for optimiser in OPTIMISERS:
        mapped = map_study(study, replace(start.settings, method=optimiser), previous=start)
        runs["separate", optimiser] = separate(mapped, monitor)
        runs["coupled", optimiser] = coupled(optimise(mapped, monitor))
    return start, runs


def _from_first_feature(start: MappedStudy, truth: list[CoupledContours]) -> MappedStudy:
    """Turn all the maps alike, so that the first landmark lies on average at a feature.

    No method moves the whole cohort's landmarks, so where they start decides whether they can reach the
    extremes of thickness, as they do in the paper's Fig. 4.
    """
    firsts = [shape.true_places(points[0]) for shape, points in zip(truth, start.maps.landmarks, strict=True)]
    count = len(start.template.points)
    turn = np.angle(np.mean(np.exp(1j * count * np.array(firsts)))) / count  # any landmark will do

    def turned(chart: Any) -> Any:
        columns = chart.shape[1] - 1  # the last repeats the first
        return chart[:, (np.arange(columns + 1) - round(turn / TURN * columns)) % columns]

    surfaces = tuple(
        replace(
            each,
            values={name: turned(chart) for name, chart in each.values.items()},
            **{name: turned(getattr(each, name)) for name in ("position", "inner", "slope")},
        )
        for each in start.layout.surfaces
    )
    return map_study(
        start.study,
        start.settings,
        previous=replace(start, layout=replace(start.layout, surfaces=surfaces), settings=Settings()),
    )


def _scores(experiment: str, runs: Runs) -> pd.DataFrame:
    """One row for each run, set of surfaces and number of modes; errors in mm² a landmark."""
    return pd.concat(
        pd.DataFrame(
            {"experiment": experiment, "surfaces": surfaces, "method": method, "optimiser": optimiser}
            | {"modes": 1 + np.arange(len(quality.compactness)), **vars(quality), "seconds": found.seconds}
        )
        for (method, optimiser), found in runs.items()
        for surfaces, quality in found.quality().items()
    )


def _better(scores: pd.DataFrame, columns: list[str]) -> dict[str, dict[str, str]]:
    """Under each optimiser, the method that has the lower value in each column."""
    return {name: scores.xs(name, level="optimiser")[columns].idxmin().to_dict() for name in OPTIMISERS}


def _verdict(means: pd.DataFrame) -> dict[str, Any]:
    """The means of the model of both surfaces, and under each optimiser which method has the lower."""
    verdict = {"initial": means.loc["initial"].iloc[0].to_dict()}
    for optimiser, better in _better(means, list(MEASURES)).items():
        verdict[optimiser] = means.xs(optimiser, level="optimiser").to_dict("index") | {"better": better}
    return verdict


def _save(draw: Callable[[], Figure], stem: Path) -> None:
    with house_style(), rc_context({"font.size": 7}):
        save_pdf_and_png(draw(), stem)
