"""For planning the next trial: a learned region, and sample sizes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Mask
from carotidmap.findings.contrasts import Contrast, default_contrast
from carotidmap.findings.groups import outcomes
from carotidmap.findings.people import gather
from carotidmap.statistics.pointwise import weighted_mean
from carotidmap.statistics.region import FEWEST_IN_ARM, separate
from carotidmap.statistics.reliability import sample_size
from carotidmap.study.model import MappedStudy

MOST_PERMUTATIONS = 10_000
"""Each one learns the region anew."""


@dataclass(frozen=True, eq=False)
class LearnedRegion:
    """The mean outcome over the landmarks that best separate two arms."""

    mask: Mask  # (N,) learned from everyone, for use in a new study; the figures below never use it so
    subjects: tuple[str, ...]
    values: Floats  # (people,) each one's adjusted mean over a region learned without them
    treated_mean: float
    control_mean: float
    sd: float  # of `values` within an arm
    p: float  # from repeating all the learning with the arms permuted


def learned_region(mapped: MappedStudy, contrast: Contrast | None = None) -> LearnedRegion | None:
    """Cross-validate the region biomarker. None unless the contrast has two arms of at least four people."""
    people = gather(mapped, contrast or default_contrast(mapped))
    values, treated = outcomes(mapped, people), people.treated
    seen = np.isfinite(values).sum(1) > 0
    if len(people.contrast.arms) < 2 or min(seen[treated].sum(), seen[~treated].sum()) < FEWEST_IN_ARM:
        return None
    if people.obstacle():
        return None
    most = min(mapped.settings.permutations, MOST_PERMUTATIONS)
    found = separate(values, people.design(), mapped.maps.mean_areas, most)
    first, second = weighted_mean(found.values, np.stack([treated, ~treated])).tolist()
    return LearnedRegion(found.region, tuple(people.sides), found.values, first, second, found.sd, found.p)


def sample_sizes(table: pd.DataFrame) -> pd.DataFrame:
    """For each row of `endpoints`: people an arm to find its effect, or half, with 80 % power at 5 %.

    After a one-arm study, that is a treatment that stops the observed change, or halves it.
    """
    sizes = table[["region", "biomarker", "effect", "sd"]]
    effect, sd = sizes["effect"].to_numpy(float), sizes["sd"].to_numpy(float)
    sizes = sizes.assign(per_arm=sample_size(effect, sd), per_arm_half=sample_size(effect / 2, sd))
    return sizes.dropna().reset_index(drop=True)
