import pytest

from carotidmap.core.errors import InputError
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.files import write_cohort


@pytest.fixture(scope="module")
def made():
    return simulate(Design(subjects=1, visits=1, repeats=1, slice_spacing=2))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_untouched_simulation_is_replaced_and_the_folder_may_be_a_string(made, tmp_path):
    assert write_cohort(made, str(tmp_path)) == tmp_path / "study.csv"
    first = contents(tmp_path)
    write_cohort(made, tmp_path)
    assert contents(tmp_path) == first


@pytest.mark.parametrize("pattern", ["study.csv", "contours/*", "study.corrections.json"])
def test_what_the_user_has_edited_or_decided_since_is_kept(made, tmp_path, pattern):
    write_cohort(made, tmp_path)
    edited = next(tmp_path.glob(pattern), tmp_path / pattern)
    with edited.open("a") as file:
        file.write("\n")
    before = contents(tmp_path)
    with pytest.raises(InputError) as refused:
        write_cohort(made, tmp_path)
    assert refused.value.problems[0].file == str(edited) and contents(tmp_path) == before


@pytest.mark.parametrize("name", ["slice_spacing", "repositioning", "ica_angle_sd", "noise", "change"])
@pytest.mark.parametrize("value", [-10, float("nan"), float("inf")])
def test_impossible_designs_are_refused(name, value):
    with pytest.raises(InputError, match=name.replace("_", " ")):
        Design(**{name: value})


def test_slices_cannot_be_no_distance_apart():
    with pytest.raises(InputError, match="slice spacing"):
        Design(slice_spacing=0)
