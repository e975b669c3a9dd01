from dataclasses import replace

import pandas as pd

from carotidmap.core.monitor import Monitor
from carotidmap.experiments import chen_chiu


def test_the_experiments_show_the_paper_s_pattern(tmp_path):
    rescans = replace(chen_chiu.RESCANS, subjects=3, repeats=2)
    chen_chiu.run(tmp_path, Monitor(), rescans, replace(chen_chiu.AS_PUBLISHED, spacing=1.0))
    phantoms = pd.read_csv(tmp_path / "table-1-phantoms.csv", index_col=[0, 1])
    assert (phantoms.loc["published"].compactness < phantoms.loc["arc-length"].compactness).all()
    assert (
        phantoms.loc["published, 300 iterations"].compactness < 0.95 * phantoms.loc["arc-length"].compactness
    ).all()
    lengths = pd.read_csv(tmp_path / "table-2-rescans.csv", index_col=0).description_length
    for run in ("published, master I", "published, master II"):
        assert lengths[run] < lengths[f"{run}, intermediate"] < lengths["arc-length"]
    assert {path.name.split("-")[1] for path in tmp_path.glob("fig-*.pdf")} == {
        "7a",
        "7b",
        "10",
        "11",
        "12",
        "13",
    }
