import numpy as np
import pandas as pd
import pytest

from carotidmap.core.errors import InputError
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort
from carotidmap.simulation.phantoms import NORMAL, THROAT, phantom
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import LUMEN, WALL


def test_a_position_is_invertible_and_a_right_side_is_mirrored():
    rng = np.random.default_rng(0)
    position, points = random_position(rng, mirror=True, hinge_sd=0.1), rng.uniform(-12, 12, (50, 3))
    assert position.to_rest(position.to_scan(points)) == pytest.approx(points, abs=1e-6)
    assert np.linalg.det(position.rotation) == pytest.approx(-1)


def test_tracings_stray_from_the_truth_by_the_stated_noise_and_a_seed_repeats_them():
    design = Design(subjects=2, noise=0.2)
    made = simulate(design)
    errors = [made.truth[k].fields(t.outer.points)[WALL] for k, some in made.tracings.items() for t in some]
    assert np.concatenate(errors).std() == pytest.approx(0.2, rel=0.1)
    key = made.manifest.records[0].key
    assert np.array_equal(simulate(design).tracings[key][0].outer.points, made.tracings[key][0].outer.points)


@pytest.mark.parametrize("change", [0.5, -0.5])
def test_only_the_treated_arm_changes_and_the_written_truth_says_so(tmp_path, change):
    made = simulate(Design(subjects=2, arms=2, repeats=1, change=change))
    rows = pd.read_csv(write_cohort(made, tmp_path))
    peaks = [pd.read_csv(tmp_path / name.replace("contours", "truth")).change for name in rows.file]
    assert [(p * np.sign(change)).quantile(0.998) for p in peaks] == pytest.approx([0, 0, 0, 0.5], abs=0.1)


def test_a_real_study_is_never_overwritten(tmp_path):
    (tmp_path / "study.csv").write_text("mine")
    with pytest.raises(InputError, match="not simulated here"):
        write_cohort(simulate(Design(subjects=1, repeats=1)), tmp_path)
    assert (tmp_path / "study.csv").read_text() == "mine"


@pytest.mark.parametrize("stenosis", [0.3, 0.5])
def test_a_phantom_has_its_nascet_stenosis(stenosis):
    x = np.arange(0, 15, 0.01)
    inside = phantom(stenosis).fields(np.column_stack([x, 0 * x, 0 * x + THROAT]))[LUMEN] < 0
    assert 1 - 0.01 * inside.sum() * np.cos(NORMAL.ica_angle) / NORMAL.ica == pytest.approx(
        stenosis, abs=0.03
    )
