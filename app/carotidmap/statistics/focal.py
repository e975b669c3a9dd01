"""A search of one change map for focal change, which learns the map's error as it goes.

Bumps of several widths are scored at every cell. The best go into the model; then the weakest is dropped
until all that remain are likely to be real.
"""

from collections.abc import Sequence

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.statistics.map_model import FOCAL_ALPHA, Bump, MapModel, Scores
from carotidmap.statistics.search_threshold import Search

WIDTHS = (1.1, 1.65, 2.4, 3.6)
"""SDs of the bumps, in pitches."""
WIDTH_SHARES = (0.01, 0.6, 0.25, 0.14)
"""Their shares of the chance of a false finding. Slips of the hand are narrow, and drifts of gain wide."""
TAIL_DOUBTS = (0.3, 0.1, 0.085, 0.07)
"""Error has heavier tails than a Gaussian, most of all where little of it is averaged. That is allowed for as
this much more doubt in the log SE at each width."""
UNSEEN = 0.5
"""Of the least error at one cell. A bump's height is doubted by this much more, however quiet the map is."""
POINTED = 0.9
"""A plaque scores at most this share as much at the narrowest width as at its own. What is more pointed than
that is likelier to be a slip, and its score is lowered in proportion."""
USUAL_CRITICAL = 4.0
"""Roughly the normal deviate at which a bump is significant."""
FIRST_BUMPS, MOST_BUMPS = 2, 10
"""Changes can hide each other, so the first candidates enter the model whatever their score."""
ENTRY_P, ROUGH_ENTRY_P = 0.7, 0.1
"""The corrected p-value under which a further candidate enters the model: in a search, and in a rough fit."""
TOGETHER = 2.0
"""How many times larger the weakest candidate's p-value may be, to stay in the model, for each other one."""
IRREGULARITY, DETAIL = 0.2, 0.6
"""A real change is no Gaussian. Narrower bumps round it, of this share of its height and of its width,
take up the difference."""
WITNESS_WEIGHT, WITNESS_MOST = 0.45, 1.0
"""The most weight that a witness's score has against the map's own, and the most of it that counts, as a
multiple of the map's own. So a witness can confirm a change, and never make one."""
MOST_CORRELATION = 0.9
"""Between the errors of a map and its witness. Beyond it the witness only repeats the map."""


def rough_fit(model: MapModel) -> MapModel:
    """The model with its plain changes set aside: enough to show its error, and quicker than a search."""
    FocalSearch(model).add_bumps(0, ROUGH_ENTRY_P)
    if not model.bumps:
        model.learn()
    return model


def search_focal(
    model: MapModel, witness: MapModel | None = None, credit: Floats | float = 1.0
) -> "FocalSearch":
    """Leave in the model the bumps that are likely to be real.

    Args:
        model: A new model of the map.
        witness: A `rough_fit` of another map, in which a change may show too, with either sign.
        credit: (n,) the share of each cell's score that counts, where other signs point to a faulty tracing.
    """
    search = FocalSearch(model, credit)
    search.add_bumps(FIRST_BUMPS, ENTRY_P)
    model.learn_size(model.whitened() + (witness.whitened() if witness else 0), WIDTHS[1])
    if witness:
        search.hear(witness)
    search.drop_bumps()
    return search


