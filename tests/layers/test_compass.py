import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from carotidmap.core.motions import rigid
from carotidmap.demo import demo_study
from carotidmap.findings.analysis import analyze
from carotidmap.layers.compass import compass_of, directions, facing


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_directions_follow_the_pose_in_either_space(seed):
    turn = Rotation.random(rng=seed).as_matrix()
    lps, ras = (rigid(turn * signs, np.ones(3)) for signs in ([1, 1, 1], [-1, -1, 1]))
    compass = compass_of([lps, ras, np.eye(4)], ["LPS", "RAS", ""])
    assert facing(compass, turn @ [0.7, -0.7, 0]) == "left anterior"
    assert facing(compass, turn @ [0, 0, -1]) == "inferior"


def test_no_direction_is_named_that_the_files_do_not_state_or_agree_on():
    mirrored, turned = np.diag([-1.0, 1, 1, 1]), rigid(np.roll(np.eye(3), 1, 0), np.zeros(3))
    assert compass_of([np.eye(4)], [""]) == compass_of([np.eye(4), turned], ["LPS"] * 2) == ()
    named = directions(compass_of([np.eye(4), mirrored], ["LPS"] * 2))
    assert set(named) == {"Anterior", "Posterior", "Superior", "Inferior"}


def test_the_layer_demo_has_two_visits_a_finding_and_true_labels():
    result = analyze(demo_study("layer"))
    template, group = result.template, result.findings.group
    assert result.study.manifest.visits == ("baseline", "follow-up")
    peak = int(np.nanargmin(group.effect))
    assert group.significant[peak] and group.effect[peak] == pytest.approx(-1.5, abs=0.3)
    assert template.describe(peak).startswith("left superior")
    assert {name for name, _ in template.labels} == {"Left", "Right", "Anterior", "Posterior"}
    in_file = result.maps.landmarks[:, list(map(template.named_landmarks.get, ("Left", "Anterior")))].mean(0)
    assert in_file[0, 0] > 50 and in_file[1, 1] < -70  # LPS
