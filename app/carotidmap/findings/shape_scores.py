"""Where each scan lies along the modes of its study's shape model."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from carotidmap.core.surface import Maps
from carotidmap.correspondence.quality import ShapeModel, shape_model
from carotidmap.study.model import MappedStudy

MODES = 12
"""Scores are given for no more."""
FEWEST_SCANS = 3
MOST = 0.8
"""Modes of the ragged ends would only tell a scan's length. So the model has the landmarks that every scan
reaches, if those are this share of the ones that this share of the scans reach; and else the latter."""
_MODELS: WeakKeyDictionary[Maps, ShapeModel] = WeakKeyDictionary()


def study_model(mapped: MappedStudy) -> ShapeModel:
    """The shape model of the landmarks that most scans reach. It is kept as long as the maps are."""
    maps = mapped.maps
    if maps not in _MODELS:
        seen = np.isfinite(maps.shapes[..., 0])
        common = seen.sum(0) >= MOST * seen.sum(0).max()
        if seen.all(0).sum() >= MOST * common.sum():
            common = seen.all(0)
        elif (seen[:, common].sum(1) < 3).any():  # a scan of another stretch could not be aligned
            common[:] = True
        _MODELS[maps] = shape_model(np.where(common[:, None], maps.shapes, np.nan))
    return _MODELS[maps]


def shape_scores(mapped: MappedStudy) -> pd.DataFrame:
    """Each scan's place along the first twelve modes of shape, in standard deviations.

    Args:
        mapped: An analysis, or a mapped study.

    Returns:
        A row for each scan, in the order of `keys`: subject, side, visit, group, and mode_1 onward. With
        under three scans there are no rows.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> list(cm.shape_scores(result).columns[3:])
        ['group', 'mode_1', 'mode_2', 'mode_3']
    """
    names = ["subject", "side", "visit", "group"]
    if len(mapped.keys) < FEWEST_SCANS:
        return pd.DataFrame(columns=names)
    table = pd.DataFrame([(*key, mapped.study.records[key].group) for key in mapped.keys], columns=names)
    scores = study_model(mapped).scores.T[:MODES]
    return table.assign(**{f"mode_{number}": column for number, column in enumerate(scores, 1)})