class FocalSearch:
    """Finds the bumps of a `model`."""

    def __init__(self, model: MapModel, credit: Floats | float = 1.0) -> None:
        self.model, self.credit = model, credit
        self.runner_up: Bump | None = None  # the last candidate to be dropped
        self.witnessed: list[Floats] = []  # a witness's scores (n,) at each width
        self._correlation = 0.0

    def hear(self, witness: MapModel) -> None:
        """Count what a witness shows beyond the error that it shares with the map."""
        model = self.model
        own, other = (
            model.modes.blur(0.5) * each.residual()[0] / np.sqrt(each.variances) for each in (model, witness)
        )
        self._correlation = float(own @ other / max(np.linalg.norm(own) * np.linalg.norm(other), 1e-30))
        if abs(self._correlation) < MOST_CORRELATION:
            self.witnessed = [each.z * witness.size / model.size for each in witness.scores(WIDTHS, [])]

    def allowing(self, scores: Scores, width: int) -> Search:
        """The search at one of the `WIDTHS`, with its heavy tails and its choice of the witness's weight."""
        looks = scores.search.looks
        if self.witnessed:
            looks *= 1 + 2 * np.arctan(WITNESS_WEIGHT) * USUAL_CRITICAL / np.sqrt(2 * np.pi)
        return Search(looks, float(np.hypot(scores.search.doubt, TAIL_DOUBTS[width])))

    def judged_se(self, scores: Scores) -> Floats:
        """(n,) the SE that a bump's height is tested against."""
        return np.hypot(scores.se, UNSEEN * self.model.known.least_sd / self.model.size)

    def _evidence(self, scores: Scores, width: int) -> Floats:
        z = scores.z
        t = np.abs(z)
        if self.witnessed:
            independent = (self.witnessed[width] - self._correlation * z) / np.sqrt(1 - self._correlation**2)
            second = np.minimum(np.abs(independent), WITNESS_MOST * t)
            weight = np.minimum(second / np.maximum(t, 1e-9), WITNESS_WEIGHT)
            t = (t + weight * second) / np.hypot(1, weight)
        return t * self.credit * scores.se / self.judged_se(scores)

    def _best(self, others: Sequence[Bump], near: Bump | None = None) -> Bump:
        """The least likely bump beside the `others`: anywhere, or where `near` is and of its sign."""
        modes, scores = self.model.modes, self.model.scores(WIDTHS, others)
        evidence = np.array([self._evidence(each, width) for width, each in enumerate(scores)])
        sizes = np.abs([each.z for each in scores])
        narrow = np.maximum(sizes[0], sizes[0][modes.adjacent].max(1))
        evidence[1:] *= np.minimum(POINTED * sizes[1:] / np.maximum(narrow, 1e-9), 1)
        if near:
            distances = np.linalg.norm(modes.centres - modes.centres[near.cell], axis=1)
            alike = np.array([each.heights * near.height > 0 for each in scores])
            evidence = np.where(alike & (distances <= WIDTHS[near.width] * modes.pitch), evidence, 0)
        searches, tops = [self.allowing(each, width) for width, each in enumerate(scores)], evidence.max(1)
        chances = np.array([search.p(top) for search, top in zip(searches, tops, strict=True)]) / WIDTH_SHARES
        surest = int(chances.argmin())
        spare = float(tops[surest]) - searches[surest].critical(FOCAL_ALPHA * WIDTH_SHARES[surest])
        cells = evidence.argmax(1)
        fits = np.where(tops > 0, sizes[np.arange(len(WIDTHS)), cells], 0)  # the shape goes by the map alone
        width = int(np.argmax(fits**2 / 2 + np.log(WIDTH_SHARES)))
        cell = int(cells[width])
        height, se = float(scores[width].heights[cell]), float(scores[width].se[cell])
        margin = spare * float(self.judged_se(scores[width])[cell]) / se
        return Bump(
            cell, width, height, se, margin, float(chances[surest]), self._columns(cell, width, height)
        )

    def _columns(self, cell: int, width: int, height: float) -> Floats:
        modes, detail = self.model.modes, DETAIL * WIDTHS[width]
        seeds = modes.centres[: int(len(modes.centres) / max(1.3 * detail, 1) ** 2)]
        distances = np.linalg.norm(seeds - modes.centres[cell], axis=1) / (WIDTHS[width] * modes.pitch)
        near = np.flatnonzero(distances < 2.2)
        sds = IRREGULARITY * abs(height) * np.exp(-(distances[near] ** 2) / 6)
        return np.column_stack(
            [modes.bumps(np.array([cell]), WIDTHS[width]), modes.bumps(near, detail) * sds]
        )

    def add_bumps(self, first: int, entry_p: float) -> None:
        """The `first` few candidates, and then any whose p-value is under `entry_p`."""
        bumps = self.model.bumps
        while len(bumps) < MOST_BUMPS:
            best = self._best(bumps)
            if abs(best.height) < best.se or (len(bumps) >= first and best.p > entry_p):
                return
            bumps.append(best)
            self.model.learn()

    def drop_bumps(self) -> None:
        """Several fair candidates at once are unlikely by chance, so each lowers the bar for the weakest."""
        bumps = self.model.bumps
        while bumps:
            for place, bump in enumerate(bumps):
                bumps[place] = self._best(bumps[:place] + bumps[place + 1 :], bump)
            weakest = max(bumps, key=lambda bump: bump.p)
            if weakest.p <= min(FOCAL_ALPHA * TOGETHER ** (len(bumps) - 1), ENTRY_P):
                return
            bumps.remove(weakest)
            self.runner_up = weakest
            self.model.learn()
