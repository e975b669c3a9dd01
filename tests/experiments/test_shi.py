import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.monitor import Monitor
from carotidmap.experiments import shi
from carotidmap.study.coupling import coupled, separate
from carotidmap.study.optimising import optimise
from tests.layers.shapes import ball, dome, lumpy, mapped_of


def test_the_summary_tables_and_figures_agree(tmp_path):
    small = {"contours": replace(shi.EXPERIMENTS["contours"], subjects=6)}
    summary = json.loads(json.dumps(shi.run(tmp_path, Monitor(), small)))["contours"]
    assert (summary["subjects"], summary["landmarks"]) == (6, 14)
    table = pd.read_csv(tmp_path / "shi-quality.csv").query("surfaces == 'both' and optimiser == 'mdl'")
    means = table.groupby("method").generalisation.mean()
    assert summary["mdl"]["coupled"]["generalisation"] == pytest.approx(means["coupled"], rel=1e-4)
    assert summary["mdl"]["better"]["generalisation"] == means.idxmin()
    for name in ("shi-fig4-landmarks", "shi-fig5-quality"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("master", ["outer", "inner"])
def test_coupled_landmarks_stay_in_pairs_and_separate_ones_suit_their_own_surface(master):
    start = mapped_of({str(seed): lumpy(dome(), seed) for seed in range(4)}, master_surface=master)
    mapped = optimise(start)
    together, apart = coupled(mapped), separate(mapped)
    gaps = np.linalg.norm(together.outer - together.inner, axis=2)
    np.testing.assert_allclose(gaps, mapped.maps.thickness, atol=0.01)
    assert np.nanmean(np.abs(apart.outer)) > np.nanmean(np.abs(apart.inner))
    before, after = coupled(start).quality(100), apart.quality(100)
    for surface in ("outer", "inner"):
        assert after[surface].compactness[-1] < before[surface].compactness[-1]


def test_one_surface_cannot_be_coupled():
    with pytest.raises(InputError, match="`outer` and `inner`"):
        separate(mapped_of({"a": (ball(), None)}))
